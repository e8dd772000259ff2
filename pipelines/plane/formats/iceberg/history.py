"""An Iceberg table's snapshots."""

from dataclasses import replace
from datetime import UTC, datetime

from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.table.snapshots import Operation, Snapshot
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER

from pipelines.plane.formats.contract import Scan, TableVersion
from pipelines.plane.formats.history import Commit
from pipelines.plane.formats.iceberg.table import _RUN_ID, _TASK_ID, _WRITTEN_AT, IcebergTable


def commits_of(table: TableVersion) -> list[Commit]:
    assert isinstance(table, IcebergTable)
    assert table.metadata
    in_order = sorted(
        table.metadata.snapshots, key=lambda each: (each.sequence_number or 0, each.timestamp_ms)
    )
    return [_commit(snapshot) for snapshot in reversed(in_order)]


def scan_as_of(table: TableVersion, snapshot_id: int) -> Scan:
    assert isinstance(table, IcebergTable)
    assert table.metadata
    snapshot = table.metadata.snapshot_by_id(snapshot_id)
    assert snapshot
    is_schema_kept = any(schema.schema_id == snapshot.schema_id for schema in table.metadata.schemas)
    then = {
        "current_snapshot_id": snapshot_id,
        "current_schema_id": snapshot.schema_id if is_schema_kept else table.metadata.current_schema_id,
        # Today's may name columns that it did not have, and reading needs neither.
        "partition_specs": [UNPARTITIONED_PARTITION_SPEC],
        "default_spec_id": UNPARTITIONED_PARTITION_SPEC.spec_id,
        "sort_orders": [UNSORTED_SORT_ORDER],
        "default_sort_order_id": UNSORTED_SORT_ORDER.order_id,
    }
    return replace(table, metadata=table.metadata.model_copy(update=then)).scan()


def _commit(snapshot: Snapshot) -> Commit:
    summary = snapshot.summary
    notes = summary.additional_properties if summary else {}
    is_compaction = summary is not None and summary.operation == Operation.REPLACE
    total = notes.get("total-records", "")
    return Commit(
        id=str(snapshot.snapshot_id),
        at=datetime.fromtimestamp(snapshot.timestamp_ms / 1000, UTC),
        kind="compaction" if is_compaction else "write",
        is_ours=(_WRITTEN_AT if is_compaction else _TASK_ID) in notes,
        operation=summary.operation.value if summary else "",
        run_id="" if is_compaction else notes.get(_RUN_ID, ""),
        task_id=notes.get(_TASK_ID, ""),
        # The total leaves out what delete files remove.
        total_rows=int(total) if total.isdecimal() and notes.get("total-delete-files", "0") == "0" else None,
    )
