"""Where a lake's files are kept."""

from functools import lru_cache

from pipelines.plane.orders import Lake
from pipelines.plane.storage.contract import Storage
from pipelines.plane.storage.folder import FolderStorage

__all__ = ["Storage", "open_storage"]


@lru_cache(maxsize=64)
def open_storage(lake: Lake) -> Storage:
    if lake.s3 is None:
        return FolderStorage(lake.storage_url)
    from pipelines.plane.storage.s3 import S3Storage

    return S3Storage(lake.storage_url, lake.s3)
