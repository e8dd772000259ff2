"""A task, from its order to its one commit.

Whatever dies or stalls, the write lands at most once:

1. Stage the files.
2. Load the table. If it carries this task's marker, succeed.
3. Confirm the lease. This comes after loading: a rescuer revokes the lease and then fences, so either the
   lease is refused here or the fence makes step 4 fail.
4. Commit rows and marker together, on condition that the table is as step 2 read it.
5. On a conflict or a lock, go to 2, staging again if the result depended on what has changed.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipelines.plane import data_files, evolution, partitions, sources
from pipelines.plane.engines.contract import Engine, Query, Request, Target, Usage
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import CatalogBusy, Conflict, Layout, Scan, Slice, TableVersion, Write
from pipelines.plane.orders import BoundValue, Lease, Receipt, TaskOrder
from pipelines.plane.retrying import until_decided
from pipelines.plane.stopping import StopSignal
from pipelines.spec.guard import Reference
from pipelines.spec.plans import Column, TablePlan

MATERIALIZATIONS = ("snapshot", "append", "merge")


@dataclass(frozen=True)
class Supervisor:
    """The writer's line to the worker."""

    confirm_lease: Callable[[tuple[str, ...]], Lease]
    log: Callable[[str, str], None]
    stop: StopSignal


@dataclass
class _Staged:
    write: Write
    basis: TableVersion  # the table as it was loaded for staging
    layout: Layout
    result_columns: tuple[Column, ...] | None  # in quick-start mode, when the result decides the columns
    rewritten: Scan | None
    is_retyped: bool  # in quick-start mode, when the table's rows were written again in wider types
    may_be_committed: bool = False


