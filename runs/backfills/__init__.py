"""Runs over a range of partitions."""
