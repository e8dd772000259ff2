"""Finding the columns for which DuckDB would drop rows, were it to filter a scan by a join's keys.

Only that optimizer is given up. Without `filter_pushdown`, ordinary joins become cross products.
"""

from collections.abc import Iterable
from contextlib import suppress

import duckdb

from pipelines.plane.engines.duckdb.rewriting import reader_calls
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.engines.duckdb.staging import Execute

_JOIN_FILTERS = "join_filter_pushdown"


def unsafe_for_types(types: Iterable[str]) -> set[str]:
    """The optimizers to do without. A join bounds its geometries in one order, and filters in another."""
    return {_JOIN_FILTERS} if any("GEOMETRY" in kind for kind in types) else set()


def unsafe_for_files(sql: str, execute: Execute) -> set[str]:
    """The optimizers to do without, in a statement that may call `read_parquet`."""
    types: list[str] = []
    for call in reader_calls(sql, {"read_parquet"}):
        # The user's statement will fail in the same way, and then the error has its line.
        with suppress(duckdb.Error):
            types += (kind for _, kind, *_ in execute(f"DESCRIBE FROM {call.alone({})}"))
    # DuckDB asks a file's Bloom filter for a blob's printed form.
    return {_JOIN_FILTERS} if "BLOB" in types else unsafe_for_types(types)


def disabling(optimizers: Iterable[str]) -> str:
    """A statement that holds for every cursor of the instance, and enables all the others."""
    return f"SET GLOBAL disabled_optimizers = {literal(','.join(sorted(optimizers)))}"
