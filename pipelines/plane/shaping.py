"""Who decides a table's columns: its declaration, or in quick-start mode the results written to it."""

from dataclasses import dataclass

from pipelines.plane import evolution
from pipelines.plane.engines.contract import Query
from pipelines.plane.fitting import VALIDITY
from pipelines.plane.formats.contract import TableVersion
from pipelines.spec.plans import AssetPlan, Column, TablePlan


@dataclass(frozen=True)
class Shaper:
    asset: AssetPlan
    replaces_all: bool
    widens_to_double: bool = False

    def declaration(self, table: TableVersion) -> TablePlan | None:
        """A run planned in quick-start mode may find that its table has been declared since."""
        return self.asset.table or (table.layout.plan if table.layout and table.layout.is_declared else None)

    def result_decides(self, table: TableVersion) -> bool:
        return self.declaration(table) is None and (
            table.layout is None or self.replaces_all or table.scan().is_empty
        )

    def settled_columns(self, table: TableVersion) -> tuple[Column, ...]:
        """Those whose types no result can change."""
        if table.layout is None or self.result_decides(table):
            return ()
        columns = table.layout.plan.columns
        if self.declaration(table):
            return columns
        return tuple(column for column in columns if not table.holds_only_null(column.name))

    def plan_for(self, query: Query, table: TableVersion) -> TablePlan:
        """The table that will take this result."""
        if self.result_decides(table):
            return TablePlan(name=self.asset.name, columns=self._own_columns(query))
        assert table.layout
        plan = table.layout.plan
        if self.declaration(table):
            return plan
        columns = evolution.fitting_both(
            plan, self._own_columns(query), table.holds_only_null, widens_to_double=self.widens_to_double
        )
        return plan.model_copy(update={"columns": columns})

    def _own_columns(self, query: Query) -> tuple[Column, ...]:
        is_scd2 = self.asset.materialization == "scd2"
        left_out = (self.asset.delete_column.lower(), *(VALIDITY if is_scd2 else ()))
        columns = [column for column in query.columns() if column.name.lower() not in left_out]
        return (*columns, *(Column(name=name, type="timestamptz") for name in VALIDITY if is_scd2))


def shaped(table: TableVersion, plan: TablePlan) -> TableVersion:
    if table.layout and (table.layout.is_declared or _is_like(table.layout.plan, plan)):
        return table
    return table.reshaped(plan, declared=False)


def _is_like(one: TablePlan, other: TablePlan) -> bool:
    return one == other.model_copy(update={"format": one.format})
