"""Python steps. The script runs in a process of its own, and its rows are then written like a SELECT's.

In the runner: `running`, `process`, `serving` and `logs`. In the step's process: `keeper`, `script`,
`context`, `batching`, `arrow_types` and `spooling`.
"""
