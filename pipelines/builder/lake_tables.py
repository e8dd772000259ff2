"""A lake's table as a source or a sink, through the same reads and writes as any task's."""

import tempfile
import uuid
from contextlib import AbstractContextManager
from pathlib import Path

import pyarrow as pa

from pipelines.builder.declarations import LakeTable
from pipelines.builder.session import Session
from pipelines.plane import exposure
from pipelines.plane.computing import Bench
from pipelines.plane.engines.contract import Query, Request, Usage
from pipelines.plane.engines.duckdb.engine import DuckDBEngine
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.formats import open_catalog
from pipelines.plane.orders import Lease, TaskOrder
from pipelines.plane.stopping import StopSignal
from pipelines.plane.writing import Supervisor, Writer
from pipelines.spec.plans import AssetPlan

_TASK = "builder-"


def read_table(table: LakeTable, with_rows: bool) -> pa.Table:
    with exposure.for_table(exposure.Reader(table.lake), table.name) as (cursor, exposed):
        return cursor.execute(f"FROM ({exposed.select}){'' if with_rows else ' LIMIT 0'}").to_arrow_table()


def write_table(session: Session, select: str, table: LakeTable) -> None:
    """Replace the table's rows in one commit."""
    task, stop, usage = f"{_TASK}{uuid.uuid4().hex}", StopSignal(), Usage()
    # The asset's own SQL is only guarded: `own_sql` runs in its place.
    asset = AssetPlan(
        name=table.name, sql="SELECT 1", materialization="snapshot", operation_class="OVERWRITE"
    )
    order = TaskOrder(lake=table.lake, task_id=task, run_id=task, asset=asset, format=table.format)
    catalog = open_catalog(table.lake, table.format)
    with tempfile.TemporaryDirectory(dir=session.scratch) as folder:
        scratch, rows = Path(folder), literal(f"{folder}/rows.parquet")
        session.run(f"COPY ({select}) TO {rows}")

        def open_query(request: Request) -> AbstractContextManager[Query]:
            return DuckDBEngine(scratch).open(catalog.storage, request, stop, usage)

        own_sql = f"FROM read_parquet({rows}, hive_partitioning = false)"
        bench = Bench(order, catalog, open_query, usage, scratch, lambda results: None, own_sql)
        Writer(bench, Supervisor(_lease, lambda level, text: None, stop)).run()


def _lease(markers: tuple[str, ...]) -> Lease:
    """No rescuer will ask after a builder's earlier writes. A run's markers are not ours to prune."""
    return Lease(held=True, finished_tasks=tuple(task for task in markers if task.startswith(_TASK)))
