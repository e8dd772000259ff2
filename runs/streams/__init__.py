"""Streams as the console knows them: which host runs each, whether it should run, and what it reports."""
