"""Table formats: where a table's files are recorded, and how that record changes atomically."""

from collections.abc import Iterator
from functools import lru_cache
from typing import cast

from pipelines.plane.failures import TableDamaged, TaskFailed
from pipelines.plane.formats.claims import ClaimingCatalog, exists
from pipelines.plane.formats.contract import Catalog, TableVersion
from pipelines.plane.orders import Lake


@lru_cache(maxsize=64)
def _open_catalog(lake: Lake, format: str) -> Catalog:
    if format == "iceberg":
        from pipelines.plane.formats.iceberg.table import IcebergCatalog

        return IcebergCatalog(lake)
    if format == "ducklake":
        from pipelines.plane.formats.ducklake.catalog import DuckLakeCatalog

        return DuckLakeCatalog(lake)
    raise TaskFailed("not_supported", f"There is no writer for the format {format}. Use iceberg or ducklake.")


def open_catalog(lake: Lake, format: str = "iceberg") -> Catalog:
    def others() -> Iterator[tuple[str, Catalog]]:
        return ((other, catalog) for other, catalog in catalogs_in_use(lake) if other != format)

    return cast(Catalog, ClaimingCatalog(_open_catalog(lake, format), others))


def catalogs_in_use(lake: Lake) -> Iterator[tuple[str, Catalog]]:
    """Each with its format. A lake that has never had a table of some format pays nothing for it."""
    yield "iceberg", _open_catalog(lake, "iceberg")
    # Only a caller that Iceberg has not satisfied gets this far.
    from pipelines.plane.formats.ducklake.databases import database_of

    if database_of(lake).identity():
        yield "ducklake", _open_catalog(lake, "ducklake")


def format_of(lake: Lake, name: str) -> str:
    """Empty if there is no such table."""
    for format, catalog in catalogs_in_use(lake):
        try:
            if exists(catalog.load(name)):
                return format
        except TableDamaged:
            return format
    return ""


def find_table(lake: Lake, name: str) -> TableVersion:
    """The table in whichever format has it, or else its absence."""
    for _, catalog in catalogs_in_use(lake):
        if (table := catalog.load(name)).layout:
            break
    return table


def table_names(lake: Lake) -> list[str]:
    return sorted({name for _, catalog in catalogs_in_use(lake) for name in catalog.names()})
