"""The commits that a table still keeps, in any format, and its rows as of one of them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats import find_table
from pipelines.plane.formats.contract import Scan, TableVersion
from pipelines.plane.orders import Lake
from pipelines.plane.retrying import until_decided


@dataclass(frozen=True)
class Commit:
    id: str  # the format's own number for the snapshot
    at: datetime
    kind: Literal["write", "compaction", "declaration"]
    is_ours: bool
    operation: str = ""  # another tool's, in the format's word
    run_id: str = ""
    task_id: str = ""
    total_rows: int | None = None  # after it, where the format records that


def commits_of(lake: Lake, name: str) -> list[Commit]:
    """The newest first. A reset leaves none from before it."""
    return until_decided(lambda: _commits(find_table(lake, name)))


def scan_as_of(table: TableVersion, commit_id: str) -> Scan:
    """With the columns that the table had then. A `metadata_url` in it is still the present one."""
    assert table.layout
    if commit_id not in {commit.id for commit in _commits(table)}:
        name = table.layout.plan.name
        raise TaskFailed(
            "unknown_table", f"{name} keeps no such commit. It may have expired: choose a later one."
        )
    if table.layout.plan.format == "ducklake":
        from pipelines.plane.formats.ducklake import history as ducklake

        return ducklake.scan_as_of(table, int(commit_id))
    from pipelines.plane.formats.iceberg import history as iceberg

    return iceberg.scan_as_of(table, int(commit_id))


def _commits(table: TableVersion) -> list[Commit]:
    if table.layout is None:
        return []
    if table.layout.plan.format == "ducklake":
        from pipelines.plane.formats.ducklake import history as ducklake

        return ducklake.commits_of(table)
    from pipelines.plane.formats.iceberg import history as iceberg

    return iceberg.commits_of(table)
