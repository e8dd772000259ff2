"""Inside a runner: an order is routed to an engine, and whatever happens becomes an outcome."""

import dataclasses
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipelines.plane.engines.contract import Engine, Usage
from pipelines.plane.engines.duckdb.engine import DuckDBEngine
from pipelines.plane.failures import Stopped, TaskFailed
from pipelines.plane.formats import open_catalog
from pipelines.plane.orders import Lake, Lease, Outcome, TaskOrder
from pipelines.plane.redaction import without_values
from pipelines.plane.stopping import StopSignal
from pipelines.plane.writing import Supervisor, Writer
from pipelines.spec.plans import AssetPlan
from pipelines.spec.routing import NoRoute, choose_engine


class Attempts:
    """Runs one at a time, keeping the engines warm in between."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._engines: dict[str, Engine] = {"duckdb": DuckDBEngine(scratch)}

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
        try:
            route = choose_engine(order.format, order.asset.operation_class, order.engine_pin)
        except NoRoute as refusal:
            return Outcome(status="failed", error_class="no_route", message=str(refusal))
        usage = Usage()
        cpu_before = time.process_time()
        ending = self._write(order, route.engine, supervisor, usage)
        return Outcome(
            **ending,
            **dataclasses.asdict(usage),
            engine=route.engine,
            engine_reason=route.reason,
            cpu_core_seconds=time.process_time() - cpu_before,
        )

    def expect_readers(self, order: TaskOrder, engine: str) -> None:
        """The next task often reads the table just written. Open it while the worker records this one."""
        with suppress(Exception):  # a reader would meet the same error, and report it
            catalog, name = open_catalog(order.lake, order.format), order.asset.name
            self._engines[engine].expect(catalog.storage, name, catalog.load(name).scan())

    def _write(self, order: TaskOrder, engine: str, supervisor: Supervisor, usage: Usage) -> dict[str, Any]:
        try:
            if engine not in self._engines:
                raise TaskFailed("not_supported", f"The engine {engine} is not supported yet.")
            receipt = Writer(order, self._engines[engine], supervisor, usage, self._scratch).run()
            return {"status": "succeeded", "receipt": receipt}
        except Stopped:
            return {"status": "stopped"}
        except TaskFailed as error:
            failure = error
        except OSError as error:
            failure = TaskFailed("io_error", f"A file could not be read or written: {error}")
        except Exception as error:
            supervisor.log("error", "".join(traceback.format_tb(error.__traceback__)))
            reason = without_values(f"{type(error).__name__}: {error}", order.parameters)
            failure = TaskFailed("internal_error", f"The runner failed unexpectedly. {reason}")
        return {
            "status": "failed",
            "error_class": failure.error_class,
            "message": failure.message,
            "sql_line": failure.sql_line,
        }
