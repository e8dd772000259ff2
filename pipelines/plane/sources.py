"""What a statement may read: the guard's verdict, checked against the tables and values that exist."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from pipelines.plane import partitions
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats import find_table, table_names
from pipelines.plane.formats.contract import Scan, TableVersion
from pipelines.plane.orders import BoundValue, Lake, TaskOrder
from pipelines.spec.conditions import as_statement, refuse_unless_one_value
from pipelines.spec.dialects import inspect
from pipelines.spec.guard import Reference, Statement, StatementRefused
from pipelines.spec.plans import AssetPlan
from pipelines.spec.suggestions import did_you_mean


@lru_cache(maxsize=256)  # a runner meets the same statements run after run
def guard(sql: str, dialect: str = "duckdb") -> Statement:
    try:
        return inspect(sql, dialect)
    except StatementRefused as refusal:
        raise TaskFailed("sql_refused", str(refusal), refusal.line) from None


def guard_asset(asset: AssetPlan) -> Statement:
    """What its SQL and its checks' expressions name."""
    own = guard(asset.sql, asset.dialect) if asset.is_sql else Statement((), (), ())
    statements = [
        own,
        *(guard(as_statement(check.sql), asset.dialect) for check in asset.checks if check.sql),
    ]
    try:
        for check in asset.checks:
            if check.sql:
                refuse_unless_one_value(check.sql, asset.dialect)
    except StatementRefused as refusal:
        raise TaskFailed("sql_refused", f"The check {check.name} cannot be made. {refusal}") from None
    return Statement(
        tables=_each_once(reference for each in statements for reference in each.tables),
        variables=_each_once(reference for each in statements for reference in each.variables),
        files=own.files,
    )


def refuse_absent(asset: AssetPlan, table: TableVersion, statement: Statement) -> None:
    """For an asset's own table."""
    if table.layout:
        return
    if asset.table:
        raise TaskFailed(
            "table_missing",
            f"{asset.name} is declared but is not in the lake. `headrace table check {asset.name}` says why.",
        )
    for mention in statement.tables:
        if mention.name == asset.name:
            raise TaskFailed(
                "unknown_table",
                f"{asset.name} reads itself, and does not exist until its first run. Declare it in "
                f"tables/{asset.name.replace('.', '/')}.yaml, with a Layer, so that it starts empty; "
                "or run it once with SQL that does not read it.",
                mention.line,
            )


def scan_tables(
    lake: Lake, statement: Statement, loaded: Mapping[str, TableVersion], *, also: Collection[str] = ()
) -> dict[str, Scan]:
    """The current rows of each table that is named, or those of its version in `loaded`."""
    lines: dict[str, int | None] = dict.fromkeys(also)
    lines |= {reference.name: reference.line for reference in statement.tables}
    scans = {}
    for name, line in lines.items():
        table = loaded.get(name) or find_table(lake, name)
        if table.layout is None:
            message = f"There is no table {name}. {did_you_mean(name, table_names(lake))}".strip()
            raise TaskFailed("unknown_table", message, line)
        scans[name] = table.scan()
    return scans


def all_variables(order: TaskOrder, table: TableVersion) -> tuple[BoundValue, ...]:
    plan = table.layout.plan if table.layout else None
    of_partition = partitions.variables_of(order.partition, plan) if order.partition else ()
    return (*order.parameters, *order.platform_variables, *of_partition)


def variables_for(order: TaskOrder, table: TableVersion, statement: Statement) -> tuple[BoundValue, ...]:
    given = {value.name.lower(): value for value in all_variables(order, table)}
    for reference in statement.variables:
        # The engine would read it as NULL.
        if reference.name not in given:
            raise TaskFailed("unknown_variable", f"This run has no {reference.name}.", reference.line)
    return tuple(given[reference.name] for reference in statement.variables)


def _each_once(references: Iterable[Reference]) -> tuple[Reference, ...]:
    first: dict[str, Reference] = {}
    for reference in references:
        first.setdefault(reference.name, reference)
    return tuple(first.values())
