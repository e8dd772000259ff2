"""Running the test cases of a project, each on the real data plane in a lake of its own."""
