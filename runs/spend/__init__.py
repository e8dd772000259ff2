"""Estimated spend: the core-seconds that attempts used, at an admin's rate for each engine."""
