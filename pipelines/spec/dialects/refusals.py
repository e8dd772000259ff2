"""Saying what cannot be carried over, and where it is written."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from pipelines.spec.guard import StatementRefused

ENGINE_NAMES = {"duckdb": "DuckDB", "spark": "Spark"}


class NotPortable(Exception):
    """Raised by a rule, which knows neither the statement nor the place."""

    def __init__(self, construct: str, remedy: str = "", node: exp.Expr | None = None) -> None:
        super().__init__(construct)
        self.construct = construct
        self.remedy = remedy
        self.node = node

    def refusal(self, sql: str, engine: str) -> StatementRefused:
        message = f"{self.construct} cannot be carried over to {ENGINE_NAMES[engine]} with the same meaning."
        other = "duckdb" if engine == "spark" else "spark"
        remedy = self.remedy or f"Write it with what docs/dialects.md lists, or pin engine: {other}."
        return refusal_at(self.node, sql, "sql-not-portable", message, remedy)


class Invalid(NotPortable):
    """The statement is wrong in its own dialect too."""

    def refusal(self, sql: str, engine: str) -> StatementRefused:
        remedy = self.remedy or "Correct the statement."
        return refusal_at(self.node, sql, "sql-not-portable", self.construct, remedy)


class UnknownTable(NotPortable):
    def refusal(self, sql: str, engine: str) -> StatementRefused:
        message = f"{self.construct} is not one of the tables that this statement may read."
        remedy = "Name a table as it is declared, such as gold.finance.daily_revenue."
        return refusal_at(self.node, sql, "table-unknown", message, remedy)


@contextmanager
def blaming(node: exp.Expr) -> Iterator[None]:
    try:
        yield
    except NotPortable as error:
        error.node = error.node or node
        raise


def allow_only(node: exp.Expr, *handled: str) -> None:
    """A clause that the caller does not write out must not be dropped in silence."""
    for key, part in node.args.items():
        if part and key not in handled:
            first = part[0] if isinstance(part, list) else part
            culprit = first if isinstance(first, exp.Expr) else node
            name = _CLAUSES.get(key) or key.strip("_").replace("_", " ").upper()
            raise NotPortable(name, node=culprit)


_CLAUSES = {
    "pivots": "PIVOT or UNPIVOT",
    "sort": "SORT BY",
    "limit_options": "A LIMIT in percent or with ties",
}


def position_of(node: exp.Expr | None) -> int:
    """Only names and literals know where they are, so any other node is where its first part is."""
    while node is not None:
        starts = [part.meta["start"] for part in node.walk() if part.meta.get("start") is not None]
        if starts:
            return min(starts)
        node = node.parent
    return 0


def line_of(position: int, sql: str) -> int:
    return sql.count("\n", 0, position) + 1


def refusal_at(
    place: exp.Expr | int | None, sql: str, rule: str, message: str, remedy: str
) -> StatementRefused:
    position = place if isinstance(place, int) else position_of(place)
    return StatementRefused(rule, message, remedy, line_of(position, sql), position)
