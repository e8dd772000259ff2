"""DuckDB, inside the process."""
