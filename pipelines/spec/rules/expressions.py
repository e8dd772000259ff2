"""SQL written as one expression: a check's condition, a load's filter or script, a row policy."""

from pipelines.spec.documents import Text
from pipelines.spec.guard import StatementRefused, inspect_statement
from pipelines.spec.rules.scope import ProjectScope
from pipelines.spec.schema.shape import Shape

_OPENING = "SELECT ("


def check_expression(shape: Shape, key: str, project: ProjectScope) -> None:
    expression = shape.block.get(key)
    if not isinstance(expression, Text) or not expression:
        return
    try:
        # The line break ends a trailing comment, which would swallow the bracket.
        statement = inspect_statement(f"{_OPENING}{expression}\n)")
    except StatementRefused as refusal:
        place = expression.place_of(max(refusal.position - len(_OPENING), 0))
        project.report.error(place, refusal.rule, refusal.message, refusal.remedy)
        return
    for table in statement.tables:
        project.check_table(table.name, expression.place_of(table.position - len(_OPENING)))
