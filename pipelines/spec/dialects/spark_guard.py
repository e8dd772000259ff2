"""The guard for SQL that is written for Spark and runs there as written.

The statement is put together again from the tokens that were judged, without its comments and with its
strings spelled one way, so that Spark cannot find in it what sqlglot did not.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from pipelines.spec.column_types import parse_type
from pipelines.spec.dialects.from_duckdb import spelling
from pipelines.spec.dialects.mentions import HIDDEN_NAMES, tables_of, variables_of
from pipelines.spec.dialects.parsing import fold, levels_of, parse, spell
from pipelines.spec.dialects.refusals import NotPortable, UnknownTable, position_of, refusal_at
from pipelines.spec.dialects.values import UNKNOWN, declared_type
from pipelines.spec.guard import FILE_READERS
from pipelines.spec.plans import Column

_NODES = frozenset(
    """
    select subquery union intersect except with cte from join lateral table tablealias values where group
    having qualify order ordered sort cluster distribute limit offset distinct rollup cube groupingsets
    window windowspec filter withingroup ignorenulls respectnulls pivot pivotalias hint joinhint alias
    aliases column identifier star dot bracket paren tuple literal rawstring hexstring boolean null var
    interval intervalspan datatype datatypeparam columndef cast trycast case if and or not eq neq lt lte gt
    gte nullsafeeq nullsafeneq is in between like ilike escape regexplike exists any all add sub mul div
    intdiv mod neg dpipe concat bitwiseand bitwiseor bitwisexor bitwisenot bitwiseleftshift
    bitwiserightshift lambda kwarg anonymous extract substring trim strposition currentdate currenttimestamp
    collate jsonextract jsonpath jsonpathroot jsonpathkey jsonpathsubscript
    """.split()  # noqa: SIM905
)
_TABLE_FUNCTIONS = frozenset(
    {"range", "stack", "json_tuple"}
    | {name + outer for name in ("explode", "posexplode", "inline") for outer in ("", "_outer")}
)
_STRINGS = (TokenType.STRING, TokenType.RAW_STRING)
_PLAIN_HINT = re.compile(r"/\*\+[\w\s,().]*\*/")
_REMEDY = "Use Spark's functions on the values of your tables. To pass a value in, declare a parameter."


@cache
def allowed_functions() -> frozenset[str]:
    """Spark's own, less those that reach the host, the catalog or the session."""
    return frozenset(files(__package__).joinpath("spark_functions.txt").read_text().split())


def judge(tree: exp.Expr, tokens: Sequence[Token], sql: str) -> None:
    """Raise StatementRefused for anything that is not known to keep to its arguments."""

    def refuse(place: exp.Expr | int, what: str) -> None:
        raise refusal_at(place, sql, "sql-function-refused", f"{what} is not allowed.", _REMEDY)

    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        word = sql[token.start : token.end + 1]
        is_call = following is not None and following.token_type == TokenType.L_PAREN
        if word.upper() == "TABLE" or (word.upper() == "IDENTIFIER" and is_call) or word == "|>":
            refuse(token.start, word.upper())
        if token.token_type not in _STRINGS and ("${" in word or word == "$"):
            refuse(token.start, "${…}")
    for node in tree.walk(prune=lambda node: isinstance(node, exp.Hint) or _is_reader(node)):
        if isinstance(node, exp.Placeholder):
            remedy = "Declare a parameter and read it with getvariable('name')."
            raise refusal_at(node, sql, "sql-placeholder", "Nothing would fill a placeholder.", remedy)
        if node.key not in _NODES:
            refuse(node, spell(node, "spark")[:40] or node.key.upper())
        if isinstance(node, exp.Anonymous) and not _is_reader(node):
            name = fold(node.name)
            if isinstance(node.parent, exp.Table):
                is_allowed = name in _TABLE_FUNCTIONS and not node.parent.db
            else:
                is_qualified = isinstance(node.parent, exp.Dot) and node.arg_key == "expression"
                is_allowed = name in (*allowed_functions(), "getvariable") and not is_qualified
            if not is_allowed:
                refuse(node, f"The function {name}")


