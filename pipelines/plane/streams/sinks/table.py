"""Rows appended to a lake table by the writer that tasks use. A bookmark holds the last delivery's number."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pipelines.plane import lakehouse
from pipelines.plane.computing import Bench
from pipelines.plane.engines.contract import Usage
from pipelines.plane.failures import LakeUnavailable, TaskFailed
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import TableVersion
from pipelines.plane.intake import Intake, Overtaken
from pipelines.plane.orders import Lake, Lease, TaskOrder
from pipelines.plane.retrying import until_decided
from pipelines.plane.router import Engines, Router
from pipelines.plane.stopping import StopSignal
from pipelines.plane.streams.checkpoint import Ledger, Outbox
from pipelines.plane.streams.folder import Stored
from pipelines.plane.streams.messages import Unavailable
from pipelines.plane.streams.sinks.contract import refuse_if_ahead
from pipelines.plane.writing import Supervisor, Writer
from pipelines.spec.plans import AssetPlan
from pipelines.spec.streams.refusals import StreamError

_MARKER = "stream-"


class TableSink:
    gathers_seconds = 2.0  # each delivery is a snapshot and a file

    def __init__(
        self, stream: Stored, lake: Lake, format: str, scratch: Path, log: Callable[[str, str], None]
    ) -> None:
        self._stream = stream
        self._name = stream.definition.table
        self._bookmark = f"{_MARKER}{stream.id}"
        self._lake = lake
        self._format = format
        self._scratch = scratch
        self._log = log
        self._engines = Engines(scratch)

    def open(self, ledger: Ledger) -> None:
        with self._explaining():
            refuse_if_ahead(int(self._load().bookmarks.get(self._bookmark, 0)), ledger, self._name)

    def deliver(self, outbox: Outbox) -> str:
        sql = outbox.spool(self._scratch / "outbox.parquet")
        task_id = f"{self._bookmark}-{outbox.number}"
        with self._explaining():
            while int((table := self._load()).bookmarks.get(self._bookmark, 0)) < outbox.number:
                intake = Intake(table.bookmarks, {**table.bookmarks, self._bookmark: str(outbox.number)})
                with suppress(Overtaken):
                    return self._write(sql, task_id, intake)
        return table.markers[task_id].commit_id if task_id in table.markers else ""

    def _load(self) -> TableVersion:
        self._format = lakehouse.format_of(self._lake, self._name) or self._format
        return until_decided(lambda: open_catalog(self._lake, self._format).load(self._name))

    def _write(self, sql: str, task_id: str, intake: Intake) -> str:
        asset = AssetPlan(name=self._name, sql="SELECT 1", materialization="append", operation_class="INSERT")
        order = TaskOrder(
            lake=self._lake,
            task_id=task_id,
            run_id=f"stream:{self._stream.definition.name}",
            asset=asset,
            format=self._format,
            engine_pin="duckdb",
        )
        stop, usage = StopSignal(), Usage()
        router = Router(order, self._engines, stop, usage)
        catalog = open_catalog(self._lake, self._format)
        bench = Bench(
            order,
            catalog,
            router.open,
            usage,
            self._scratch,
            lambda checks: None,
            sql,
            intake,
            widens_to_double=True,
        )
        return Writer(bench, Supervisor(_lease, self._log, stop)).run().commit_id

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except LakeUnavailable as failure:
            raise Unavailable(failure.message) from None
        except TaskFailed as failure:
            raise StreamError(
                f"{self._name} cannot take the stream's rows. {failure.message} They wait in the checkpoint: "
                "change the table and start again, or create the stream anew with other SQL."
            ) from None


def _lease(markers: tuple[str, ...]) -> Lease:
    """The stream's lock is its lease. No stream needs an earlier marker, for each has its bookmark."""
    return Lease(held=True, finished_tasks=tuple(marker for marker in markers if marker.startswith(_MARKER)))
