"""Whether it may start: emergency holds."""
