"""Finding the Parquet files from which DuckDB would drop rows, were it to filter while it reads them."""

from collections.abc import Iterable
from contextlib import suppress

import duckdb

from pipelines.plane.engines.duckdb.rewriting import ReaderCall, reader_calls
from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.engines.duckdb.staging import Execute

_JOIN_FILTERS, _FILTERS = "join_filter_pushdown", "filter_pushdown"


def unsafe_for_types(types: Iterable[str]) -> set[str]:
    """The optimizers to do without. A join bounds its geometries in one order, and filters in another."""
    return {_JOIN_FILTERS} if any(kind.startswith("GEOMETRY") for kind in types) else set()


def unsafe_for_files(sql: str, execute: Execute) -> set[str]:
    """The optimizers to do without, in a statement that may call `read_parquet`."""
    optimizers: set[str] = set()
    for call in reader_calls(sql, {"read_parquet"}):
        # The user's statement will fail in the same way, and then the error has its line.
        with suppress(duckdb.InvalidInputException, duckdb.BinderException):
            types = {name: kind for name, kind, *_ in execute(f"DESCRIBE FROM {call.alone({})}")}
            optimizers |= unsafe_for_types(types.values())
            if _has_misleading_bloom_filter(call, types, execute):
                optimizers |= {_JOIN_FILTERS, _FILTERS}
    return optimizers


def disabling(optimizers: Iterable[str]) -> str:
    """A statement that holds for every cursor of the instance, and enables all the others."""
    return f"SET GLOBAL disabled_optimizers = {literal(','.join(sorted(optimizers)))}"


def _has_misleading_bloom_filter(call: ReaderCall, types: dict[str, str], execute: Execute) -> bool:
    """DuckDB asks one for a blob's printed form, and for 0.0 but not for the equal -0.0."""
    suspects = {name: kind for name, kind in types.items() if kind in ("BLOB", "FLOAT", "DOUBLE")}
    if not suspects:
        return False
    columns = f"SELECT DISTINCT path_in_schema FROM parquet_metadata({call.paths.text}\n)"
    filtered = {name.lower() for (name,) in execute(f"{columns} WHERE bloom_filter_offset IS NOT NULL")}
    suspects = {name: kind for name, kind in suspects.items() if name.lower() in filtered}
    if "BLOB" in suspects.values():
        return True
    # Doing without is slow, and such columns are common, so it pays to look.
    zeros = " OR ".join(f"(abs({name}) = 0 AND signbit({name}))" for name in map(identifier, suspects))
    return bool(zeros and execute(f"SELECT 1 FROM {call.alone({})} WHERE {zeros} LIMIT 1"))
