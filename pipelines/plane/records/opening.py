"""A locked-down DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from pipelines.plane.engines.duckdb import extensions
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.stopping import StopSignal


@contextmanager
def connected(
    folder: Path, stop: StopSignal, memory_limit_mb: int = 0
) -> Iterator[duckdb.DuckDBPyConnection]:
    """It reaches no file outside `folder`."""
    with extensions.connect(temp_directory=str(folder / "spill")) as connection:
        if memory_limit_mb:
            connection.execute(f"SET memory_limit = '{memory_limit_mb:d}MB'")
        connection.execute(
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false;"
            f"SET allowed_directories = [{literal(str(folder))}];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )
        try:
            with stop.interrupting(connection.interrupt):
                yield connection
        except duckdb.Error:
            stop.check()
            raise
