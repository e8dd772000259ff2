"""Reading a lake's tables, through the statement guard. Safe to call from any thread."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from pipelines.plane import sources
from pipelines.plane.engines.contract import Request
from pipelines.plane.engines.duckdb.casts import display_type
from pipelines.plane.engines.duckdb.database import Database, needs_of
from pipelines.plane.engines.duckdb.displaying import displayable
from pipelines.plane.engines.duckdb.errors import explain
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Lake
from pipelines.plane.retrying import until_decided
from pipelines.plane.storage import open_storage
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
    try:
        return _query(lake, sql, limit)
    except TaskFailed as failure:
        raise QueryFailed(failure.message, failure.sql_line) from None
    except duckdb.Error as error:
        explained = explain(error, Request(sql, tables={}), first_line=2)
        raise QueryFailed(explained.message, explained.sql_line) from None
    except OSError as error:
        raise QueryFailed(f"The lake cannot be read: {error}") from error


def preview(lake: Lake, table_name: str, limit: int) -> Result:
    return query(lake, f"FROM {_quoted(table_name)} LIMIT {limit:d}")


def preview_quarantine(lake: Lake, table_name: str, limit: int) -> Result:
    """The newest rows first."""
    quarantine = _quoted(table_name, quarantine_of)
    return query(lake, f"FROM {quarantine} ORDER BY _quarantined_at DESC LIMIT {limit:d}")


def _quoted(table_name: str, related: Callable[[str], str] = str) -> str:
    if not is_table_name(table_name):
        raise QueryFailed(f"There is no table {table_name}.")
    return ".".join(map(identifier, related(table_name).split(".")))


def _query(lake: Lake, sql: str, limit: int | None) -> Result:
    statement = sources.guard(sql)
    for file in statement.files:
        raise QueryFailed(f"Only a pipeline can read {file.name}. A query reads tables.", file.line)
    for variable in statement.variables:
        raise QueryFailed(f"Only a run has a value for {variable.name}. Write the value.", variable.line)
    tables = until_decided(lambda: sources.scan_tables(lake, statement, {}))
    reads_metadata, ducklake = needs_of(tables.values())
    # An instance of its own keeps one caller's views from another's, and gives its memory back afterwards.
    with (
        tempfile.TemporaryDirectory(prefix="headrace-query-") as scratch,
        closing(
            Database(open_storage(lake), Path(scratch), reads_metadata=reads_metadata, ducklake=ducklake)
        ) as database,
        database.cursor(tables) as cursor,
    ):
        subquery = as_subquery(sql)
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
