"""Snowflake, BigQuery and PostgreSQL become DuckDB's SQL through sqlglot, and go on to Spark from there."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import SequenceMatcher

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError, UnsupportedError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify

from pipelines.spec.column_types import parse_type
from pipelines.spec.dialects import corrections, postgres, variants
from pipelines.spec.dialects.mentions import tables_of
from pipelines.spec.dialects.parsing import dialect_of, fold, levels_of, parse
from pipelines.spec.dialects.refusals import NotPortable, refusal_at
from pipelines.spec.dialects.values import declared_type
from pipelines.spec.guard import FILE_READERS, StatementRefused, inspect_statement
from pipelines.spec.plans import Column

_WORD = re.compile(r"\w+|\S")


def write_for_duckdb(sql: str, dialect: str, columns: Mapping[str, Sequence[Column]]) -> str:
    tree, _ = parse(sql, dialect)
    try:
        for call in tree.find_all(exp.Anonymous):
            # sqlglot would pass it on, to whatever DuckDB has of that name.
            if fold(call.name) not in ("getvariable", *FILE_READERS):
                raise NotPortable(f"The function {fold(call.name)}", _remedy(dialect), call)
        _annotate(tree, dialect, columns)
        _correct(tree, dialect)
        written = _generate(tree, dialect)
    except NotPortable as error:
        raise error.refusal(sql, "duckdb") from None
    with placed_in(sql, written):
        inspect_statement(written)
    return written


@contextmanager
def placed_in(sql: str, translated: str) -> Iterator[None]:
    """Move a refusal of the translation to the nearest word that it shares with the statement as written."""
    try:
        yield
    except StatementRefused as refusal:
        written, generated = (list(_WORD.finditer(text)) for text in (sql, translated))
        index = sum(word.start() < refusal.position for word in generated)
        one, other = ([fold(word[0]) for word in words] for words in (generated, written))
        matcher = SequenceMatcher(None, one, other)
        blocks = matcher.get_matching_blocks()
        block = next((each for each in blocks if each.a + each.size > index), blocks[-1])
        position = written[min(block.b + max(index - block.a, 0), len(written) - 1)].start()
        raise refusal_at(position, sql, refusal.rule, refusal.message, refusal.remedy) from None


def _remedy(dialect: str) -> str:
    return f"Write it another way in {dialect}, or write this asset with dialect: duckdb."


def _correct(tree: exp.Expr, dialect: str) -> None:
    divides = tree.find(exp.Div) is not None
    has_variants = dialect == "snowflake" and variants.has_variants(tree)
    # Inner parts first, since a rewrite copies its operands.
    for node in reversed(list(tree.walk())):
        rewritten = postgres.rewrite(node, divides) if dialect == "postgres" else None
        if has_variants:
            rewritten = variants.rewrite(node)
        if rewritten := rewritten or corrections.rewrite(node, dialect):
            rewritten.type = node.type
            node.replace(rewritten)


def _generate(tree: exp.Expr, dialect: str) -> str:
    def write(node: exp.Expr) -> str:
        return node.sql(dialect_of("duckdb"), unsupported_level=ErrorLevel.IMMEDIATE, comments=False)

    try:
        return write(tree)
    except UnsupportedError as error:
        # The error has no place, so look for the innermost part that has it too.
        culprit = tree
        for node in tree.find_all(exp.Func, exp.Query):
            try:
                write(node)
            except UnsupportedError as own:
                culprit = node if str(own) == str(error) else culprit
        raise NotPortable(f"This construct ({str(error).rstrip('.')})", _remedy(dialect), culprit) from None


def _annotate(tree: exp.Expr, dialect: str, columns: Mapping[str, Sequence[Column]]) -> None:
    """Types come from a copy, because qualifying a statement also renames its columns."""
    nodes = list(tree.walk())
    for number, node in enumerate(nodes):
        node.meta["number"] = number
    copy = tree.copy()
    schema: dict[str, object] = {}
    for table in list(tables_of(copy)):
        if declared := columns.get(".".join(levels_of(table))):
            # sqlglot wants every table to have as many levels.
            name = f"table_{len(schema)}"
            schema[name] = {column.name: _data_type(column) for column in declared}
            alias = table.args.get("alias") or exp.TableAlias(this=table.this.copy())
            table.args.update(db=None, catalog=None)
            table.set("this", exp.to_identifier(name))
            table.set("alias", alias)
    for column in copy.find_all(exp.Column):
        column.args.update(db=None, catalog=None)
    try:
        qualify(copy, dialect=dialect, schema=schema, validate_qualify_columns=False)
        annotate_types(copy, dialect=dialect, schema=schema)
    except SqlglotError:
        return  # DuckDB will say what is wrong with it
    for node in copy.walk():
        # For fear of the session's zone sqlglot refuses parts of a timestamptz. Here that zone is UTC.
        is_zoned_part = isinstance(node.parent, exp.Extract) and not node.is_type("date", "time")
        if "number" in node.meta and not isinstance(node, exp.DataType) and not is_zoned_part:
            nodes[node.meta["number"]].type = node.type


def _data_type(column: Column) -> exp.DataType:
    return exp.DataType.build(declared_type(parse_type(column.type)), dialect="duckdb")
