"""Inside a runner: the engine for each task, kept warm between them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from pipelines.plane.engines.contract import Engine, Query, Request, Usage
from pipelines.plane.engines.duckdb.engine import DuckDBEngine
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Compute, TaskOrder
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import open_storage
from pipelines.spec.conditions import as_statement
from pipelines.spec.dialects import check_portable
from pipelines.spec.guard import StatementRefused
from pipelines.spec.routing import NoRoute, Route, Size, choose_engine

_PYTHON = Route(
    "duckdb", "python-step", "Rule python-step: the script runs by itself, and duckdb writes its rows."
)
_EXPORT = Route("duckdb", "export", "Rule export: duckdb reads the table, to deliver it.")
_INTAKE = Route("duckdb", "intake", "Rule intake: duckdb reads the source and writes its rows.")


class Engines:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._warm: dict[tuple[str, object], Engine] = {}

    def get(self, name: str, compute: Compute) -> Engine:
        key = (name, compute.memory_limit_mb if name == "duckdb" else compute)
        if key not in self._warm:
            self._warm[key] = self._start(name, compute)
        return self._warm[key]

    def _start(self, name: str, compute: Compute) -> Engine:
        if name == "duckdb":
            return DuckDBEngine(self._scratch, compute.memory_limit_mb)
        if not compute.has_spark:
            raise TaskFailed("no_route", "This worker has no Spark. Install headrace[spark] and Java on it.")
        from pipelines.plane.engines.spark.engine import SparkEngine  # an extra, and slow to import

        return SparkEngine(self._scratch, compute)


class Router:
    """Chooses one attempt's engine once it is known what the task reads, and remembers why."""

    def __init__(self, order: TaskOrder, engines: Engines, stop: StopSignal, usage: Usage) -> None:
        self._order = order
        self._engines = engines
        self._stop = stop
        self._usage = usage
        self._is_settled = order.is_export or not order.asset.is_sql
        if order.is_export:
            self.route = _EXPORT
        else:
            self.route = self._choose() if order.asset.is_sql else _PYTHON if order.asset.code else _INTAKE

    @contextmanager
    def open(self, request: Request) -> Iterator[Query]:
        with ExitStack() as resources:
            yield (
                resources.enter_context(self._open(request))
                if self._is_settled
                else self._first(request, resources)
            )

    def _first(self, request: Request, resources: ExitStack) -> Query:
        self._is_settled = True
        self.route = by_rules = self._choose(request)
        by_size = self._choose(request, self._size(request))
        # Growing must not break a pipeline that nobody has asked to run on Spark.
        if by_size.engine != by_rules.engine:
            obstacle = "this worker has no Spark."
            if self._order.compute.has_spark:
                self.route = by_size
                try:
                    self._require_portable_checks()
                    return resources.enter_context(self._open(request))
                except TaskFailed as failure:
                    if failure.error_class != "sql_refused":
                        raise
                    obstacle = f"Spark cannot run this SQL: {failure.message}"
            self.route = replace(by_rules, reason=f"{by_rules.reason} The input is large, but {obstacle}")
        return resources.enter_context(self._open(request))

    def _require_portable_checks(self) -> None:
        asset = self._order.asset
        try:
            for check in asset.checks:
                if check.sql:
                    check_portable(
                        f"{as_statement(check.sql)} AS verdict FROM result", asset.dialect, "spark"
                    )
        except StatementRefused as refusal:
            raise TaskFailed("sql_refused", str(refusal)) from None

    def _size(self, request: Request) -> Size | None:
        limit = self._order.compute.spark_above_bytes
        merged_into = request.existing.size_bytes if request.existing and self._order.asset.unique_key else 0
        return Size(request.input_bytes + merged_into, limit) if limit else None

    def _open(self, request: Request) -> AbstractContextManager[Query]:
        engine = self._engines.get(self.route.engine, self._order.compute)
        return engine.open(open_storage(self._order.lake), request, self._stop, self._usage)

    def _choose(self, request: Request | None = None, size: Size | None = None) -> Route:
        order = self._order
        reads = {name: scan.format for name, scan in request.tables.items()} if request else {}
        try:
            return choose_engine(
                order.format, order.asset.operation_class, order.engine_pin, reads=reads, size=size
            )
        except NoRoute as refusal:
            raise TaskFailed("no_route", str(refusal)) from None
