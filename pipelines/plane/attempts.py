"""Inside a runner: an order is carried out, and whatever happens becomes an outcome."""

import dataclasses
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipelines.plane.computing import Bench
from pipelines.plane.engines.contract import Usage
from pipelines.plane.failures import NoRoom, Stopped, TaskFailed
from pipelines.plane.formats import open_catalog
from pipelines.plane.orders import CheckResult, Lake, Lease, Outcome, Receipt, TaskOrder
from pipelines.plane.redaction import without_values
from pipelines.plane.router import Engines, Router
from pipelines.plane.stopping import StopSignal
from pipelines.plane.writing import Supervisor, Writer
from pipelines.spec.plans import AssetPlan


class Attempts:
    """Runs one at a time, keeping the engines warm in between."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._engines = Engines(scratch)

    def warm_up(self) -> None:
        """Write a throwaway table, so that the first real task pays for no imports and no first uses."""
        folder = self._scratch / "warm-up"
        lake = Lake(
            catalog_name="warm-up", catalog_url=f"sqlite:///{folder}/catalog", storage_url=f"file://{folder}"
        )
        asset = AssetPlan(
            name="warm.up", sql="SELECT 1 AS n", materialization="append", operation_class="INSERT"
        )
        order = TaskOrder(lake=lake, task_id="warm-up", run_id="warm-up", asset=asset)
        self.run(order, Supervisor(lambda markers: Lease(held=True), lambda level, text: None, StopSignal()))

    def run(self, order: TaskOrder, supervisor: Supervisor) -> Outcome:
        usage = Usage()
        try:
            router = Router(order, self._engines, supervisor.stop, usage)
        except TaskFailed as failure:
            return Outcome(**_failed(failure))
        checks: list[CheckResult] = []

        def report_checks(results: tuple[CheckResult, ...]) -> None:
            checks[:] = results
            for result in results:
                if not result.passed:
                    supervisor.log("warning", f"The check {result.name} failed. {result.summary}")

        def write() -> Receipt:
            catalog = open_catalog(order.lake, order.format)
            bench = Bench(order, catalog, router.open, usage, self._scratch, report_checks)
            return _carry_out(bench, supervisor)

        cpu_before = time.process_time()
        ending = _ending_of(write, order, supervisor)
        usage.cpu_core_seconds += time.process_time() - cpu_before
        return Outcome(
            **ending,
            **dataclasses.asdict(usage),
            engine=router.route.engine,
            engine_reason=router.route.reason,
            checks=tuple(checks),
        )

    def expect_readers(self, order: TaskOrder, engine: str) -> None:
        """The next task often reads the table just written. Open it while the worker records this one."""
        with suppress(Exception):  # a reader would meet the same error, and report it
            catalog, name = open_catalog(order.lake, order.format), order.asset.name
            self._engines.get(engine, order.compute).expect(catalog.storage, name, catalog.load(name).scan())


def _carry_out(bench: Bench, supervisor: Supervisor) -> Receipt:
    # Most runners never need these, and every runner's start would pay for them.
    asset = bench.order.asset
    if bench.order.is_export:
        from pipelines.plane.transfers.exporting import run_export

        return run_export(bench, supervisor)
    if asset.extract:
        from pipelines.plane.transfers.extracting import run_extract

        return run_extract(bench, supervisor)
    if asset.load:
        from pipelines.plane.loading.running import run_load

        return run_load(bench, supervisor)
    if asset.code:
        from pipelines.plane.steps.running import run_step

        return run_step(bench, supervisor)
    return Writer(bench, supervisor).run()


def _ending_of(write: Callable[[], Receipt], order: TaskOrder, supervisor: Supervisor) -> dict[str, Any]:
    try:
        return {"status": "succeeded", "receipt": write()}
    except Stopped:
        return {"status": "stopped"}
    except TaskFailed as failure:
        return _failed(failure)
    except OSError as error:
        return _failed(TaskFailed("io_error", f"A file could not be read or written: {error}"))
    except Exception as error:
        supervisor.log("error", "".join(traceback.format_tb(error.__traceback__)))
        reason = without_values(f"{type(error).__name__}: {error}", order.parameters)
        return _failed(TaskFailed("internal_error", f"The runner failed unexpectedly. {reason}"))


def _failed(failure: TaskFailed) -> dict[str, Any]:
    return {
        "status": "failed",
        "error_class": failure.error_class,
        "message": failure.message,
        "sql_line": failure.sql_line,
        "is_unwritten": isinstance(failure, NoRoom),
    }
