"""Finding the columns for which DuckDB would drop rows, were it to filter a scan by a join's keys.

Only that optimizer is given up. Without `filter_pushdown`, ordinary joins become cross products.
"""

from collections.abc import Collection, Iterable

from pipelines.plane.engines.duckdb.spelling import literal

_JOIN_FILTERS = "join_filter_pushdown"


def unsafe_for_types(types: Iterable[str]) -> set[str]:
    """The optimizers to do without. A join bounds its geometries in one order, and filters in another."""
    return {_JOIN_FILTERS} if any("GEOMETRY" in kind for kind in types) else set()


def unsafe_for_parquet(types: Collection[str]) -> set[str]:
    """The same for a file's columns. DuckDB also asks its Bloom filter for a blob's printed form."""
    return {_JOIN_FILTERS} if "BLOB" in types else unsafe_for_types(types)


def disabling(optimizers: Iterable[str]) -> str:
    """A statement that holds for every cursor of the instance, and enables all the others."""
    return f"SET GLOBAL disabled_optimizers = {literal(','.join(sorted(optimizers)))}"
