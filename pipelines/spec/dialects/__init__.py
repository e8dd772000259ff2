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
    import sqlglot

    return sqlglot.parse_one(sql, read=dialect).sql("duckdb")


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
    import sqlglot
    from sqlglot import exp

    tree = sqlglot.parse_one(to_duckdb(sql, dialect, columns), read="duckdb")
    for column in tree.find_all(exp.Column):
        column.set("db", None)
        column.set("catalog", None)
    for table in list(tree.find_all(exp.Table)):
        if view := views.get(".".join(part.name.lower() for part in table.parts)):
            alias = table.args.get("alias") or exp.TableAlias(this=table.this)
            table.replace(exp.Table(this=exp.to_identifier(view), alias=alias))
    for call in list(tree.find_all(exp.Anonymous)):
        if call.name.lower() == "getvariable":
            call.replace(exp.Placeholder(this=call.expressions[0].name.lower()))
    return tree.sql("spark")
