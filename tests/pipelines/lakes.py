"""The data plane by itself, with no control plane."""

import itertools

from pyiceberg.catalog.sql import SqlCatalog

from pipelines.plane import lakehouse, reading
from pipelines.plane.orders import BoundValue, Lake, Lease, TaskOrder
from pipelines.spec.column_types import parse_type
from pipelines.spec.materializations import MATERIALIZATIONS
from pipelines.spec.plans import AssetPlan, Column, TablePlan


class Shop:
    """A lake and a runner, used as the control plane uses them."""

    def __init__(self, folder, runner, **every_order):
        """`every_order` holds fields of each TaskOrder, such as format, engine_pin and compute."""
        self.every_order = every_order
        self.folder = folder
        self.runner = runner
        self.lake = Lake(
            catalog_name="shop",
            catalog_url=f"sqlite:///{folder}/catalog.sqlite3",
            storage_url=f"file://{folder}",
        )
        self.declared = {}
        self.logged = []
        self._task_numbers = itertools.count(1)

    def plan(self, columns, name="gold.t", **settings):
        """`columns` maps names to types. A type that ends in ! is required."""
        declared = [
            Column(name=column, type=str(parse_type(kind.rstrip("!"))), required=kind.endswith("!"))
            for column, kind in columns.items()
        ]
        return TablePlan(
            name=name, columns=declared, **{"format": self.every_order.get("format", "iceberg"), **settings}
        )

    def declare(self, columns, name="gold.t", **settings):
        plan = self.plan(columns, name, **settings)
        changes = lakehouse.reconcile(self.lake, plan)
        self.declared[name] = plan
        return changes

    def order(
        self,
        sql,
        how="snapshot",
        *,
        name="gold.t",
        key=(),
        task=None,
        values=(),
        files=None,
        asset=None,
        **fields,
    ):
        """`asset` holds further fields of the AssetPlan."""
        asset = AssetPlan(
            name=name,
            sql=sql,
            materialization=how,
            operation_class=MATERIALIZATIONS[how].operation_classes[0],
            unique_key=key,
            table=self.declared.get(name),
            **(asset or {}),
        )
        return TaskOrder(
            lake=self.lake,
            task_id=task or f"task-{next(self._task_numbers)}",
            run_id="run-1",
            asset=asset,
            parameters=[BoundValue(name=name, type=kind, value=value) for name, kind, value in values],
            data_files={path: lakehouse.store_file(self.lake, data) for path, data in (files or {}).items()},
            **{**self.every_order, **fields},
        )

    def execute(self, order, *, runner=None, confirm_lease=None, should_stop=lambda: False):
        return (runner or self.runner).execute(
            order,
            confirm_lease=confirm_lease or (lambda markers: Lease(held=True)),
            log=lambda level, text: self.logged.append(text),
            should_stop=should_stop,
        )

    def attempt(self, *arguments, **settings):
        return self.execute(self.order(*arguments, **settings))

    def write(self, *arguments, **settings):
        outcome = self.attempt(*arguments, **settings)
        assert outcome.status == "succeeded", (outcome.message, self.logged[-1:])
        return outcome

    def rows(self, name="gold.t"):
        return reading.query(self.lake, f"FROM {name} ORDER BY ALL").rows

    def columns(self, name="gold.t"):
        return {column.name: column.type for column in lakehouse.describe(self.lake, name).columns}

    def data_files(self):
        return sorted(self.folder.rglob("*.parquet"))

    def outside(self, name="gold.t"):
        """The table as pyiceberg alone sees it."""
        return SqlCatalog("shop", uri=self.lake.catalog_url).load_table(name)
