"""Loads: which files a task takes, and how each reaches its table exactly once."""
