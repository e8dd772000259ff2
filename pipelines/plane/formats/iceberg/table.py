"""An Iceberg table as the commit protocol sees it."""

import json
import uuid
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Self

from pyiceberg.io import FileIO
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import TableProperties
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER

from pipelines.plane.failures import ChangeRefused, TableDamaged, TaskFailed
from pipelines.plane.formats.contract import Conflict, Layout, Scan, Slice, StagedFile, Write
from pipelines.plane.formats.iceberg import layouts, pruning, retirement, snapshots
from pipelines.plane.formats.iceberg.file_io import file_io_for
from pipelines.plane.formats.iceberg.orphans import orphan_files
from pipelines.plane.formats.iceberg.pointers import Pointer, Pointers
from pipelines.plane.formats.iceberg.statistics import describe_file
from pipelines.plane.orders import Lake, Receipt, TableState
from pipelines.plane.storage import open_storage
from pipelines.spec.plans import TablePlan

# A marker is a table property, because a snapshot's summary expires with the snapshot.
_MARKER = "headrace.task."
_BOOKMARKS = "headrace.bookmarks"
_RUN_ID = "headrace.run-id"
_TASK_ID = "headrace.task-id"
_WRITTEN_AT = "headrace.written-at-ms"
# How many rows an equality delete removes is not known without reading the table.
_ROWS_PER_RECORD = {DataFileContent.DATA: 1, DataFileContent.POSITION_DELETES: -1}


class IcebergCatalog:
    def __init__(self, lake: Lake) -> None:
        self.storage = open_storage(lake)
        self.pointers = Pointers(lake)
        self.io = file_io_for(lake.s3)

    def load(self, name: str) -> "IcebergTable":
        pointer = self.pointers.read(name)
        if missing_url := self._missing_url(pointer):
            raise TableDamaged(name, missing_url)
        metadata = _read_metadata(self.io, pointer.metadata_url) if pointer.metadata_url else None
        return IcebergTable(self, pointer, committed=metadata, metadata=metadata)

    def fence_damaged(self, name: str) -> None:
        self.pointers.fence_in_place(self._damaged(name))

    def drop_damaged(self, name: str) -> None:
        self.pointers.drop(self._damaged(name))

    def names(self) -> list[str]:
        return self.pointers.names()

    def location(self, name: str) -> str:
        return self.storage.url("tables", name)

    def remove_retired_files(self, name: str, *, now: float) -> int:
        if not retirement.has_due_notes(self.storage, self.location(name), now):
            return 0
        metadata = self.load(name).metadata
        if metadata is None or not self._owns_its_folder(name, metadata):
            return 0
        return retirement.sweep(self.storage, self.io, metadata, now)

    def remove_orphan_files(self, name: str, *, older_than: float) -> int:
        table = self.load(name)
        if table.metadata is None or table.pointer.metadata_url is None:
            return 0
        if not self._owns_its_folder(name, table.metadata):
            return 0
        orphans = orphan_files(self.storage, self.io, table.metadata, table.pointer.metadata_url, older_than)
        if orphans:
            table.fence()
            self.storage.delete(orphans)
        return len(orphans)

    def _owns_its_folder(self, name: str, metadata: TableMetadata) -> bool:
        """A table that was renamed, registered twice or copied shares files that another may still need."""
        return (
            metadata.location == self.location(name)
            and metadata.properties.get("gc.enabled", "true").lower() != "false"
            and self.pointers.count_into(metadata.location) == 1
        )

    def _damaged(self, name: str) -> Pointer:
        pointer = self.pointers.read(name)
        if not self._missing_url(pointer):
            raise Conflict
        return pointer

    def _missing_url(self, pointer: Pointer) -> str | None:
        # Asked at every load: from its cached metadata, a warm process would commit on top of lost files.
        url = pointer.metadata_url
        return url if url and not self.storage.exists(url) else None


@lru_cache(maxsize=256)
def _read_metadata(io: FileIO, url: str) -> TableMetadata:
    return FromInputFile.table_metadata(io.new_input(url))


