"""An expression that gives one value for each row, as a check's must."""

from collections.abc import Iterator
from typing import Any

from pipelines.spec.dialects import to_duckdb
from pipelines.spec.guard import Node, StatementRefused, parse

OPENING = "SELECT ("
_MAKE_ROWS = ("unnest", "unlist", "generate_subscripts", "regexp_split_to_table")


def as_statement(expression: str) -> str:
    # The line break ends a trailing comment, which would swallow the bracket.
    return f"{OPENING}{expression}\n)"


def refuse_unless_one_value(expression: str, dialect: str) -> None:
    """Anything else would multiply the rows that it judges, drop some, or judge only a part of each."""
    select = parse(to_duckdb(as_statement(expression), dialect))["node"]
    values = select.get("select_list", ())
    if len(values) != 1 or select["from_table"]["type"] != "EMPTY" or select["where_clause"]:
        raise StatementRefused("check-expression", "This is not one expression.", "Balance its brackets.")
    for node in _outside_subqueries(values):
        if node.get("class") == "STAR":
            remedy = "Name each column, joined with AND."
            raise StatementRefused("check-expression", "* or COLUMNS makes several values of a row.", remedy)
        if (name := node.get("function_name", "").lower()) in _MAKE_ROWS:
            remedy = "Judge the list whole, as list_bool_and(list_transform(tags, lambda t: t <> '')) does."
            raise StatementRefused("check-expression", f"{name} makes several rows of one.", remedy)


def _outside_subqueries(part: Any) -> Iterator[Node]:
    if isinstance(part, dict):
        yield part
        part = [child for key, child in part.items() if key != "subquery"]
    for child in part if isinstance(part, list) else ():
        yield from _outside_subqueries(child)
