"""From the dialect that an asset is written in to that of the engine which runs it.

Each function raises StatementRefused for what it cannot carry over with its meaning whole.
"""

from collections.abc import Mapping, Sequence

from pipelines.spec.guard import Statement, inspect_statement
from pipelines.spec.plans import Column


def inspect(sql: str, dialect: str) -> Statement:
    """The guard's verdict, with lines and positions in `sql` as it is written."""
    return inspect_statement(to_duckdb(sql, dialect))


def to_duckdb(sql: str, dialect: str, columns: Mapping[str, Sequence[Column]] | None = None) -> str:
    """`columns` are those of each table that it reads."""
    if dialect == "duckdb":
        return sql
    raise NotImplementedError


def to_spark(
    sql: str,
    dialect: str,
    columns: Mapping[str, Sequence[Column]],
    *,
    views: Mapping[str, str],
    variables: Mapping[str, str],
) -> str:
    """Each table becomes its view in `views`, and getvariable('name') the placeholder :name.

    `variables` gives each variable's column type.
    """
    raise NotImplementedError