@dataclass(frozen=True)
class IcebergTable:
    catalog: IcebergCatalog
    pointer: Pointer
    committed: TableMetadata | None
    metadata: TableMetadata | None  # differs from `committed` once reshaped
    is_emptied: bool = False

    @cached_property
    def layout(self) -> Layout | None:
        return layouts.layout_of(self.pointer.table_name, self.metadata) if self.metadata else None

    @cached_property
    def markers(self) -> Mapping[str, Receipt]:
        properties = self.metadata.properties if self.metadata else {}
        return {
            key.removeprefix(_MARKER): Receipt.model_validate_json(value)
            for key, value in properties.items()
            if key.startswith(_MARKER)
        }

    @property
    def bookmarks(self) -> Mapping[str, str]:
        return json.loads(self.metadata.properties.get(_BOOKMARKS, "{}")) if self.metadata else {}

    @property
    def content_id(self) -> str:
        return str(self.committed.current_snapshot_id) if self.committed else ""

    def scan(self, within: Slice | None = None) -> Scan:
        assert self.layout
        assert self.metadata
        assert self.pointer.metadata_url
        files = self._files()
        is_plain = self._is_plain(files)
        count = len(files)
        if within and is_plain:
            files = pruning.may_hold(files, self.metadata.schema(), within)
        return Scan(
            self.layout,
            file_urls=tuple(file.file_path for file in files),
            rows=sum(_ROWS_PER_RECORD.get(file.content, 0) * file.record_count for file in files),
            size_bytes=sum(file.file_size_in_bytes for file in files),
            metadata_url="" if is_plain else self.pointer.metadata_url,
            version_url=self.pointer.metadata_url,
            is_partial=len(files) < count,
        )

    def files(self) -> list[StagedFile]:
        assert self.metadata
        files, spec_id = self._files(), self.metadata.default_spec_id
        fields = range(len(self.metadata.spec().fields))
        return [
            StagedFile(
                file.file_path,
                file.record_count,
                file.file_size_in_bytes,
                tuple(file.partition[position] for position in fields),
            )
            for file in (files if self._is_plain(files) else ())
            if file.spec_id == spec_id
        ]

    def state(self) -> TableState:
        assert self.metadata
        scan, notes = self.scan(), self._last_write()
        return TableState(
            columns=scan.layout.plan.columns,
            rows=scan.rows,
            size_bytes=scan.size_bytes,
            written_at=datetime.fromtimestamp(int(notes[_WRITTEN_AT]) / 1000, UTC) if notes else None,
            run_id=notes.get(_RUN_ID, ""),
            location=self.metadata.location,
        )

    def may_hold_null(self, column: str) -> bool:
        assert self.layout
        field_id = self.layout.field_ids[column].number
        return any((file.null_value_counts or {}).get(field_id) != 0 for file in self._files())

    def holds_only_null(self, column: str) -> bool:
        assert self.layout
        field_id = self.layout.field_ids[column].number
        return all(
            (file.null_value_counts or {}).get(field_id) == file.record_count for file in self._files()
        )

    def emptied(self) -> Self:
        metadata = snapshots.without_snapshots(self.metadata) if self.metadata else None
        if metadata:
            kept = {key: value for key, value in metadata.properties.items() if key != _BOOKMARKS}
            metadata = metadata.model_copy(update={"properties": kept})
        return replace(self, metadata=metadata, is_emptied=True)

    def reshaped(self, plan: TablePlan, *, declared: bool) -> Self:
        metadata = self.metadata or new_table_metadata(
            Schema(),
            UNPARTITIONED_PARTITION_SPEC,
            UNSORTED_SORT_ORDER,
            location=self.catalog.location(plan.name),
            properties={
                TableProperties.FORMAT_VERSION: "2",
                TableProperties.METADATA_PREVIOUS_VERSIONS_MAX: str(snapshots.KEPT_METADATA_FILES),
                # pyiceberg, writing here from outside, would otherwise repeat a stale append.
                "commit.retry.num-retries": "0",
            },
        )
        return replace(self, metadata=layouts.with_layout(metadata, plan, declared=declared))

    def save(self) -> None:
        assert self.metadata
        if not self.is_emptied and not self._files() and replace(self, metadata=self.committed)._files():
            name = self.pointer.table_name
            raise ChangeRefused(
                f"A column that {name} was once partitioned by is gone, so any change would lose its rows.",
                f"Copy them, then use `headrace table reset {name}`.",
            )
        self._commit(self.metadata)

    def write(self, write: Write, *, forget: tuple[str, ...]) -> Receipt:
        assert self.metadata
        operation = Operation.OVERWRITE if write.replaces or write.removed_urls else Operation.APPEND
        removed_urls = {file.file_path for file in self._files()} if write.replaces else write.removed_urls
        notes = {_RUN_ID: write.run_id, _TASK_ID: write.task_id}
        added = self._add_snapshot(operation, write.files, removed_urls, notes)
        receipt = write.receipt(str(added.metadata.current_snapshot_id))
        forgotten = {_MARKER + task_id for task_id in forget}
        properties = {key: value for key, value in self.metadata.properties.items() if key not in forgotten}
        properties[_MARKER + write.task_id] = receipt.model_dump_json(exclude_defaults=True)
        if write.bookmarks is not None:
            properties[_BOOKMARKS] = json.dumps(dict(write.bookmarks))
        self._commit(added.metadata.model_copy(update={"properties": properties}), added.written_urls)
        return receipt

    def compact(self, removed_urls: frozenset[str], files: Sequence[StagedFile]) -> None:
        added = self._add_snapshot(Operation.REPLACE, files, removed_urls, self._last_write())
        self._commit(added.metadata, added.written_urls)

    def fence(self) -> None:
        if self.committed:
            self._commit(self.committed)
        else:
            self.catalog.pointers.move(self.pointer, None)

    def _add_snapshot(
        self, operation: Operation, files: Sequence[StagedFile], removed_urls: Set[str], notes: dict[str, str]
    ) -> snapshots.NewSnapshot:
        assert self.metadata
        if self.metadata.format_version != 2:
            raise TaskFailed("not_supported", f"{self.pointer.table_name} is not an Iceberg version 2 table.")
        io = self.catalog.io
        self.catalog.storage.make_folder(f"{self.metadata.location}/metadata")
        described = [describe_file(io, self.metadata.schema(), file) for file in files]
        return snapshots.add_snapshot(io, self.metadata, operation, described, removed_urls, notes)

    def _last_write(self) -> dict[str, str]:
        """A compaction carries these on, since it is not a write."""
        snapshot = self.metadata.current_snapshot() if self.metadata else None
        if snapshot is None:
            return {}
        notes = snapshot.summary.additional_properties if snapshot.summary else {}
        return {
            _RUN_ID: notes.get(_RUN_ID, ""),
            _WRITTEN_AT: notes.get(_WRITTEN_AT, str(snapshot.timestamp_ms)),
        }

    def _is_plain(self, files: Sequence[DataFile]) -> bool:
        assert self.metadata
        return TableProperties.DEFAULT_NAME_MAPPING not in self.metadata.properties and all(
            file.content == DataFileContent.DATA and file.file_format == FileFormat.PARQUET for file in files
        )

    def _files(self) -> list[DataFile]:
        snapshot = self.metadata.current_snapshot() if self.metadata else None
        try:
            return snapshots.live_files(self.catalog.io, snapshot)
        except FileNotFoundError as error:
            raise TableDamaged(self.pointer.table_name, "manifest for its rows") from error

    def _commit(self, metadata: TableMetadata, manifest_urls: Sequence[str] = ()) -> None:
        storage = self.catalog.storage
        version = 0
        if self.committed and self.pointer.metadata_url:
            metadata = snapshots.succeeding(metadata, self.committed, self.pointer.metadata_url)
            number = self.pointer.metadata_url.rpartition("/")[2].partition("-")[0]
            version = int(number) + 1 if number.isdecimal() else 0
        url = f"{metadata.location}/metadata/{version:05}-{uuid.uuid4()}.metadata.json"
        storage.write_lazily(url, metadata.model_dump_json().encode())
        storage.make_durable([*manifest_urls, url])
        try:
            self.catalog.pointers.move(self.pointer, url)
        except Conflict:
            storage.delete([*manifest_urls, url])
            raise
        if self.committed:
            retirement.note_retired(storage, self.committed, metadata)
