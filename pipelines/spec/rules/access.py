"""Who may read a Layer or a Table, and which of its rows and columns."""

from collections.abc import Iterator

from pipelines.spec.plans import AccessPlan, RowPolicy
from pipelines.spec.rules.expressions import as_statement, check_expression
from pipelines.spec.rules.scope import ProjectScope, refuse_repeats
from pipelines.spec.schema.catalog import LayerAccess, RowAccess, TableAccess


def check_access(table: str, access: TableAccess, project: ProjectScope) -> None:
    for policy in access.rows:
        _check_condition(table, policy, project)
    named = [(restriction.column, restriction.at("column")) for restriction in access.columns]
    refuse_repeats(named, "restricted column", project.report)
    for column, place in named:
        project.column_type(table, column, place)


def access_plan(access: LayerAccess) -> AccessPlan:
    read = access.read if access.wrote("read") else None
    if not isinstance(access, TableAccess):
        return AccessPlan(read=read)
    rows = tuple(RowPolicy(to=policy.to, where=policy.where) for policy in access.rows)
    return AccessPlan(
        read=read,
        rows=rows if access.wrote("rows") else None,
        columns={restriction.column: restriction.visible_to for restriction in access.columns},
    )


def _check_condition(table: str, policy: RowAccess, project: ProjectScope) -> None:
    statement = check_expression(policy, "where", project)
    if statement is None:
        return
    place = policy.at("where")
    for reference in (*statement.files, *statement.variables):
        message = f"A row policy cannot read {reference.name}: only a run has files and parameters."
        project.report.error(place, "sql-function-refused", message, "Write the value, or read a table.")
    if plan := project.tables.get(table):
        for name in _plain_columns(policy.where):
            if not plan.column(name):
                project.column_type(table, name, place)


def _plain_columns(condition: str) -> Iterator[str]:
    """The names that can only mean one of the table's own columns."""
    import sqlglot  # slow to import
    from sqlglot import exp

    try:
        parsed = sqlglot.parse_one(as_statement(condition), "duckdb")
    except sqlglot.errors.SqlglotError:
        return  # DuckDB's own parser has accepted it
    for column in parsed.find_all(exp.Column):
        if not column.table and column.find_ancestor(exp.Select, exp.Lambda, exp.Comprehension) is parsed:
            yield column.name
