"""A DuckLake table as the commit protocol sees it."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.failures import TableDamaged, TaskFailed
from pipelines.plane.formats.contract import (
    CatalogBusy,
    DuckLakeSnapshot,
    Layout,
    Scan,
    Slice,
    StagedFile,
    Write,
)
from pipelines.plane.formats.ducklake import layouts
from pipelines.plane.formats.ducklake.commits import can_tell_files_apart, transaction
from pipelines.plane.formats.ducklake.databases import CatalogDatabase
from pipelines.plane.formats.ducklake.metadata import Record, Rows, Stored
from pipelines.plane.formats.ducklake.reshaping import alter
from pipelines.plane.formats.ducklake.sessions import open_session
from pipelines.plane.formats.ducklake.statistics import Statistics, correct_totals
from pipelines.plane.orders import Receipt, TableState
from pipelines.spec.plans import TablePlan

# The extension deletes row by row, even a whole table's. Past this, replacing the table is far quicker.
MOST_ROWS_DELETED = 1_000_000


@dataclass(frozen=True)
class DuckLakeTable:
    database: CatalogDatabase
    stored: Stored
    new_layout: Layout | None = None
    is_emptied: bool = False

    @cached_property
    def layout(self) -> Layout | None:
        if self.new_layout or self.stored.table_id is None:
            return self.new_layout
        return layouts.layout_of(self._stored_plan, self._location, is_declared=self._record.is_declared)

    @property
    def markers(self) -> Mapping[str, Receipt]:
        return self._record.markers

    @property
    def bookmarks(self) -> Mapping[str, str]:
        return self._record.bookmarks

    @property
    def content_id(self) -> str:
        return str((self.stored.table_id, [file.url for file in self._rows.files], self._rows.amendments))

    def scan(self, within: Slice | None = None) -> Scan:
        assert self.layout
        stored, files = self.stored, self._rows.files
        if within and files and self._is_plain:
            files = tuple(file for file in files if self._statistics.may_hold(file, within))
        snapshot = DuckLakeSnapshot(self.database.lake, stored.lake_id, stored.snapshot)
        return Scan(
            self.layout,
            file_urls=tuple(file.url for file in files),
            rows=sum(file.rows for file in files) if self._is_plain else self._rows.count,
            size_bytes=sum(file.size_bytes for file in files),
            format="ducklake",
            is_partial=len(files) < len(self._rows.files),
            ducklake_snapshot=None if self._is_plain else snapshot,
        )

    def files(self) -> list[StagedFile]:
        assert self.layout
        fields = self.layout.plan.partition_by
        return [
            StagedFile(file.url, file.rows, file.size_bytes, partition)
            for file in (self._rows.files if self._is_plain else ())
            if (partition := self._statistics.partition(file, fields) if fields else ()) is not None
        ]

    def state(self) -> TableState:
        scan = self.scan()
        return TableState(
            columns=scan.layout.plan.columns,
            rows=scan.rows,
            size_bytes=scan.size_bytes,
            written_at=self._record.written_at,
            run_id=self._record.run_id,
            location=self._location,
            format="ducklake",
        )

    def may_hold_null(self, column: str) -> bool:
        if not self._is_plain:
            return self._count_nulls(column) > 0
        return any(self._statistics.bounds(file, column).nulls != 0 for file in self._rows.files)

    def holds_only_null(self, column: str) -> bool:
        if not self._is_plain:
            return self._count_nulls(column) == self._rows.count
        return all(self._statistics.bounds(file, column).nulls == file.rows for file in self._rows.files)

    def emptied(self) -> Self:
        return replace(self, is_emptied=True)

    def reshaped(self, plan: TablePlan, *, declared: bool) -> Self:
        plan = plan.model_copy(update={"format": "ducklake"})
        return replace(self, new_layout=layouts.layout_of(plan, self._location, is_declared=declared))

    def save(self) -> None:
        assert self.layout
        plan = self.layout.plan
        record = self._record.renewed(plan=plan, is_declared=self.layout.is_declared)
        if self.is_emptied:
            record = record.renewed(written_at=None, run_id="", bookmarks={})
        if self.is_emptied or (self._has_new_columns and self._rows == Rows()):
            with transaction(self.database, self.stored) as commit:
                commit.create(plan)
                commit.commit(record.renewed(required_here=()), "Create")
        else:
            alter(self.database, self.stored, self._stored_plan, record)

    def write(self, write: Write, *, forget: tuple[str, ...]) -> Receipt:
        record = self._record.renewed(written_at=datetime.now(UTC), run_id=write.run_id)
        receipt = write.receipt(record.commit_id)
        markers = {task_id: kept for task_id, kept in self.markers.items() if task_id not in forget}
        record = record.model_copy(update={"markers": {**markers, write.task_id: receipt}})
        if write.bookmarks is not None:
            record = record.model_copy(update={"bookmarks": dict(write.bookmarks)})
        removed_urls = None if write.replaces else write.removed_urls
        self._swap(removed_urls, write.files, record, "Write", run=write.run_id, task=write.task_id)
        return receipt

    def compact(self, removed_urls: frozenset[str], files: Sequence[StagedFile]) -> None:
        self._swap(removed_urls, files, self._record.renewed(), "Compact")

    def fence(self) -> None:
        with transaction(self.database, self.stored) as commit:
            commit.commit(self._record.renewed(), "Fence")

    def _swap(
        self,
        removed_urls: Set[str] | None,
        files: Sequence[StagedFile],
        record: Record,
        message: str,
        **notes: str,
    ) -> None:
        """With no `removed_urls`, every row goes."""
        assert self.layout
        name, rows = self.stored.name, self._rows
        if self.stored.is_partitioned:
            raise TaskFailed(
                "not_supported",
                f"Another tool has partitioned {name}, and DuckLake now takes no files but its own. Run "
                "ALTER TABLE … RESET PARTITIONED BY there, and give the Table a partitionBy instead.",
            )
        removed = [file for file in rows.files if removed_urls is None or file.url in removed_urls]
        keeps_nothing = removed_urls is None or (self._is_plain and len(removed) == len(rows.files))
        if self.new_layout and not keeps_nothing:
            raise LookupError(f"A write cannot both reshape {name} and keep its files")
        changes = {"plan": self.layout.plan, "is_declared": self.layout.is_declared}
        with transaction(self.database, self.stored) as commit:
            if is_created := self._has_new_columns or (keeps_nothing and rows.count > MOST_ROWS_DELETED):
                commit.create(self.layout.plan)
                record = record.model_copy(update={"required_here": ()})
            elif rows != Rows():
                commit.remove(None if keeps_nothing else removed)
            commit.add(files)
            commit.commit(record.model_copy(update=changes), message, **notes)
        if files and self.stored.table_id and not is_created:
            # The commit has landed, and must be reported as such. The next one tries this again.
            with suppress(CatalogBusy, TaskFailed, OSError), open_session(self.database) as session:
                correct_totals(session, self.stored.table_id)

    @property
    def _record(self) -> Record:
        return self.stored.record or Record()

    @property
    def _location(self) -> str:
        return self.database.storage.url("tables", self.stored.name)

    @cached_property
    def _stored_plan(self) -> TablePlan:
        return layouts.plan_of(self.stored)

    @property
    def _has_new_columns(self) -> bool:
        assert self.layout
        return self.stored.table_id is None or self.layout.plan.columns != self._stored_plan.columns

    @cached_property
    def _rows(self) -> Rows:
        """The catalog outlives a deleted folder, so a damaged table still says which writes landed."""
        rows = Rows() if self.is_emptied else self.stored.rows
        if rows.files and not self.database.storage.exists(rows.files[0].url):
            raise TableDamaged(self.stored.name, rows.files[0].url)
        return rows

    @cached_property
    def _is_plain(self) -> bool:
        return self._rows == Rows() or (not self._rows.amendments and can_tell_files_apart(self.stored))

    @cached_property
    def _statistics(self) -> Statistics:
        with open_session(self.database) as session:
            return Statistics(session, self.stored)

    def _count_nulls(self, column: str) -> int:
        schema, _, name = self.stored.name.rpartition(".")
        with open_session(self.database) as session:
            table = f"{session.qualified(schema, name)} AT (VERSION => {self.stored.snapshot})"
            return int(session.run(f"SELECT count(*) - count({identifier(column)}) FROM {table}")[0][0])
