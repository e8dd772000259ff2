"""One statement on its way between DuckDB and Spark.

Nothing of the text is copied. Every name is resolved and every construct is written by a rule of its own, so
what has no rule is refused, and the result can name only the tables that it was given.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from pipelines.spec.column_types import parse_type
from pipelines.spec.dialects.direction import Direction
from pipelines.spec.dialects.parsing import parse
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.scopes import Relation, Scope, Source
from pipelines.spec.dialects.values import Value, declared_type
from pipelines.spec.plans import Column


@dataclass
class Translation:
    direction: Direction
    columns: Mapping[str, Sequence[Column]]
    variables: Mapping[str, str]
    views: Mapping[str, str] | None = None  # None where tables keep their names and files can be read
    # Whether a table or a variable came without its types, which a later call may bring.
    lacks_types: bool = False
    undecided: NotPortable | None = None
    _numbers: "count[int]" = field(default_factory=lambda: count(1))

    def write(self, sql: str, row: Sequence[Column] | None = None) -> str:
        try:
            tree, tokens = parse(sql, self.direction.dialect)
            _refuse_misread(tokens, sql)
            written = self.query(tree, self._surroundings(tree, row), outermost=True).sql
        except NotPortable as error:
            raise error.refusal(sql, self.direction.engine) from None
        if self.undecided is None:
            return written
        refusal = self.undecided.refusal(sql, self.direction.engine)
        if not self.lacks_types:
            raise refusal
        # Good enough to validate. Should it be run, it says why it cannot be.
        return f"SELECT {self.direction.failure}({self.direction.text(f'Line {refusal.line}: {refusal}')})"

    def _surroundings(self, tree: exp.Expr, row: Sequence[Column] | None) -> Scope:
        """On DuckDB a check's expression is a SELECT without FROM, inside one that reads the result's row."""
        if self.views is not None or not isinstance(tree, exp.Select) or tree.args.get("from_"):
            return Scope()
        self.lacks_types |= row is None
        columns = [
            (column.name, Value(self.direction.name(column.name), declared_type(parse_type(column.type))))
            for column in row or ()
        ]
        return Scope(sources=[Source(("result",), "", columns, is_open=row is None)], columns=columns)

    def cannot_decide(self, construct: str, node: exp.Expr) -> None:
        remedy = "CAST what comes from a file or a variable, or load the file in an asset of its own."
        self.undecided = self.undecided or NotPortable(f"{construct}, on unknown columns,", remedy, node)

    def new_name(self, prefix: str) -> str:
        return f"_{prefix}{next(self._numbers)}"

    # Queries and expressions hold one another, so their modules meet here.

    def query(self, node: exp.Expr, scope: Scope, *, outermost: bool = False) -> Relation:
        from pipelines.spec.dialects.queries import write_query

        return write_query(self, node, scope, outermost)

    def value(self, node: exp.Expr, scope: Scope) -> Value:
        from pipelines.spec.dialects.expressions import write_value

        return write_value(self, node, scope)


def _refuse_misread(tokens: Sequence[Token], sql: str) -> None:
    """sqlglot reads 0x1F as 0 AS x1F, and 'a''b' in Spark as ab."""
    for token, following in pairwise(tokens):
        kinds = (token.token_type, following.token_type)
        is_glued = kinds == (TokenType.NUMBER, TokenType.VAR) and following.start == token.end + 1
        if is_glued or kinds == (TokenType.STRING, TokenType.STRING):
            remedy = "Write a number in decimal digits, and a string as one literal."
            literal = f"The literal {sql[token.start : following.end + 1][:40]}"
            raise NotPortable(literal, remedy, exp.Null().update_positions(token))