def write_for_spark(
    sql: str, columns: Mapping[str, Sequence[Column]], views: Mapping[str, str], variables: Mapping[str, str]
) -> str:
    tree, tokens = parse(sql, "spark")
    judge(tree, tokens, sql)
    try:
        written = _joined(tokens, _edits(tree, tokens, columns, views, variables), sql)
    except NotPortable as error:
        raise error.refusal(sql, "spark") from None
    tables = [columns.get(".".join(levels_of(table))) for table in tables_of(tree)]
    known = {fold(column.name) for table in tables for column in table or ()}
    for column in tree.find_all(exp.Column):
        levels = levels_of(column)
        # A table may be called user, so only a name that starts with _ is refused as a qualifier too.
        suspects = {level for level in levels if level.startswith("_") or len(levels) == 1}
        if hidden := suspects & HIDDEN_NAMES - known:
            message = f"{min(hidden)} is no column of your tables, and Spark would answer it by itself."
            if None in tables:
                return f"SELECT raise_error({spelling.text(message)})"
            raise refusal_at(column, sql, "sql-function-refused", message, "Use another name.")
    return written


def _is_reader(node: exp.Expr) -> bool:
    return (
        isinstance(node, exp.Anonymous)
        and isinstance(node.parent, exp.Table)
        and fold(node.name) in FILE_READERS
    )


def _edits(
    tree: exp.Expr,
    tokens: Sequence[Token],
    columns: Mapping[str, Sequence[Column]],
    views: Mapping[str, str],
    variables: Mapping[str, str],
) -> dict[int, tuple[int, str]]:
    """For each start, the last position to replace and what with."""
    edits: dict[int, tuple[int, str]] = {}
    if reader := next(filter(_is_reader, tree.walk()), None):
        raise NotPortable(f"The table function {reader.name}", node=reader)
    for common in tree.find_all(exp.CTE):
        if fold(common.alias) in {fold(view).strip("`") for view in views.values()}:
            raise NotPortable(f"The name {common.alias}", "Headrace uses it; choose another.", common)
    names: set[tuple[str, ...]] = set()
    spellings: dict[str, str] = {}
    for table in tables_of(tree):
        levels = levels_of(table)
        name = ".".join(levels)
        if name not in views or any("." in level for level in levels):
            raise UnknownTable(name, node=table)
        names |= {levels[start:] for start in range(len(levels) - 1)}
        spellings |= {fold(column.name): column.name for column in columns.get(name, ())}
        alias = "" if table.alias or table.args.get("pivots") else f" AS {spelling.name(levels[-1])}"
        edits[table.parts[0].meta["start"]] = (table.this.meta["end"], views[name] + alias)
    for column in tree.find_all(exp.Column):
        levels = levels_of(column)
        depth = max((len(name) for name in names if levels[: len(name)] == name), default=0)
        if 0 < depth < len(levels):
            edits[position_of(column)] = (
                column.parts[depth - 1].meta["end"],
                spelling.name(levels[depth - 1]),
            )
        own = spellings.get(levels[-1], column.name)
        if own != column.name and isinstance(column.parent, exp.Select) and column.arg_key == "expressions":
            # DuckDB names a result column as its table spells it.
            quoted = spelling.name(own)
            edits[column.this.meta["start"]] = (column.this.meta["end"], f"{quoted} AS {quoted}")
    for call in variables_of(tree):
        name = fold(call.expressions[0].name) if call.expressions else ""
        kind = declared_type(parse_type(variables[name])) if name in variables else UNKNOWN
        start = call.meta["start"]
        closing = next(each for each in tokens if each.start > start and each.token_type == TokenType.R_PAREN)
        edits[start] = (closing.end, spelling.variable(name, kind))
    return edits


def _joined(tokens: Sequence[Token], edits: Mapping[int, tuple[int, str]], sql: str) -> str:
    pieces, done = [], 0
    for token in tokens:
        if token.start < done:
            continue
        gap, word = sql[done : token.start], sql[token.start : token.end + 1]
        if token.token_type in _STRINGS:
            word = spelling.text(token.text)
        elif token.token_type == TokenType.HINT and not _PLAIN_HINT.fullmatch(word):
            raise NotPortable("This hint", "Keep to names and numbers.")
        end, word = edits.get(token.start, (token.end, word))
        # Lines stay where they are, for Spark's own errors.
        pieces += ["\n" * gap.count("\n") or " " * bool(gap), word]
        done = end + 1
    return "".join(pieces)
