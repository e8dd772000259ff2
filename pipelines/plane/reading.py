"""Reading a lake's tables, through the statement guard. Safe to call from any thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb

from pipelines.plane import exposure, sources
from pipelines.plane.engines.contract import Request
from pipelines.plane.engines.duckdb.casts import display_type
from pipelines.plane.engines.duckdb.displaying import displayable
from pipelines.plane.engines.duckdb.errors import explain
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.exposure import Reader
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Lake
from pipelines.spec.names import is_table_name, quarantine_of


@dataclass(frozen=True)
class Result:
    columns: tuple[str, ...]
    types: tuple[str, ...]  # as a table would declare them, or DuckDB's name for one that it could not
    rows: list[tuple[Any, ...]]


class QueryFailed(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


def query(lake: Lake, sql: str, limit: int | None = None) -> Result:
    """Run one SELECT, and return at most `limit` of its rows."""
    return query_as(Reader(lake), sql, limit)


def preview(lake: Lake, table_name: str, limit: int) -> Result:
    return preview_as(Reader(lake), table_name, limit)


def query_as(reader: Reader, sql: str, limit: int | None) -> Result:
    with explained(reader, sql):
        statement = sources.guard(sql)
        for file in statement.files:
            raise QueryFailed(f"Only a pipeline can read {file.name}. A query reads tables.", file.line)
        for variable in statement.variables:
            raise QueryFailed(f"Only a run has a value for {variable.name}. Write the value.", variable.line)
        with exposure.for_statement(reader, statement) as cursor:
            return fetch(cursor, as_subquery(sql), limit)


def preview_as(
    reader: Reader, table_name: str, limit: int, *, commit_id: str = "", of_quarantine: bool = False
) -> Result:
    if not is_table_name(table_name):
        raise QueryFailed(f"There is no table {table_name}.")
    name = quarantine_of(table_name) if of_quarantine else table_name
    order = "ORDER BY _quarantined_at DESC" if of_quarantine else ""
    with explained(reader), exposure.for_table(reader, name, commit_id) as (cursor, exposed):
        return fetch(cursor, f"(FROM ({exposed.select}) {order} LIMIT {limit:d})")


def fetch(cursor: duckdb.DuckDBPyConnection, subquery: str, limit: int | None = None) -> Result:
    # DESCRIBE keeps a repeated name as it is, and its errors say where they are.
    names = tuple(name for name, *_ in cursor.execute(f"DESCRIBE {subquery}").fetchall())
    types = cursor.sql(f"FROM {subquery}").types
    aliases = [f"given_{position}" for position in range(len(names))]
    shown = ", ".join(map(displayable, aliases, types))
    cursor.execute(f"FROM {subquery} AS result({', '.join(aliases)}) SELECT {shown}")
    return Result(
        columns=names,
        types=tuple(map(display_type, types)),
        rows=cursor.fetchall() if limit is None else cursor.fetchmany(limit),
    )


@contextmanager
def explained(reader: Reader, sql: str = "") -> Iterator[None]:
    """Turns whatever reading can raise into QueryFailed. Only the reader's own `sql` has lines."""
    try:
        yield
    except TaskFailed as failure:
        raise QueryFailed(failure.message, failure.sql_line if sql else None) from None
    except duckdb.Error as error:
        if reader.memory_limit_mb and isinstance(error, duckdb.OutOfMemoryException):
            raise QueryFailed(
                f"It needs more than the {reader.memory_limit_mb:,} MB of memory that the console allows. "
                "Read less, or use the command line."
            ) from None
        failed = explain(error, Request(sql, tables={}), first_line=2 if sql else None)
        raise QueryFailed(failed.message, failed.sql_line) from None
    except OSError as error:
        raise QueryFailed(f"The lake cannot be read: {error}") from error