class Writer:
    """Carries out one attempt."""

    def __init__(
        self, order: TaskOrder, engine: Engine, supervisor: Supervisor, usage: Usage, scratch: Path
    ) -> None:
        if order.asset.materialization not in MATERIALIZATIONS:
            raise TaskFailed("not_supported", f"{order.asset.materialization} is not supported yet.")
        self._order = order
        self._asset = order.asset
        self._engine = engine
        self._supervisor = supervisor
        self._usage = usage
        self._scratch = scratch
        self._statement = sources.guard(order.asset.sql)
        self._catalog = open_catalog(order.lake, order.format)
        # A snapshot in a partitioned pipeline replaces only its run's partition.
        self._replaced_partition = order.partition if order.asset.materialization == "snapshot" else None
        self._staged: _Staged | None = None

    def run(self) -> Receipt:
        try:
            receipt = until_decided(self._try_to_commit)
        finally:
            self._discard_staged()
        self._tidy()
        return receipt

    def _try_to_commit(self) -> Receipt:
        while True:
            self._supervisor.stop.check()
            table = self._catalog.load(self._asset.name)
            if receipt := table.markers.get(self._order.task_id):
                self._supervisor.log("info", f"This task's write had already landed as {receipt.commit_id}.")
                return receipt
            if self._staged and (target := self._still_fitting(self._staged, table)):
                return self._commit(self._staged, table, target)
            if self._staged:
                self._supervisor.log("info", f"{self._asset.name} changed meanwhile, so the SQL runs again.")
                self._discard_staged()
            self._staged = self._stage(table)

    def _still_fitting(self, staged: _Staged, table: TableVersion) -> TableVersion | None:
        """The version to commit the staged files to, unless they are out of date."""
        if (self._own_mention() or staged.is_retyped or self._asset.materialization == "merge") and (
            table.content_id != staged.basis.content_id
        ):
            return None
        # Other partitions may come and go, so long as the files that hold this one are the same.
        if self._replaced_partition and _files_of(self._rows_rewritten(table)) != _files_of(staged.rewritten):
            return None
        if staged.result_columns and self._result_decides_columns(table):
            table = self._shaped_by(staged.result_columns, table)
        elif staged.is_retyped and table.layout == staged.basis.layout:
            table = table.reshaped(staged.layout.plan, declared=False)
        return table if table.layout == staged.layout else None

    def _commit(self, staged: _Staged, table: TableVersion, target: TableVersion) -> Receipt:
        lease = self._supervisor.confirm_lease(tuple(table.markers))
        self._supervisor.stop.check()
        if not lease.held:
            raise TaskFailed("lease_lost", "This attempt no longer holds its task, so it wrote nothing.")
        # From here the files are deleted only if the commit is known to have failed.
        in_doubt, staged.may_be_committed = staged.may_be_committed, True
        try:
            receipt = target.write(staged.write, forget=lease.finished_tasks)
        except Conflict:
            staged.may_be_committed = in_doubt
            raise
        self._usage.bytes_written = sum(file.size_bytes for file in staged.write.files)
        before = table.layout.plan if table.layout else None
        for change in evolution.describe_changes(before, staged.layout.plan):
            self._supervisor.log("info", change)
        self._supervisor.log("info", self._summary(receipt))
        return receipt

    def _stage(self, table: TableVersion) -> _Staged:
        if self._asset.table and table.layout is None:
            raise TaskFailed(
                "table_missing",
                f"{self._asset.name} is declared but has not been created. Sync the project, then run again.",
            )
        if table.layout is None and (mention := self._own_mention()):
            raise TaskFailed(
                "unknown_table",
                f"{self._asset.name} reads itself, and does not exist until its first run. Declare it in "
                f"tables/{self._asset.name.replace('.', '/')}.yaml, with a Layer, so that it starts empty; "
                "or run it once with SQL that does not read it.",
                mention.line,
            )
        storage = self._catalog.storage
        scans = sources.scan_tables(self._catalog, self._statement, {self._asset.name: table})
        existing = self._rows_rewritten(table)
        secrets = tuple(parameter for parameter in self._order.parameters if parameter.is_secret)
        variables, columns = self._variables(table), self._settled_columns(table)
        request = Request(self._asset.sql, scans, variables, secrets, existing, columns)
        with (
            data_files.laid_out(
                storage, self._order.data_files, self._statement.files, self._scratch
            ) as size,
            self._engine.open(storage, request, self._supervisor.stop, self._usage) as query,
        ):
            read = {**scans, self._asset.name: existing} if existing else scans
            self._usage.bytes_scanned += size + sum(scan.size_bytes for scan in read.values())
            return self._stage_result(query, table, existing)

    def _own_mention(self) -> Reference | None:
        return next((table for table in self._statement.tables if table.name == self._asset.name), None)

    def _rows_rewritten(self, table: TableVersion) -> Scan | None:
        if self._result_decides_columns(table):
            return None
        if table.layout and self._replaced_partition:
            return table.scan(within=self._slice(table.layout))
        return table.scan() if table.layout and self._asset.materialization == "merge" else None

    def _slice(self, layout: Layout) -> Slice:
        assert self._replaced_partition
        return partitions.slice_of(self._replaced_partition, layout.plan)

    def _stage_result(self, query: Query, table: TableVersion, rewritten: Scan | None) -> _Staged:
        result_columns = query.columns() if self._result_decides_columns(table) else None
        shaped = self._shaped_by(result_columns, table) if result_columns else self._widened_for(query, table)
        layout = shaped.layout
        assert layout
        retyped = table.scan() if not result_columns and layout != table.layout else None
        is_merge = self._asset.materialization == "merge"
        partition = self._slice(layout) if self._replaced_partition else None
        target = Target(
            layout, self._declaration(table), self._asset.unique_key if is_merge else (), partition, retyped
        )
        rows, files = query.stage(target)
        removed_urls: frozenset[str] = frozenset()
        if retyped:
            replaces = True
        elif partition:
            # With another tool's delete files beside them, no file can be rewritten alone.
            replaces, removed_urls = bool(rewritten and rewritten.metadata_url), _files_of(rewritten)
        else:
            # A merge of no rows has nothing to rewrite.
            replaces = self._asset.materialization == "snapshot" or (is_merge and rows > 0)
        self._catalog.storage.make_durable(file.url for file in files)
        write = Write(self._order.task_id, self._order.run_id, rows, files, replaces, removed_urls)
        return _Staged(write, table, layout, result_columns, rewritten, is_retyped=retyped is not None)

    def _declaration(self, table: TableVersion) -> TablePlan | None:
        """A run planned in quick-start mode may find that its table has been declared since."""
        return self._asset.table or (table.layout.plan if table.layout and table.layout.is_declared else None)

    def _settled_columns(self, table: TableVersion) -> tuple[Column, ...]:
        if table.layout is None or self._result_decides_columns(table):
            return ()
        columns = table.layout.plan.columns
        if self._declaration(table):
            return columns
        return tuple(column for column in columns if not table.holds_only_null(column.name))

    def _result_decides_columns(self, table: TableVersion) -> bool:
        return self._declaration(table) is None and (
            table.layout is None
            or (self._asset.materialization == "snapshot" and not self._replaced_partition)
            or not table.scan().file_urls
        )

    def _widened_for(self, query: Query, table: TableVersion) -> TableVersion:
        if table.layout is None or self._declaration(table):
            return table
        plan = table.layout.plan
        columns = evolution.fitting_both(plan, query.columns(), table.holds_only_null)
        if columns == plan.columns:
            return table
        return table.reshaped(plan.model_copy(update={"columns": columns}), declared=False)

    def _shaped_by(self, columns: tuple[Column, ...], table: TableVersion) -> TableVersion:
        plan = TablePlan(name=self._asset.name, columns=columns)
        return table if table.layout and table.layout.plan == plan else table.reshaped(plan, declared=False)

    def _variables(self, table: TableVersion) -> tuple[BoundValue, ...]:
        given = {
            value.name.lower(): value for value in (*self._order.parameters, *self._order.platform_variables)
        }
        if self._order.partition:
            plan = table.layout.plan if table.layout else None
            given |= {value.name: value for value in partitions.variables_of(self._order.partition, plan)}
        for reference in self._statement.variables:
            # The engine would read it as NULL.
            if reference.name not in given:
                raise TaskFailed("unknown_variable", f"This run has no {reference.name}.", reference.line)
        return tuple(given[reference.name] for reference in self._statement.variables)

    def _discard_staged(self) -> None:
        staged, self._staged = self._staged, None
        if staged and not staged.may_be_committed:
            self._catalog.storage.delete(file.url for file in staged.write.files)

    def _tidy(self) -> None:
        try:
            self._catalog.remove_retired_files(self._asset.name, now=time.time())
        except (OSError, CatalogBusy) as error:
            self._supervisor.log("warning", f"Old files of {self._asset.name} were not removed: {error}")

    def _summary(self, receipt: Receipt) -> str:
        rows = f"{receipt.rows:,} row{'' if receipt.rows == 1 else 's'}"
        name = self._asset.name
        part = f"partition {self._replaced_partition.key} of " if self._replaced_partition else ""
        done = {
            "snapshot": f"Replaced {part}{name} with {rows}",
            "append": f"Appended {rows} to {name}",
            "merge": f"Merged {rows} into {name}",
        }
        return f"{done[self._asset.materialization]} (commit {receipt.commit_id})."


def _files_of(scan: Scan | None) -> frozenset[str]:
    return frozenset(scan.file_urls if scan else ())
