"""A SQLite file. Its columns have no types, so their values decide."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from pipelines.plane.connections import Connection
from pipelines.plane.failures import TaskFailed
from pipelines.plane.transfers.databases.contract import (
    ANY_TYPE,
    Bound,
    Database,
    Fetch,
    Row,
    SourceColumn,
    SourceTable,
    Sql,
    decimal_type,
    with_placeholders,
)
from pipelines.spec.column_types import DecimalType, parse_type
from pipelines.spec.plans import Column

_DIGITS_IN_A_DOUBLE = 15
_DECIMAL = re.compile(r"(?:decimal|numeric)\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)")
_MEANT_BY = {
    "int": ("integer",),
    "char|clob|text|json|uuid": ("string",),
    "blob": ("binary",),
    "real|floa|doub": ("double",),
    "bool": ("boolean",),
    "datetime|timestamp": ("timestamp", "timestamptz"),
    "date": ("date", "timestamp", "timestamptz"),
    "decimal|numeric|money": ("decimal(38,9)",),
}
_WRITTEN_AS = {"string": "text", "double": "real", "binary": "blob"}


class SQLite(Database):
    errors = sqlite3.Error

    def __init__(self, connection: Connection, to_write: bool) -> None:
        file = Path(connection.dsn)
        if not (file.parent.is_dir() if to_write else file.is_file()):
            missing = f"folder {file.parent}" if to_write else f"file {file}"
            message = f"The connection {connection.name} cannot be opened: the worker has no {missing}."
            raise TaskFailed("connection_failed", f"{message} Put it there, or correct the url.")
        address = f"{file.as_uri()}?mode={'rwc' if to_write else 'ro'}"
        self._connection = sqlite3.connect(address, uri=True, timeout=60, isolation_level=None)

    @contextmanager
    def streaming(self, sql: Sql) -> Iterator[Fetch]:
        yield self._run(sql).fetchmany

    def execute(self, *sql: str | Bound) -> None:
        self._run(sql)

    def interrupt(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()

    def begin_reading(self) -> None:
        self.execute("BEGIN")

    def describe(self, source: Sql) -> list[SourceColumn]:
        described = self._run(["SELECT * FROM ", *source, " LIMIT 0"]).description
        return [SourceColumn(name, ANY_TYPE) for name, *_ in described]

    def value_of(self, column: SourceColumn) -> str:
        return self.quoted(column.name)

    def tables(self) -> list[SourceTable]:
        tables = []
        for (name,) in self.rows(
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' "
            "ORDER BY name"
        ):
            key = self.rows("SELECT name FROM pragma_table_info(", Bound(name), ") WHERE pk ORDER BY pk")
            tables.append(SourceTable((name,), tuple(column for (column,) in key)))
        return tables

    def likely_types(self, table: SourceTable) -> dict[str, tuple[str, ...]]:
        declared = self.rows(
            "SELECT name, lower(type) FROM pragma_table_xinfo(", Bound(table.levels[-1]), ")"
        )
        return {name: _meant_by(words) for name, words in declared}

    @contextmanager
    def replacing(self, levels: Sequence[str], columns: Sequence[Column]) -> Iterator[str]:
        table = self.quoted(*levels)
        self.execute("PRAGMA foreign_keys = OFF")  # so that deleting changes no other table
        self.execute("BEGIN IMMEDIATE")
        self.execute(f"CREATE TABLE IF NOT EXISTS {table} ({self._definition(columns)})")
        yield table
        self.execute("COMMIT")

    def insert(self, table: str, columns: Sequence[Column], batches: Iterable[Sequence[Row]]) -> None:
        statement = f"INSERT INTO {table} ({self._listed(columns)}) VALUES ({', '.join('?' * len(columns))})"
        for rows in batches:
            self._connection.executemany(statement, rows)

    def _type_for(self, column_type: str) -> str:
        kind = parse_type(column_type)
        if "<" in column_type or (isinstance(kind, DecimalType) and kind.precision > _DIGITS_IN_A_DOUBLE):
            return "text"
        return _WRITTEN_AS.get(column_type, column_type)

    def _run(self, sql: Sql) -> sqlite3.Cursor:
        text, bound = with_placeholders(sql, lambda number, bound: "?")
        return self._connection.execute(text, [_storable(each.value) for each in bound])


def _meant_by(words: str) -> tuple[str, ...]:
    if decimal := _DECIMAL.fullmatch(words):
        return (decimal_type(int(decimal[1]), int(decimal[2] or 0)),)
    return next((kinds for pattern, kinds in _MEANT_BY.items() if re.search(pattern, words)), ())


def _storable(value: Any) -> Any:
    """As SQLite's own functions spell it."""
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, date):
        return str(value)
    return float(value) if isinstance(value, Decimal) else value
