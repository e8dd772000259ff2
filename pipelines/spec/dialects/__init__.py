"""From the dialect that an asset is written in to that of the engine which runs it.

Each function raises StatementRefused for what it cannot carry over with its meaning whole. The modules below
this one import sqlglot, so they are imported only once there is something to translate.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pipelines.spec.guard import Reference, Statement, StatementRefused, inspect_statement
from pipelines.spec.plans import Column


def inspect(sql: str, dialect: str) -> Statement:
    """The guard's verdict, with lines and positions in `sql` as it is written."""
    if dialect == "duckdb":
        return inspect_statement(sql)
    from pipelines.spec.dialects import mentions, parsing, spark_guard

    with _bounded():
        tree, tokens = parsing.parse(sql, dialect)
        if dialect == "spark":
            spark_guard.judge(tree, tokens, sql)
        statement = mentions.inspect_mentions(tree, sql)
    if dialect == "spark":
        return statement
    # These run only as their translation, so what DuckDB takes for a table there counts too.
    names = {table.name for table in statement.tables}
    others = (table for table in inspect_statement(to_duckdb(sql, dialect)).tables if table.name not in names)
    return replace(statement, tables=(*statement.tables, *(Reference(table.name, 1) for table in others)))


def to_duckdb(
    sql: str,
    dialect: str,
    columns: Mapping[str, Sequence[Column]] | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    row: Sequence[Column] | None = None,
) -> str:
    """`columns` are those of each table that it reads, and `variables` gives each variable's column type.

    `row` has the columns that a check's expression reads, which is given as a SELECT without FROM.
    Where a type is needed and was not given, nothing is refused, but the result fails if it is run.
    """
    if dialect == "duckdb":
        return sql
    from pipelines.spec.dialects import foreign, from_spark, translation

    with _bounded():
        if dialect != "spark":
            return foreign.write_for_duckdb(sql, dialect, columns or {})
        inspect(sql, dialect)
        written = translation.Translation(from_spark.FromSpark(), columns or {}, variables or {}).write(
            sql, row
        )
        with foreign.placed_in(sql, written):
            inspect_statement(written)
        return written


def to_spark(
    sql: str,
    dialect: str,
    columns: Mapping[str, Sequence[Column]],
    *,
    views: Mapping[str, str],
    variables: Mapping[str, str],
) -> str:
    """Each table becomes its view in `views`, and getvariable('name') the placeholder :name.

    `variables` gives each variable's column type. Where a type is needed and was not given, nothing is
    refused, but the result fails if it is run.
    """
    from pipelines.spec.dialects import foreign, from_duckdb, spark_guard, translation

    inspect(sql, dialect)
    with _bounded():
        if dialect == "spark":
            return spark_guard.write_for_spark(sql, columns, views, variables)
        onward = translation.Translation(from_duckdb.FromDuckDB(), columns, variables, views)
        if dialect == "duckdb":
            return onward.write(sql)
        written = to_duckdb(sql, dialect, columns)
        with foreign.placed_in(sql, written):
            return onward.write(written)


def check_portable(sql: str, dialect: str, engine: str) -> None:
    """Raise what `engine` would refuse whatever columns the tables and the files have."""
    if engine != "spark":
        to_duckdb(sql, dialect)
        return
    from pipelines.spec.dialects import mentions

    with _bounded():
        plain = mentions.without_readers(sql, dialect)
    views = {table.name: "unknown" for table in inspect(plain, dialect).tables}
    to_spark(plain, dialect, {}, views=views, variables={})


@contextmanager
def _bounded() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        message, remedy = "The statement is nested too deeply to translate.", "Split it into several assets."
        raise StatementRefused("sql-not-portable", message, remedy) from None
