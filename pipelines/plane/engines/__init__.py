"""Engines: they run a guarded SELECT and stage its result as files. They never commit."""
