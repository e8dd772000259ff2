"""SQL written as one expression: a check's condition, a load's filter or script, a row policy."""

from pipelines.spec.conditions import OPENING, as_statement
from pipelines.spec.dialects import check_portable, inspect
from pipelines.spec.documents import Text
from pipelines.spec.guard import Statement, StatementRefused
from pipelines.spec.rules.scope import ProjectScope
from pipelines.spec.schema.shape import Shape


def check_expression(
    shape: Shape, key: str, project: ProjectScope, dialect: str = "duckdb"
) -> Statement | None:
    expression = shape.block.get(key)
    if not isinstance(expression, Text) or not expression:
        return None
    try:
        statement = inspect(as_statement(expression), dialect)
    except StatementRefused as refusal:
        place = expression.place_of(max(refusal.position - len(OPENING), 0))
        project.report.error(place, refusal.rule, refusal.message, refusal.remedy)
        return None
    for table in statement.tables:
        project.check_table(table.name, expression.place_of(max(table.position - len(OPENING), 0)))
    return statement


def check_portable_expression(
    shape: Shape, key: str, project: ProjectScope, dialect: str, engine: str
) -> None:
    """Report what `engine` would refuse of an expression that the guard passes."""
    expression = shape.block.get(key)
    if not isinstance(expression, Text) or not expression or dialect == engine == "duckdb":
        return
    try:
        inspect(as_statement(expression), dialect)
    except StatementRefused:
        return  # check_expression reports it
    try:
        check_portable(f"{as_statement(expression)} AS verdict FROM result", dialect, engine)
    except StatementRefused as refusal:
        place = expression.place_of(max(refusal.position - len(OPENING), 0))
        project.report.error(place, refusal.rule, refusal.message, refusal.remedy)
