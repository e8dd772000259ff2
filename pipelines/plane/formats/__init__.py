"""Table formats: where a table's files are recorded, and how that record changes atomically."""

from functools import lru_cache

from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Catalog
from pipelines.plane.orders import Lake


@lru_cache(maxsize=64)
def open_catalog(lake: Lake, format: str = "iceberg") -> Catalog:
    if format != "iceberg":
        raise TaskFailed("not_supported", f"The format {format} is not supported yet.")
    from pipelines.plane.formats.iceberg.table import IcebergCatalog

    return IcebergCatalog(lake)
