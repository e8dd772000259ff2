"""Durable streaming SQL. `control` is the way in; importing it loads no engine."""
