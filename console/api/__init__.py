"""The RunService over the Connect protocol."""
