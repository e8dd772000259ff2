"""Definitions with which another orchestrator starts the pipelines, through the API."""
