"""Runs that start from an upstream write or a webhook."""
