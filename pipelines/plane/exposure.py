"""The one place where a lake's rows are opened to a reader, and so where restrictions are enforced."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from pipelines.plane import sources
from pipelines.plane.engines.duckdb.database import Database, needs_of
from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats import find_table, history
from pipelines.plane.formats.contract import Scan
from pipelines.plane.orders import Lake
from pipelines.plane.restrictions import UNRESTRICTED, Restriction, Restrictions, table_behind
from pipelines.plane.retrying import until_decided
from pipelines.plane.storage import open_storage
from pipelines.spec.guard import Reference, Statement
from pipelines.spec.plans import Column


@dataclass(frozen=True)
class Reader:
    lake: Lake
    restrictions: Restrictions = UNRESTRICTED
    memory_limit_mb: int = 0  # 0 is DuckDB's own


@dataclass(frozen=True)
class Exposed:
    select: str  # of the rows and columns that the reader may see
    columns: tuple[Column, ...]


@contextmanager
def for_statement(reader: Reader, statement: Statement) -> Iterator[duckdb.DuckDBPyConnection]:
    """A session for someone's own SQL, in which the tables that it names hold only what they may see.

    Permitted rows are copied first. Through a view, DuckDB may evaluate the reader's expressions before the
    policy's, and a failing cast would quote a hidden row; `stats()` would give that row's bounds.
    """
    for reference in statement.tables:
        _refuse_if_closed(reader, reference.name, reference.line)
    scans = until_decided(lambda: sources.scan_tables(reader.lake, statement, {}))
    limits = {name: _restriction(reader, name, scan) for name, scan in scans.items()}
    with _database(reader, scans, limits) as (database, cursor):
        selects = {
            name: _exposed(name, database.select(scan), scan, limits[name]).select
            for name, scan in scans.items()
        }
        for number, name in enumerate(name for name in scans if limits[name].limits_rows):
            with _saying_nothing_of_rows(name):
                cursor.execute(f"CREATE TEMP TABLE permitted_{number} AS {selects[name]}")
            selects[name] = f"FROM temp.permitted_{number}"
        # These replace any that the policies read. The guard lets the statement name no others.
        for name, select in selects.items():
            layer, *schema, table = map(identifier, name.split("."))
            place = f"{layer}.{schema[0] if schema else 'main'}"
            cursor.execute(
                f"ATTACH IF NOT EXISTS ':memory:' AS {layer}; CREATE SCHEMA IF NOT EXISTS {place}; "
                f"CREATE OR REPLACE VIEW {place}.{table} AS {select}"
            )
        yield cursor


@contextmanager
def for_table(
    reader: Reader, name: str, commit_id: str = ""
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Exposed]]:
    """A session for Headrace's own SQL about one table, which needs no copy."""
    _refuse_if_closed(reader, name)
    statement = Statement((Reference(name, 1),), (), ())
    scan = until_decided(lambda: sources.scan_tables(reader.lake, statement, {}))[name]
    limit = _restriction(reader, name, scan)
    if commit_id:
        today = scan.layout.plan
        scan = until_decided(lambda: history.scan_as_of(find_table(reader.lake, name), commit_id))
        # A hidden column may have had another name then.
        gone = {column.name.lower() for column in scan.layout.plan.columns if not today.column(column.name)}
        if limit.hidden_columns:
            limit = Restriction(False, limit.conditions, limit.hidden_columns | gone)
    with _database(reader, {name: scan}, {name: limit}) as (database, cursor):
        select = database.select(scan)
        if commit_id and scan.metadata_url:
            address = literal(open_storage(reader.lake).address(scan.metadata_url))
            select = f"SELECT * FROM iceberg_scan({address}, snapshot_from_id = {int(commit_id)})"
        exposed = _exposed(name, select, scan, limit)
        if limit.limits_rows:
            with _saying_nothing_of_rows(name):
                yield cursor, exposed
        else:
            yield cursor, exposed


def _refuse_if_closed(reader: Reader, name: str, line: int | None = None) -> None:
    if reader.restrictions.of(name).is_closed:
        message = (
            f"The access policy of {name} does not let you read it. Ask an admin to add you to its group."
        )
        raise TaskFailed("sql_refused", message, line)


def _restriction(reader: Reader, name: str, scan: Scan) -> Restriction:
    limit = reader.restrictions.of(name)
    if table_behind(name) == name:
        return limit
    names = [column.name.lower() for column in scan.layout.plan.columns]
    if limit.hidden_columns:
        # A quarantine keeps every column that its table has had, and a hidden one may have been renamed.
        layout = until_decided(lambda: find_table(reader.lake, table_behind(name))).layout
        known = {column.name.lower() for column in (layout.plan.columns if layout else ())}
        known |= {"_run_id", "_quarantined_at"}
        limit = replace(limit, hidden_columns=limit.hidden_columns | (set(names) - known))
    return limit.in_quarantine(names)


def _exposed(name: str, select: str, scan: Scan, limit: Restriction) -> Exposed:
    columns = tuple(column for column in scan.layout.plan.columns if not limit.hides(column.name))
    if not limit.limits_anything:
        return Exposed(select, columns)
    if not columns:
        raise TaskFailed("sql_refused", f"The access policy of {name} hides all of its columns from you.")
    listed = ", ".join(identifier(column.name) for column in columns)
    alias = identifier(table_behind(name).rpartition(".")[2])
    condition = "true" if limit.conditions is None else " OR ".join(map(_bracketed, limit.conditions))
    return Exposed(f"SELECT {listed} FROM ({select}) AS {alias} WHERE {condition or 'false'}", columns)


def _bracketed(condition: str) -> str:
    return f"({condition}\n)"  # the line break ends a trailing comment


@contextmanager
def _database(
    reader: Reader, scans: Mapping[str, Scan], limits: Mapping[str, Restriction]
) -> Iterator[tuple[Database, duckdb.DuckDBPyConnection]]:
    """The tables that the row policies look things up in are there, and whole."""
    looked_up: dict[str, Scan] = {}
    for name, limit in limits.items():
        with _saying_nothing_of_rows(name):
            for condition in limit.conditions or ():
                looked_up |= _tables_of(reader.lake, condition)
    reads_metadata, ducklake = needs_of([*scans.values(), *looked_up.values()])
    # An instance of its own keeps one caller's views from another's, and gives its memory back afterwards.
    with (
        tempfile.TemporaryDirectory(prefix="headrace-query-") as scratch,
        closing(
            Database(
                open_storage(reader.lake),
                Path(scratch),
                reads_metadata=reads_metadata,
                ducklake=ducklake,
                memory_limit_mb=reader.memory_limit_mb,
            )
        ) as database,
        database.cursor(looked_up) as cursor,
    ):
        yield database, cursor


def _tables_of(lake: Lake, condition: str) -> dict[str, Scan]:
    statement = sources.guard(f"SELECT {_bracketed(condition)}")
    return until_decided(lambda: sources.scan_tables(lake, statement, {}))


@contextmanager
def _saying_nothing_of_rows(name: str) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, TaskFailed):
        raise TaskFailed(
            "sql_error",
            f"The row policy of {name} could not be applied, and the error may quote a hidden row. "
            "Its owner can try the policy's `where` with `headrace query`.",
        ) from None
