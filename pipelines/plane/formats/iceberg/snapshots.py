"""Adding a snapshot at a cost that does not grow with the table's history.

This module relies on pyiceberg's internals: it writes manifests and edits metadata directly.
A pyiceberg transaction copies the whole metadata at each step, and carries dead manifests forward for ever.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

from pyiceberg.io import FileIO
from pyiceberg.manifest import (
    DataFile,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
)
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRef, SnapshotRefType
from pyiceberg.table.snapshots import MetadataLogEntry, Operation, Snapshot, SnapshotLogEntry, Summary

from pipelines.plane.formats.iceberg.manifests import ListWriter, ManifestWriter, read_list, read_live_entries

KEPT_SNAPSHOTS = 10
KEPT_METADATA_FILES = 5
MOST_SMALL_MANIFESTS = 20
FILES_IN_A_FULL_MANIFEST = 250


@dataclass(frozen=True)
class NewSnapshot:
    metadata: TableMetadata
    written_urls: list[str]


@lru_cache(maxsize=256)
def _manifests(io: FileIO, manifest_list_url: str) -> tuple[ManifestFile, ...]:
    return read_list(io, manifest_list_url)


@lru_cache(maxsize=256)
def _live_entries(io: FileIO, manifest: ManifestFile) -> tuple[ManifestEntry, ...]:
    return read_live_entries(io, manifest) if _has_live_files(manifest) else ()


def _has_live_files(manifest: ManifestFile) -> bool:
    return manifest.has_added_files() or manifest.has_existing_files()


def live_files(io: FileIO, snapshot: Snapshot | None) -> list[DataFile]:
    manifests = _manifests(io, snapshot.manifest_list) if snapshot else ()
    # A manifest list starts with the newest; rows read better in the order that they were written.
    return [entry.data_file for manifest in reversed(manifests) for entry in _live_entries(io, manifest)]


def urls_needed_by(io: FileIO, manifest_list_url: str) -> Iterator[str]:
    yield manifest_list_url
    for manifest in _manifests(io, manifest_list_url):
        yield manifest.manifest_path
        yield from (entry.data_file.file_path for entry in _live_entries(io, manifest))


def add_snapshot(
    io: FileIO,
    metadata: TableMetadata,
    operation: Operation,
    files: Sequence[DataFile],
    removed_urls: Set[str],
    notes: dict[str, str],
) -> NewSnapshot:
    """Write the manifests of a snapshot that adds `files`. Nothing is committed."""
    parent = metadata.current_snapshot()
    snapshot_id = metadata.new_snapshot_id()
    sequence_number = metadata.next_sequence_number()
    inherited = list(filter(_has_live_files, _manifests(io, parent.manifest_list) if parent else ()))
    before = live_files(io, parent)
    totals = _totals(files, [file for file in before if file.file_path not in removed_urls])
    touched = [manifest for manifest in inherited if removed_urls and _holds_any(io, manifest, removed_urls)]
    kept = [manifest for manifest in inherited if manifest not in touched]
    folded = _manifests_to_fold(kept, metadata.default_spec_id)
    kept = [manifest for manifest in kept if manifest not in folded]
    written = _write_manifests(io, metadata, snapshot_id, files, [*touched, *folded], removed_urls)

    list_url = f"{metadata.location}/metadata/snap-{snapshot_id}-{uuid.uuid4()}.avro"
    parent_id = parent.snapshot_id if parent else None
    with ListWriter(io.new_output(list_url), snapshot_id, parent_id, sequence_number, "null") as writer:
        writer.add_manifests([*written, *kept])

    snapshot = Snapshot.model_validate(
        {
            "snapshot-id": snapshot_id,
            "parent-snapshot-id": parent_id,
            "sequence-number": sequence_number,
            "timestamp-ms": _next_timestamp(metadata),
            "manifest-list": list_url,
            "summary": Summary(operation, **totals, **notes),
            "schema-id": metadata.current_schema_id,
        }
    )
    urls = [list_url, *(manifest.manifest_path for manifest in written)]
    return NewSnapshot(_with_current(metadata, snapshot), urls)


def without_snapshots(metadata: TableMetadata) -> TableMetadata:
    return metadata.model_copy(
        update={"snapshots": [], "snapshot_log": [], "refs": {}, "current_snapshot_id": None}
    )


def succeeding(metadata: TableMetadata, previous: TableMetadata, previous_url: str) -> TableMetadata:
    """`metadata` as the version that follows `previous`."""
    entry = MetadataLogEntry.model_validate(
        {"metadata-file": previous_url, "timestamp-ms": previous.last_updated_ms}
    )
    return metadata.model_copy(
        update={
            "metadata_log": [*previous.metadata_log, entry][-KEPT_METADATA_FILES:],
            "last_updated_ms": _next_timestamp(metadata),
        }
    )


def _manifests_to_fold(manifests: Sequence[ManifestFile], spec_id: int) -> list[ManifestFile]:
    """Each append adds a manifest that every reader must open. Now and then the small ones become one."""
    small = [
        manifest
        for manifest in manifests
        if manifest.content == ManifestContent.DATA
        and manifest.partition_spec_id == spec_id
        and (manifest.added_files_count or 0) + (manifest.existing_files_count or 0)
        < FILES_IN_A_FULL_MANIFEST
    ]
    return small if len(small) >= MOST_SMALL_MANIFESTS else []


def _holds_any(io: FileIO, manifest: ManifestFile, urls: Set[str]) -> bool:
    return any(entry.data_file.file_path in urls for entry in _live_entries(io, manifest))


def _write_manifests(
    io: FileIO,
    metadata: TableMetadata,
    snapshot_id: int,
    added: Sequence[DataFile],
    rewritten: Sequence[ManifestFile],
    removed_urls: Set[str],
) -> list[ManifestFile]:
    """One manifest for each partition spec. Removals are recorded for other writers' conflict checks."""
    carried: dict[int, list[ManifestEntry]] = defaultdict(list)
    for manifest in reversed(rewritten):
        # Delete files go only when the whole table is replaced, and need no record.
        if manifest.content == ManifestContent.DATA:
            carried[manifest.partition_spec_id].extend(_live_entries(io, manifest))
    additions = {metadata.default_spec_id: added} if added else {}
    manifests = []
    for spec_id in {*additions, *carried}:
        output = io.new_output(f"{metadata.location}/metadata/{uuid.uuid4()}-m0.avro")
        spec = metadata.specs()[spec_id]
        with ManifestWriter(spec, metadata.schema(), output, snapshot_id, "null") as writer:
            for entry in carried[spec_id]:
                (writer.delete if entry.data_file.file_path in removed_urls else writer.existing)(entry)
            for file in additions.get(spec_id, ()):
                writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=file))
        manifests.append(writer.to_manifest_file())
    return manifests


