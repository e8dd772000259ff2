"""A task's result: run on an engine, fitted to its table, checked, and held until the task commits."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from pipelines.plane import data_files, fitting, partitions, quarantine, sources
from pipelines.plane.checking import Verdict, check_rows
from pipelines.plane.engines.contract import Query, Request, Usage
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import Target
from pipelines.plane.formats.contract import Catalog, Scan, StagedFile, TableVersion
from pipelines.plane.intake import Intake
from pipelines.plane.materializing import Change, Materializer, keys
from pipelines.plane.orders import CheckResult, Findings, TaskOrder
from pipelines.plane.shaping import Shaper, shaped

OpenQuery = Callable[[Request], AbstractContextManager[Query]]


@dataclass(frozen=True)
class Bench:
    """What an attempt works with."""

    order: TaskOrder
    catalog: Catalog
    open_query: OpenQuery
    usage: Usage
    scratch: Path
    report_checks: Callable[[tuple[CheckResult, ...]], None]
    own_sql: str = ""  # in place of the asset's: it reads what a script, a load or an extract has spooled
    intake: Intake | None = None
    widens_to_double: bool = False  # a column of integers that nobody declared, as a stream's field does


def replaces_all(order: TaskOrder) -> bool:
    return order.asset.materialization == "snapshot" and not order.partition


def keeps_rows_as_given(order: TaskOrder) -> bool:
    """Whether the files that it stages hold its result and nothing else, unless rows are quarantined."""
    return (order.asset.materialization == "append" or replaces_all(order)) and not order.asset.order_by


class Result:
    """Computed for one version of the table. It serves later ones for as long as `fitting` says so."""

    def __init__(self, bench: Bench, table: TableVersion, resources: ExitStack) -> None:
        self._bench = bench
        self._order = order = bench.order
        self._asset = asset = order.asset
        self._basis = table
        # A snapshot in a partitioned pipeline replaces only its run's partition.
        self._partition = order.partition if asset.materialization == "snapshot" else None
        self.replaces_all = replaces_all(order)
        self._shaper = Shaper(asset, self.replaces_all, bench.widens_to_double)
        self._statement = sources.guard_asset(asset)
        self._materializer: Materializer | None = None  # until it is prepared
        self.superseded_rows = 0  # by newer ones of the same result
        self.findings: Findings | None = None
        self.quarantine_files: tuple[StagedFile, ...] = ()

        self._request = request = self._make_request(table)
        size = resources.enter_context(data_files.laid_out_for(order, self._statement.files, bench.scratch))
        self._query = resources.enter_context(bench.open_query(request))
        bench.usage.bytes_scanned += size + request.input_bytes

    def prepare(self) -> None:
        query, table = self._query, self._basis
        fitting.refuse_repeated_names(query.names)
        self._is_shaped_by_result = self._shaper.result_decides(table)
        layout = shaped(table, self._shaper.plan_for(query, table)).layout
        assert layout
        # In quick-start mode a wider result has the table's rows written again in its types.
        self.is_retyped = not self._is_shaped_by_result and layout != table.layout
        self.target = Target(
            self._asset,
            layout,
            self._shaper.declaration(table),
            partitions.slice_of(self._partition, layout.plan) if self._partition else None,
            shows_values=not self._request.secrets,
        )
        rows = fitting.fitted(query, self.target)
        if self._asset.order_by:
            rows, self.superseded_rows = keys.newest(
                query, self.target, rows, never_null=self._checked_keys()
            )
        if self._asset.checks:
            sets_aside = self._order.on_quality_failure == "publish_passing_quarantine_failing"
            rows = self._publishable(
                check_rows(
                    query, self._request, self.target, rows, as_of=self._as_of(), sets_aside=sets_aside
                )
            )
        self._materializer = Materializer(
            query,
            self.target,
            fitting.enforced(query, rows, self.target),
            run_started_at=self._order.run_started_at or datetime.now(UTC),
        )

    def fitting(self, table: TableVersion) -> TableVersion | None:
        """`table` in the shape to commit this result to. None if the statement must run again."""
        if self._materializer is None:
            return None
        referenced = (check.referenced_table for check in self._asset.checks)
        reads_itself = self._asset.name in (*self._request.tables, *referenced)
        if (reads_itself or self.is_retyped) and table.content_id != self._basis.content_id:
            return None
        if (self._is_shaped_by_result and self._shaper.result_decides(table)) or (
            self.is_retyped and table.layout == self._basis.layout
        ):
            table = shaped(table, self.target.layout.plan)
        elif (now := self.replaceable(table)) and not now.is_plain:
            # The engine was opened for the table as it was, and may be unable to read it as it is.
            before = self._request.existing
            return table if before and not before.is_plain and table.layout == self.target.layout else None
        return table if table.layout == self.target.layout else None

    def replaceable(self, table: TableVersion) -> Scan | None:
        """The table's files that staging reads. Staged files stay good for as long as these are the same."""
        if table.layout is None or self._shaper.result_decides(table) or self.replaces_all:
            return None
        if self.is_retyped:
            return table.scan()
        if self._partition:
            return table.scan(within=partitions.slice_of(self._partition, table.layout.plan))
        return None if self._asset.materialization == "append" else table.scan()

    def stage(self, table: TableVersion) -> Change:
        assert self._materializer
        ready = self._bench.intake and self._bench.intake.ready
        if ready and ready.layout == self.target.layout and not self.quarantine_files:
            files = ready.stage(self._bench.catalog.storage)
            return Change(sum(file.rows for file in files), files)
        change = self._materializer.stage(self.replaceable(table), rewrites_all=self.is_retyped)
        if change.removed and self._asset.name not in self._request.tables:
            self._bench.usage.bytes_scanned += change.removed.size_bytes
        return change

    def _make_request(self, table: TableVersion) -> Request:
        order, asset = self._order, self._asset
        sources.refuse_absent(asset, table, self._statement)
        referenced = {check.referenced_table for check in asset.checks} - {"", asset.name}
        scans = sources.scan_tables(order.lake, self._statement, {asset.name: table}, also=referenced)
        needs_own_rows = asset.checks or not self.replaces_all
        return Request(
            self._bench.own_sql or asset.sql,
            scans,
            variables=sources.variables_for(order, table, self._statement),
            secrets=tuple(parameter for parameter in order.parameters if parameter.is_secret),
            existing=table.scan() if table.layout and needs_own_rows else None,
            columns=self._shaper.settled_columns(table),
            dialect=asset.dialect,
        )

    def _checked_keys(self) -> list[str]:
        """Those in which a NULL will not be published."""
        if self._order.on_quality_failure == "publish_all_and_alert":
            return []
        checks = (
            check for check in self._asset.checks if (check.type, check.severity) == ("not_null", "error")
        )
        checked = {check.columns[0].lower() for check in checks}
        return [key for key in self._asset.unique_key if key.lower() in checked]

    def _as_of(self) -> datetime:
        """When the rows should be fresh: a partition's are as old at a backfill as they were at its end."""
        now, partition = self._order.fixed_time or datetime.now(UTC), self._order.partition
        if partition and partition.end:
            return min(now, partition.end.replace(tzinfo=ZoneInfo(partition.timezone)))
        return now

    def _publishable(self, verdict: Verdict) -> str:
        order = self._order
        self._bench.report_checks(verdict.results)
        rows = verdict.all_rows
        if verdict.errors and order.on_quality_failure != "publish_all_and_alert":
            if order.on_quality_failure == "block_all" or not verdict.blames_only_rows:
                raise TaskFailed("check_failed", _describe_errors(verdict.errors, self._asset.name))
            rows = verdict.passing_rows
            self.quarantine_files = quarantine.stage(
                self._query, self._bench.catalog, self.target, verdict.failing_rows, order.run_id
            )
        self.findings = Findings(
            run_id=order.run_id,
            checks=tuple(result.without_sample() for result in verdict.results),
            quarantined_rows=sum(file.rows for file in self.quarantine_files),
            quarantine_files=tuple((file.url, file.rows, file.size_bytes) for file in self.quarantine_files),
        )
        return rows


def _describe_errors(errors: list[CheckResult], table_name: str) -> str:
    count = "A check" if len(errors) == 1 else f"{len(errors)} checks"
    failures = "".join(f"\n{error.name}: {error.summary}" for error in errors[:10])
    return f"{count} failed, so nothing was written to {table_name}.{failures}"
