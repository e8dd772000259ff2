"""DuckLake: one for each environment, created and changed by DuckDB's own extension."""
