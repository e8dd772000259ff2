"""What a statement in another dialect than DuckDB's names, and where."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp
from sqlglot.tokens import TokenType

from pipelines.spec.dialects.parsing import fold, parse
from pipelines.spec.dialects.refusals import line_of, position_of, refusal_at
from pipelines.spec.guard import FILE_READERS, Reference, Statement, StatementRefused, inspect_statement

# What Spark and Iceberg answer to when no column has the name.
HIDDEN_NAMES = frozenset(
    {
        *("_metadata", "_file", "_pos", "_spec_id", "_partition", "_deleted"),
        *("_row_id", "_last_updated_sequence_number", "user", "current_user", "session_user"),
    }
)


def tables_of(tree: exp.Expr) -> Iterator[exp.Table]:
    """Each mention of a table that is not a common table expression."""
    for table in tree.find_all(exp.Table):
        if (
            not isinstance(table.this, exp.Func)
            and not table.find_ancestor(exp.Hint)
            and not _is_common(table)
        ):
            yield table


def variables_of(tree: exp.Expr) -> Iterator[exp.Anonymous]:
    return (call for call in tree.find_all(exp.Anonymous) if fold(call.name) == "getvariable")


def readers_of(tree: exp.Expr) -> Iterator[exp.Table]:
    for table in tree.find_all(exp.Table):
        if (
            isinstance(table.this, exp.Func)
            and fold(table.this.sql("duckdb", comments=False).partition("(")[0]) in FILE_READERS
        ):
            yield table


def without_readers(sql: str, dialect: str) -> str:
    """A table's name in place of each reader's call, as the Spark engine puts one. Nothing else moves."""
    _, tokens = parse(sql, dialect)
    start, depth = None, 0
    for token, following in zip(tokens, [*tokens[1:], tokens[0]], strict=True):
        if start is None and fold(token.text) in FILE_READERS and following.token_type == TokenType.L_PAREN:
            start = token.start
        elif start is not None:
            depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
            if depth == 0:
                blank = re.sub(".", " ", sql[start : token.end + 1])
                sql, start = f"{sql[:start]}a_file{blank[len('a_file') :]}{sql[token.end + 1 :]}", None
    return sql


def inspect_mentions(tree: exp.Expr, sql: str) -> Statement:
    """The guard judges each mention by itself, so that its rules hold and its places are those of `sql`."""
    probes: list[tuple[exp.Expr, str]] = [(call, call.sql("duckdb")) for call in variables_of(tree)]
    probes += [(table, f"* FROM {table.this.sql('duckdb')}") for table in readers_of(tree)]
    for table in tables_of(tree):
        probes.append(
            (table, "* FROM " + ".".join(part.sql("duckdb", identify=True) for part in table.parts))
        )
    found: tuple[dict[str, Reference], ...] = ({}, {}, {})
    for node, probe in sorted(probes, key=lambda each: position_of(each[0])):
        try:
            statement = inspect_statement(f"SELECT {probe}")
        except StatementRefused as refusal:
            raise refusal_at(node, sql, refusal.rule, refusal.message, refusal.remedy) from None
        position = position_of(node)
        for known, references in zip(
            found, (statement.tables, statement.variables, statement.files), strict=True
        ):
            for reference in references:
                known.setdefault(
                    reference.name, replace(reference, line=line_of(position, sql), position=position)
                )
    return Statement(*(tuple(known.values()) for known in found))


def _is_common(table: exp.Table) -> bool:
    """An expression sees those before it, and itself only where it recurs."""
    if table.db:
        return False
    child: exp.Expr = table
    while parent := child.parent:
        visible = []
        if isinstance(parent, exp.With):
            visible = parent.expressions[: (child.index or 0) + bool(parent.args.get("recursive"))]
        elif parent.args.get("with_") and child.arg_key != "with_":
            visible = parent.args["with_"].expressions
        if any(fold(each.alias) == fold(table.name) for each in visible):
            return True
        child = parent
    return False
