"""Running a task's statement on a warm DuckDB."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.contract import Request, Target, Usage
from pipelines.plane.engines.duckdb.database import Database
from pipelines.plane.engines.duckdb.errors import explain, raise_in_sql
from pipelines.plane.engines.duckdb.matching import ResultColumns, unstorable
from pipelines.plane.engines.duckdb.readers import prepare_readers
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.engines.duckdb.staging import FileWriter, column_aliases
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Scan, Slice, StagedFile
from pipelines.plane.orders import VariableType
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import Storage
from pipelines.spec.column_types import parse_type
from pipelines.spec.plans import Column

WARM_DATABASES = 8

_VARIABLE_TYPES: dict[VariableType, str] = {
    "string": "VARCHAR",
    "enum": "VARCHAR",
    "integer": "BIGINT",
    "decimal": "DECIMAL(38,9)",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMPTZ",
    "local_timestamp": "TIMESTAMP",
}


class DuckDBEngine:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        # Locked settings belong to an instance, so each lake has its own. The last used comes last.
        self._databases: dict[tuple[str, bool], Database] = {}

    @contextmanager
    def open(
        self, storage: Storage, request: Request, stop: StopSignal, usage: Usage
    ) -> Iterator["DuckDBQuery"]:
        scans = (*request.tables.values(), request.existing)
        key = (storage.root_url, any(scan and scan.metadata_url for scan in scans))
        query = None
        try:
            database = self._database(storage, key)
            with database.cursor(request.tables) as cursor, stop.interrupting(cursor.interrupt):
                query = DuckDBQuery(database, cursor, storage, request, stop, usage)
                query.bind()
                yield query
        except duckdb.Error as error:
            if isinstance(error, duckdb.FatalException | duckdb.InternalException):
                # The instance refuses all further work.
                self._databases.pop(key, None)
            stop.check()
            first_line = query.first_line if query else None
            raise explain(error, request, first_line) from None

    def expect(self, storage: Storage, name: str, scan: Scan) -> None:
        if not scan.metadata_url:
            self._database(storage, (storage.root_url, False)).cursor({name: scan}).close()

    def _database(self, storage: Storage, key: tuple[str, bool]) -> Database:
        database = self._databases.pop(key, None) or Database(storage, self._scratch, reads_metadata=key[1])
        self._databases[key] = database
        if len(self._databases) > WARM_DATABASES:
            self._databases.pop(next(iter(self._databases))).close()
        return database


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
        self._subquery = as_subquery(request.sql)
        # Any value in the result may be a parameter's, or be made from one.
        self._shows_values = not request.secrets
        self.first_line: int | None = None  # of the user's SQL, in the statement last executed

    def bind(self) -> None:
        for variable in self._request.variables:
            self._cursor.execute(
                f"SET VARIABLE {identifier(variable.name)} = CAST(? AS {_VARIABLE_TYPES[variable.type]})",
                [variable.value],
            )
        readers = prepare_readers(
            self._request.sql, self._request.columns, partial(self._execute, measured=False)
        )
        self._subquery = as_subquery(self._request.sql, readers.edits)
        self._respelled = readers.respelled
        # DESCRIBE keeps a repeated name as it is, and its errors say where they are.
        described = self._execute(f"DESCRIBE {self._subquery}", measured=False)
        self._result = ResultColumns(
            [name for name, *_ in described], [self._read_type(name, kind) for name, kind, *_ in described]
        )
        self._cursor.execute("SET enable_profiling = 'no_output'")

    def columns(self) -> tuple[Column, ...]:
        return self._result.as_table_columns()

    def stage(self, target: Target) -> tuple[int, tuple[StagedFile, ...]]:
        aliases = column_aliases(target.layout)
        values = self._result.fitted_to(target, self._respelled, shows_values=self._shows_values)
        columns = ", ".join(
            f"{value} AS {alias}" for value, alias in zip(values, aliases.values(), strict=True)
        )
        rows = f"SELECT {columns} FROM {self._subquery} AS result({self._result.aliases})"
        writer = FileWriter(self._execute, self._storage, target.layout)
        existing = self._existing_rows(target, aliases)
        if target.partition:
            return self._replace_partition(rows, existing, target.partition, aliases, writer)
        if not target.merge_key:
            files = writer.write(rows)
            kept = writer.write(f"FROM {existing}") if existing else ()
            return sum(file.rows for file in files), (*kept, *files)

        [(count,)] = self._execute(f"CREATE TEMP TABLE incoming AS {rows}")
        if not count and not target.retyped:
            return 0, ()
        keys = [aliases[name.lower()] for name in target.merge_key]
        self._refuse_duplicates(keys, target.merge_key)
        merged = "FROM temp.incoming"
        if existing:
            same_key = " AND ".join(f"existing.{key} IS NOT DISTINCT FROM incoming.{key}" for key in keys)
            merged = f"FROM {existing} ANTI JOIN temp.incoming ON {same_key} UNION ALL {merged}"
        return count, writer.write(merged)

    def _existing_rows(self, target: Target, aliases: dict[str, str]) -> str:
        """The table's rows that this write replaces or carries over, for a FROM clause. Empty if none."""
        scan = target.retyped or self._request.existing
        if not scan or not scan.file_urls:
            return ""
        columns = ", ".join(
            f"{identifier(column.name)}::{type_name(parse_type(column.type))}"
            for column in target.layout.plan.columns
        )
        select = f"SELECT {columns} FROM ({self._database.select(scan)})"
        return f"({select}) AS existing({', '.join(aliases.values())})"

    def _replace_partition(
        self, rows: str, existing: str, partition: Slice, aliases: dict[str, str], writer: FileWriter
    ) -> tuple[int, tuple[StagedFile, ...]]:
        name = partition.column.name
        column = aliases[name.lower()]
        if partition.start:
            inside = f"({column} >= {literal(partition.start)} AND {column} < {literal(partition.end)})"
        else:
            inside = f"({column}::VARCHAR = {literal(partition.key)})"
        value = (
            f"' is ' || coalesce(left({column}::VARCHAR, 60), 'NULL') || ','"
            if self._shows_values
            else "' is'"
        )
        rest = f" outside partition {partition.key}. Filter the SQL by the rl_partition_ variables."
        refusal = raise_in_sql(
            "outside_partition", f"{literal(f'In one row {name}')} || {value} || {literal(rest)}"
        )
        checked = f"CASE WHEN {inside} THEN {column} ELSE {refusal} END AS {column}"
        files = writer.write(f"SELECT * REPLACE ({checked}) FROM ({rows})")
        kept: tuple[StagedFile, ...] = ()
        if existing:
            # Other partitions' rows from the files being replaced, kept apart for next time.
            kept = writer.write(f"FROM {existing} WHERE {inside} IS NOT TRUE")
        return sum(file.rows for file in files), (*kept, *files)

    def _read_type(self, column: str, spelling: str) -> DuckDBPyType:
        try:
            return self._cursor.sqltype(spelling)
        except (duckdb.ParserException, duckdb.InvalidInputException):
            # A row with unnamed fields, such as (1, 2), has a type that DuckDB prints but cannot read.
            raise unstorable(column, spelling) from None

    def _refuse_duplicates(self, keys: list[str], names: tuple[str, ...]) -> None:
        texts = ", ".join(f"coalesce(left({key}::VARCHAR, 60), 'NULL')" for key in keys)
        repeated = self._execute(
            f"SELECT count(*) OVER (), concat_ws(', ', {texts}) FROM temp.incoming "
            f"GROUP BY {', '.join(keys)} HAVING count(*) > 1 LIMIT 1"
        )
        for count, example in repeated:
            such_as = f", such as ({example})" if self._shows_values else ""
            raise TaskFailed(
                "duplicate_key",
                f"The result has more than one row for {count:,} value{'' if count == 1 else 's'} of the key "
                f"({', '.join(names)}){such_as}. Keep one row for each, as QUALIFY row_number() does.",
            )

    def _execute(self, statement: str, *, measured: bool = True) -> list[tuple[Any, ...]]:
        self._stop.check()
        before, found, _ = statement.partition(self._subquery)
        self.first_line = before.count("\n") + 2 if found else None
        rows = self._cursor.execute(statement).fetchall()
        if measured:
            profile = json.loads(self._cursor.get_profiling_information())
            usage = self._usage
            usage.peak_memory_bytes = max(
                usage.peak_memory_bytes, profile.get("system_peak_buffer_memory", 0)
            )
            usage.spill_bytes = max(usage.spill_bytes, profile.get("system_peak_temp_dir_size", 0))
        return rows
