"""Finding the files that no commit names: those of attempts that were killed before they could tidy up."""

from pyiceberg.io import FileIO
from pyiceberg.table.metadata import TableMetadata

from pipelines.plane.formats.iceberg.retirement import urls_in_their_grace
from pipelines.plane.formats.iceberg.snapshots import urls_needed_by
from pipelines.plane.storage import Storage

_OURS = (".parquet", ".avro", ".metadata.json", ".crc")


def orphan_files(
    storage: Storage, io: FileIO, metadata: TableMetadata, metadata_url: str, older_than: float
) -> list[str]:
    location = metadata.location
    old = [
        url
        for folder in ("data", "metadata")
        for url, written_at in storage.files_under(f"{location}/{folder}").items()
        if written_at < older_than and url.endswith(_OURS)
    ]
    if not old:
        return []
    needed = {metadata_url, *(entry.metadata_file for entry in metadata.metadata_log)}
    for snapshot in metadata.snapshots:
        needed.update(urls_needed_by(io, snapshot.manifest_list))
    needed |= urls_in_their_grace(storage, io, location)
    # By name, since another tool may spell the same folder as file:/ or s3a://.
    names = {url.rpartition("/")[2] for url in needed}
    return [url for url in old if url.rpartition("/")[2] not in names]
