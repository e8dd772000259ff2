"""One statement, open on a DuckDB cursor."""

import itertools
import json
import uuid
from functools import partial
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.contract import Aliased, Request, Usage
from pipelines.plane.engines.duckdb import spelling
from pipelines.plane.engines.duckdb.casts import Caster, UnnameableField, natural_type
from pipelines.plane.engines.duckdb.database import Database
from pipelines.plane.engines.duckdb.errors import raise_in_sql
from pipelines.plane.engines.duckdb.readers import prepare_readers
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.engines.duckdb.staging import FileWriter
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Layout, Scan, StagedFile
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import Storage
from pipelines.spec.column_types import parse_type
from pipelines.spec.conditions import as_statement
from pipelines.spec.dialects import to_duckdb
from pipelines.spec.guard import StatementRefused
from pipelines.spec.plans import Column

_FILE_COLUMN = f"file_{uuid.uuid4().hex}"  # stands beside the user's own names


class DuckDBQuery:
    def __init__(
        self,
        database: Database,
        cursor: duckdb.DuckDBPyConnection,
        storage: Storage,
        request: Request,
        stop: StopSignal,
        usage: Usage,
    ) -> None:
        self._database = database
        self._cursor = cursor
        self._storage = storage
        self._request = request
        self._stop = stop
        self._usage = usage
        self._sql = self._translated(request.sql)
        self._subquery = as_subquery(self._sql)
        self._kept = (f"kept_{number}" for number in itertools.count())
        self.names: tuple[str, ...] = ()
        self.first_line: int | None = None  # of the user's SQL, in the statement last executed

    def bind(self) -> None:
        for variable in self._request.variables:
            name, kind = self.identifier(variable.name), self.type_name(variable.column_type)
            self._cursor.execute(f"SET VARIABLE {name} = CAST(? AS {kind})", [variable.value])
        execute = partial(self.fetch, measured=False)
        readers = prepare_readers(self._sql, self._request.columns, execute)
        self._database.disable_optimizers(readers.unsafe_optimizers)
        self._subquery = as_subquery(self._sql, readers.edits)
        self.respelled = readers.respelled
        # DESCRIBE keeps a repeated name as it is, and its errors say where they are.
        described = execute(f"DESCRIBE {self._subquery}")
        self.names = tuple(name for name, *_ in described)
        self.types = [self._read_type(name, kind) for name, kind, *_ in described]
        self._cursor.execute("SET enable_profiling = 'no_output'")

    def columns(self) -> tuple[Column, ...]:
        return tuple(map(_table_column, self.names, self.types))

    def result(self, columns: Aliased, *, rounds_decimals: bool) -> str:
        caster = Caster(rounds_decimals, shows_values=not self._request.secrets, respelled=self.respelled)
        positions = {name.lower(): position for position, name in enumerate(self.names)}
        values = []
        for alias, column in columns.items():
            value = "NULL"
            if (position := positions.get(column.name.lower())) is not None:
                value = caster.cast(
                    f"given_{position}", self.types[position], parse_type(column.type), column.name
                )
            # A collation from the user's SQL would make two different keys, or partitions, into one.
            collation = " COLLATE C" if column.type == "string" else ""
            values.append(f"CAST({value} AS {self.type_name(column.type)}){collation} AS {alias}")
        given = ", ".join(f"given_{position}" for position in range(len(self.names)))
        return f"SELECT {', '.join(values)} FROM {self._subquery} AS result({given})"

    def stored(self, scan: Scan, columns: Aliased, *, with_file: bool = False) -> str:
        values = [
            f"stored.{self.identifier(column.name)}::{self.type_name(column.type)} AS {alias}"
            for alias, column in columns.items()
        ]
        if with_file:
            root = self._storage.root_url
            scheme = root.removesuffix(self._storage.address(root))
            values.append(f"{self.literal(scheme)} || {self.identifier(_FILE_COLUMN)} AS file_url")
        select = self._database.select(scan, file_column=_FILE_COLUMN if with_file else "")
        return f"SELECT {', '.join(values)} FROM ({select}) AS stored"

    def keep(self, select: str) -> str:
        name = next(self._kept)
        self.fetch(f"CREATE TEMP TABLE {name} AS {select}")
        return f"temp.{name}"

    def fetch(self, select: str, *, measured: bool = True) -> list[tuple[Any, ...]]:
        self._stop.check()
        before, found, _ = select.partition(self._subquery)
        # A translation's lines are not the user's.
        self.first_line = before.count("\n") + 2 if found and self._request.dialect == "duckdb" else None
        rows = self._cursor.execute(select).fetchall()
        if measured:
            profile = json.loads(self._cursor.get_profiling_information())
            usage = self._usage
            usage.peak_memory_bytes = max(
                usage.peak_memory_bytes, profile.get("system_peak_buffer_memory", 0)
            )
            usage.spill_bytes = max(usage.spill_bytes, profile.get("system_peak_temp_dir_size", 0))
        return rows

    def write(self, select: str, layout: Layout) -> tuple[StagedFile, ...]:
        return FileWriter(self.fetch, self._storage, layout).write(select)

    def condition(self, expression: str, columns: tuple[Column, ...]) -> str:
        if self._request.dialect == "duckdb":
            return expression
        # Not as a subquery, in which a window would see one row at a time.
        select = self._translated(f"{as_statement(expression)} AS verdict", row=columns)
        return select.removeprefix("SELECT ").rpartition(" AS ")[0]

    def identifier(self, name: str) -> str:
        return spelling.identifier(name)

    def literal(self, text: str) -> str:
        return spelling.literal(text)

    def type_name(self, column_type: str) -> str:
        return spelling.type_name(parse_type(column_type))

    def comparable(self, value: str, column_type: str) -> str:
        return spelling.comparable(value, parse_type(column_type))

    def failure(self, error_class: str, message_sql: str) -> str:
        return raise_in_sql(error_class, message_sql)

    def _translated(self, sql: str, row: tuple[Column, ...] | None = None) -> str:
        columns = {name: scan.layout.plan.columns for name, scan in self._request.tables.items()}
        variables = {variable.name.lower(): variable.column_type for variable in self._request.variables}
        try:
            return to_duckdb(sql, self._request.dialect, columns, variables=variables, row=row)
        except StatementRefused as refusal:
            raise TaskFailed("sql_refused", str(refusal), refusal.line) from None

    def _read_type(self, column: str, spelled: str) -> DuckDBPyType:
        try:
            return self._cursor.sqltype(spelled)
        except (duckdb.ParserException, duckdb.InvalidInputException):
            # A row with unnamed fields, such as (1, 2), has a type that DuckDB prints but cannot read.
            raise _unstorable(column, spelled) from None


def _table_column(name: str, source: DuckDBPyType) -> Column:
    try:
        return Column(name=name, type=str(natural_type(source)))
    except UnnameableField as field:
        raise TaskFailed(
            "bad_value",
            f"The column {name} has the field '{field}', and a table's fields are named with "
            "letters, digits and _. Rename it in the SQL, or keep the column as text with to_json().",
        ) from None
    except ValueError:
        raise _unstorable(name, str(source)) from None


def _unstorable(column: str, kind: str) -> TaskFailed:
    return TaskFailed(
        "bad_value", f"The column {column} is {kind}, which no table can hold. Cast it in the SQL."
    )
