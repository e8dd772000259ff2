"""Spark: a session of the runner's own, or one on a Spark Connect server."""