def _totals(added: Sequence[DataFile], kept: Sequence[DataFile]) -> dict[str, str]:
    data = [*added, *(file for file in kept if not file.content)]
    totals = {
        "added-data-files": len(added),
        "added-records": sum(file.record_count for file in added),
        "added-files-size": sum(file.file_size_in_bytes for file in added),
        "total-data-files": len(data),
        "total-delete-files": len(added) + len(kept) - len(data),
        "total-records": sum(file.record_count for file in data),
        "total-files-size": sum(file.file_size_in_bytes for file in (*added, *kept)),
    }
    return {name: str(total) for name, total in totals.items()}


def _with_current(metadata: TableMetadata, snapshot: Snapshot) -> TableMetadata:
    """Make `snapshot` current, and expire the oldest of those that no tag or branch names."""
    main = SnapshotRef.model_validate({"snapshot-id": snapshot.snapshot_id, "type": SnapshotRefType.BRANCH})
    refs = {**metadata.refs, MAIN_BRANCH: main}
    snapshots = [*metadata.snapshots, snapshot]
    recent = {each.snapshot_id for each in snapshots[-KEPT_SNAPSHOTS:]}
    kept = recent | {ref.snapshot_id for ref in refs.values()}
    entry = SnapshotLogEntry.model_validate(
        {"snapshot-id": snapshot.snapshot_id, "timestamp-ms": snapshot.timestamp_ms}
    )
    return metadata.model_copy(
        update={
            "snapshots": [each for each in snapshots if each.snapshot_id in kept],
            # A log with gaps would answer "as of" with the wrong snapshot, so tagged old ones are left out.
            "snapshot_log": [each for each in (*metadata.snapshot_log, entry) if each.snapshot_id in recent],
            "refs": refs,
            "current_snapshot_id": snapshot.snapshot_id,
            "last_sequence_number": snapshot.sequence_number,
            "last_updated_ms": snapshot.timestamp_ms,
        }
    )


def _next_timestamp(metadata: TableMetadata) -> int:
    # Java refuses metadata whose logs run backwards, as they would after a clock is set back.
    return max(int(time.time() * 1000), metadata.last_updated_ms)
