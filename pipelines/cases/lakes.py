"""One case's lake: what it is given, and its assets' runs. Every volume lies inside it."""

import os
import time
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime
from pathlib import Path

from pipelines.cases.rows import BadCase, RowReader
from pipelines.plane import lakehouse
from pipelines.plane.attempts import Attempts
from pipelines.plane.orders import BoundValue, Lake, Lease, Outcome, PartitionOrder, Site, TaskOrder
from pipelines.plane.stopping import StopSignal
from pipelines.plane.volumes import find_volume
from pipelines.plane.writing import Supervisor
from pipelines.spec.case_plans import CasePlan, RowsPlan
from pipelines.spec.plans import AssetPlan, PipelinePlan, Surroundings, TablePlan

RUN_ID = "00000000-0000-0000-0000-000000000000"
ENVIRONMENT = "test"
SECRET = "a secret for test cases"

_GIVEN = "files/given.parquet"


class CaseLake:
    def __init__(self, case: CasePlan, pipeline: PipelinePlan, folder: Path, attempts: Attempts) -> None:
        self._case = case
        self._pipeline = pipeline
        self._folder = folder
        self._attempts = attempts
        self._now = case.now or datetime.now(UTC)
        self._site = Site(environment=ENVIRONMENT)
        volumes = pipeline.surroundings.volumes
        self._surroundings = Surroundings(
            volumes={name: volume.model_copy(update={"path": ""}) for name, volume in volumes.items()}
        )
        self.lake = Lake(
            catalog_name="case", catalog_url=f"sqlite:///{folder}/catalog", storage_url=f"file://{folder}"
        )
        self.log: list[str] = []

    def declare(self, table: TablePlan) -> None:
        lakehouse.reconcile(self.lake, _on_iceberg(table))

    def give_rows(self, given: RowsPlan, table: TablePlan | None, reader: RowReader) -> None:
        rows = reader.read(given, table.columns if table else None)
        if table:
            # A case lists only the columns that matter to it, unless the table is one that it writes.
            listed = {column.name for column in rows.columns}
            is_input = given.table not in self._case.assets
            columns = tuple(
                column.model_copy(update={"required": False})
                if is_input and column.name not in listed
                else column
                for column in table.columns
            )
            table = _on_iceberg(table).model_copy(update={"columns": columns})
            self.declare(table)
        if not rows.columns:
            return
        asset = AssetPlan(
            name=given.table,
            sql=f"FROM read_parquet('{_GIVEN}')",
            materialization="snapshot",
            operation_class="OVERWRITE",
            table=table,
        )
        files = {_GIVEN: lakehouse.store_file(self.lake, rows.as_parquet(self._folder))}
        order = TaskOrder(lake=self.lake, task_id="given", run_id="given", asset=asset, data_files=files)
        outcome = self._carry_out(order, [])
        if outcome.status != "succeeded":
            raise BadCase(given.place, outcome.message.replace("he result", "he given table"))

    def give_files(self) -> None:
        # A load takes the oldest first, and waits for a file that has only just been written.
        written_at = time.time() - 60 - len(self._case.files)
        for number, given in enumerate(self._case.files):
            volume = find_volume(given.volume, self._surroundings, self._site, self.lake)
            file = Path(volume.location, given.path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(given.content)
            os.utime(file, (written_at + number,) * 2)

    def run(self, asset: AssetPlan) -> Outcome:
        case = self._case
        order = TaskOrder(
            lake=self.lake,
            task_id="case",
            run_id=RUN_ID,
            asset=asset.model_copy(update={"table": asset.table and _on_iceberg(asset.table)}),
            parameters=tuple(BoundValue(**vars(value)) for value in case.parameters),
            platform_variables=(
                BoundValue(name="rl_run_id", type="string", value=RUN_ID),
                BoundValue(name="rl_environment", type="string", value=ENVIRONMENT),
                BoundValue(name="rl_scheduled_for", type="timestamp", value=self._now.isoformat()),
            ),
            data_files=self._data_files(asset),
            engine_pin="duckdb",
            partition=PartitionOrder.of(self._pipeline.partitions, self._case.partition_key),
            run_started_at=self._now,
            fixed_time=self._now,
            on_quality_failure=self._pipeline.on_quality_failure,
            surroundings=self._surroundings,
            site=self._site,
            secrets=dict.fromkeys(asset.load.secret_refs if asset.load else (), SECRET),
        )
        return self._carry_out(order, self.log)

    def _carry_out(self, order: TaskOrder, log: list[str]) -> Outcome:
        stop = StopSignal()
        supervisor = Supervisor(lambda markers: Lease(held=True), lambda level, text: log.append(text), stop)
        # On this thread DuckDB would turn Ctrl-C into the task's failure, and the next case would start.
        with ThreadPoolExecutor(1) as thread:
            attempt = thread.submit(self._attempts.run, order, supervisor)
            try:
                wait([attempt], order.asset.timeout.total_seconds())
            finally:
                if not attempt.done():
                    stop.request()
        outcome = attempt.result()
        if outcome.status == "stopped":
            late = {"error_class": "timeout", "message": "It ran for longer than its timeout."}
            return outcome.model_copy(update=late)
        return outcome

    def _data_files(self, asset: AssetPlan) -> dict[str, str]:
        files = self._case.data_files if "files/" in asset.sql else {}
        return {path: lakehouse.store_file(self.lake, content) for path, content in files.items()}


def _on_iceberg(table: TablePlan) -> TablePlan:
    return table.model_copy(update={"format": "iceberg"})
