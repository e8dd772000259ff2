"""Reading one SELECT with sqlglot."""

import re
import string
from functools import cache
from itertools import pairwise
from typing import Any

from sqlglot import Dialect, ErrorLevel, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import Token, TokenType

from pipelines.spec.dialects.refusals import refusal_at
from pipelines.spec.guard import StatementRefused

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_WITH_OWN_SYNTAX = ("ANY", "CASE", "CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM", "TRY_CAST")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.VALUES, TokenType.L_PAREN)


def fold(name: str) -> str:
    return name.translate(_ASCII_LOWER)


def levels_of(node: exp.Table | exp.Column) -> tuple[str, ...]:
    return tuple(fold(part.name) for part in node.parts)


def dialect_of(name: str) -> Dialect:
    # Some operators change their meaning with DuckDB 2.
    return Dialect.get_or_raise("duckdb, version=1.5" if name == "duckdb" else name)


def spell(node: exp.Expr, dialect: str) -> str:
    """For a name or a message, and never to be run: sqlglot may leave something out."""
    return node.sql(dialect_of(dialect), comments=False, unsupported_level=ErrorLevel.IGNORE)


def parse(sql: str, dialect: str) -> tuple[exp.Expr, list[Token]]:
    """For DuckDB and Spark, a function keeps the name and the arguments that it was written with."""
    remedy = f"Correct the statement; it is read as {dialect} SQL."
    if found := _NOT_TEXT.search(sql):
        message = "The statement holds a character that is not text."
        raise refusal_at(found.start(), sql, "sql-syntax", message, "Remove it, and save it as UTF-8.")
    reader = dialect_of(dialect)
    try:
        tokens = _one_statement(reader.tokenize(sql), sql)
        [tree] = _parser_class(dialect)(dialect=reader).parse(tokens, sql)
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        before = sql.split("\n")[: (first.get("line") or 1) - 1]
        column = (first.get("col") or 0) - len(first.get("highlight") or "")
        position = min(sum(len(line) + 1 for line in before) + max(column, 0), len(sql.rstrip()))
        message = f"The SQL does not parse at '{(first.get('highlight') or '')[:40]}'."
        raise refusal_at(position, sql, "sql-syntax", message, remedy) from None
    except SqlglotError:
        message = "The SQL does not parse: a quote or a comment is not closed, or a literal is malformed."
        raise StatementRefused("sql-syntax", message, remedy) from None
    writes = tree and tree.find(exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)
    if writes or not isinstance(tree, exp.Query | exp.Values):
        raise _not_select(sql, writes or tokens[0].start)
    for clause in tree.find_all(exp.From):
        # Without a SELECT before it, sqlglot hangs the joins of FROM on its first table.
        if clause.parent and clause.this.args.get("joins") and not clause.parent.args.get("joins"):
            clause.parent.set("joins", clause.this.args.pop("joins"))
    return tree, tokens


def _one_statement(tokens: list[Token], sql: str) -> list[Token]:
    for token, following in pairwise(tokens):
        if token.token_type == TokenType.SEMICOLON and following.token_type != TokenType.SEMICOLON:
            message, remedy = "There are several statements.", "Keep one SELECT; use WITH for its steps."
            raise refusal_at(following.start, sql, "sql-multiple-statements", message, remedy)
    tokens = [token for token in tokens if token.token_type != TokenType.SEMICOLON]
    if not tokens:
        raise StatementRefused("sql-empty", "There is no statement.", "Write one SELECT.")
    if tokens[0].token_type not in _QUERY_STARTS:
        raise _not_select(sql, tokens[0].start)
    return tokens


def _not_select(sql: str, place: exp.Expr | int) -> StatementRefused:
    message, remedy = "The statement is not a plain SELECT.", "Write one SELECT: Headrace does the writing."
    return refusal_at(place, sql, "sql-not-select", message, remedy)


@cache
def _parser_class(dialect: str) -> Any:
    base = dialect_of(dialect).parser_class
    if dialect not in ("duckdb", "spark"):
        return base
    # sqlglot gives one node to functions of one name or purpose, which is how their differences get lost.
    overrides: dict[str, object] = {"FUNCTIONS": {}, "EXTRACT_FUNCTIONS": {}}
    for table in ("FUNCTION_PARSERS", "NO_PAREN_FUNCTION_PARSERS"):
        parsers = getattr(base, table)
        overrides[table] = {name: parsers[name] for name in _WITH_OWN_SYNTAX if name in parsers}

    def parse_bracket(parser: Any, this: exp.Expr | None = None) -> exp.Expr | None:
        if this and this.name.upper() == "MAP" and parser._match(TokenType.L_BRACE, advance=False):
            return exp.ToMap(this=base._parse_bracket(parser, this))
        # sqlglot would take list[1] and array(a, b)[1] for the literal [1].
        is_operand = isinstance(this, exp.Anonymous) or (this is not None and this.name.upper() == "LIST")
        is_indexed = is_operand and parser._match(TokenType.L_BRACKET, advance=False)
        return base._parse_bracket(parser, exp.Paren(this=this) if is_indexed else this)

    overrides["_parse_bracket"] = parse_bracket
    return type("AsWritten", (base,), overrides)
