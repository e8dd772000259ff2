"""A request's SQL in Spark's, with the views that it reads. No JVM is needed for this."""

from collections.abc import Mapping, Sequence

import sqlglot
from sqlglot.tokens import TokenType

from pipelines.plane.engines.contract import Request
from pipelines.plane.failures import TaskFailed
from pipelines.spec.conditions import as_statement
from pipelines.spec.dialects import to_spark
from pipelines.spec.guard import StatementRefused
from pipelines.spec.plans import Column

_ROW = "headrace_row"


class Statement:
    def __init__(self, request: Request, sql: str, files: Mapping[str, Sequence[Column]]) -> None:
        """In `sql`, each call of a file reader has become a name in `files`."""
        self._dialect = request.dialect
        self._columns = {name: scan.layout.plan.columns for name, scan in request.tables.items()} | dict(
            files
        )
        self.views = {name: f"headrace_table_{number}" for number, name in enumerate(self._columns)}
        self.variables = {variable.name.lower(): variable.column_type for variable in request.variables}
        self.sql = self._translate(sql, self._columns, self.views)

    def condition(self, expression: str, columns: Sequence[Column]) -> str:
        """For a SELECT from a relation that is called `result`."""
        select = self._translate(
            f"{as_statement(expression)} AS verdict FROM {_ROW} AS result",
            {**self._columns, _ROW: columns},
            {**self.views, _ROW: _ROW},
        )
        first, *tokens, _, name, _, view, _, alias = sqlglot.tokenize(select, "spark")
        if (first.token_type, name.text, view.text) != (TokenType.SELECT, "verdict", _ROW):
            raise TaskFailed(
                "sql_refused", "On Spark, a check's expression must give one value for each row."
            )
        text = select[: tokens[-1].end + 1]
        for token in reversed(tokens):
            if token.token_type == TokenType.VAR and token.text == alias.text:
                text = f"{text[: token.start]}result{text[token.end + 1 :]}"
        return text[first.end + 1 :]

    def _translate(self, sql: str, columns: Mapping[str, Sequence[Column]], views: Mapping[str, str]) -> str:
        try:
            return to_spark(sql, self._dialect, columns, views=views, variables=self.variables)
        except StatementRefused as refusal:
            raise TaskFailed("sql_refused", str(refusal), refusal.line) from None
