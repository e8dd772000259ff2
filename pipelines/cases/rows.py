"""A case's rows, given their types: a file's as a load would, and inline ones as a task's result is."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from pipelines.cases.inference import infer_type, type_spelled_by
from pipelines.plane import reading
from pipelines.plane.engines.duckdb import extensions
from pipelines.plane.engines.duckdb.casts import Caster, natural_type
from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.failures import TaskFailed
from pipelines.plane.records.contract import Conversion, Converted, LocalFile
from pipelines.plane.records.readers.headers import key_of
from pipelines.plane.stopping import StopSignal
from pipelines.spec.case_plans import RowsPlan, is_null
from pipelines.spec.column_types import DecimalType, Primitive, parse_type
from pipelines.spec.documents import Block, Items, Text, Value
from pipelines.spec.findings import Place
from pipelines.spec.load_plans import LoadPlan
from pipelines.spec.plans import Column, TablePlan
from pipelines.spec.suggestions import did_you_mean

_TYPED_FILES = (".json", ".jsonl", ".parquet")
_CASTER = Caster(rounds_decimals=False, shows_values=False, respelled={}, is_in_json=True)


class BadCase(Exception):
    """The case itself is at fault, so it says nothing about its pipeline."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(f"{place.file}:{place.line}: {message}")


@dataclass(frozen=True)
class Rows:
    """Good until the reader is next used."""

    columns: tuple[Column, ...]  # only those that the case lists
    connection: duckdb.DuckDBPyConnection

    def fetch(self) -> list[tuple[Any, ...]]:
        return reading.fetch(self.connection, "(FROM typed)").rows if self.columns else []

    def as_parquet(self, scratch: Path) -> bytes:
        file = scratch / "given.parquet"
        self.connection.execute(f"COPY typed TO {literal(str(file))}")
        return file.read_bytes()


class RowReader:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._connection = extensions.connect(str(scratch / "rows-spill"))
        self._connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")

    def read(self, plan: RowsPlan, table: Sequence[Column] | None) -> Rows:
        """`table` is None when the rows are to decide their columns."""
        read = self._read_inline if plan.content is None else self._read_file
        return Rows(read(plan, table), self._connection)

    def _read_inline(self, plan: RowsPlan, table: Sequence[Column] | None) -> tuple[Column, ...]:
        names = dict.fromkeys(name for row in plan.inline for name in row)
        found = {name: infer_type([row.get(name) for row in plan.inline]) for name in names}
        columns = _columns(found, plan, table)
        if not columns:
            return ()
        names |= dict.fromkeys(column.name for column in columns[len(names) :])
        for row in plan.inline:
            for name, column in zip(names, columns, strict=True):
                is_scalar = isinstance(parse_type(column.type), Primitive | DecimalType)
                if is_scalar and isinstance(row.get(name), Block | Items):
                    raise _misfit(row, name, column, "Quote it if it is text.")
        try:
            self._type(columns, [[row.get(name) for row in plan.inline] for name in names])
        except duckdb.Error as error:
            self._blame_a_cell(plan, dict(zip(names, columns, strict=True)))
            raise BadCase(plan.place, str(error)) from None
        return columns

    def _type(self, columns: Sequence[Column], values: Sequence[Sequence[Value]]) -> None:
        cells, typed = [], []
        for number, column in enumerate(columns):
            kind = parse_type(column.type)
            cells.append(f"unnest(CAST(?::JSON AS JSON[])) AS cell_{number}")
            value = _CASTER.cast(f"cell_{number}", DuckDBPyType("JSON"), kind, column.name)
            typed.append(f"CAST({value} AS {type_name(kind)}) AS {identifier(column.name)}")
        self._connection.execute(
            f"CREATE OR REPLACE TABLE typed AS SELECT {', '.join(typed)} FROM (SELECT {', '.join(cells)})",
            [json.dumps([_plain(value) for value in each]) for each in values],
        )

    def _blame_a_cell(self, plan: RowsPlan, columns: Mapping[str, Column]) -> None:
        for name, column in columns.items():
            if not self._fits(column, plan.inline, name):
                row = next(row for row in plan.inline if not self._fits(column, [row], name))
                is_time = column.type.startswith("timestamp")
                remedy = "Write it as 2026-03-08T05:30:00Z." if is_time else "Nothing is rounded or cut."
                raise _misfit(row, name, column, f"{remedy} For NULL, write null.")

    def _fits(self, column: Column, rows: Sequence[Block], name: str) -> bool:
        try:
            self._type([column], [[row.get(name) for row in rows]])
        except duckdb.Error:
            return False
        return True

    def _read_file(self, plan: RowsPlan, table: Sequence[Column] | None) -> tuple[Column, ...]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            # Once to learn which columns it has, and once to give those their types.
            untyped = self._convert(plan, None, Path(folder, "untyped"))
            if not untyped.sql:
                remedy = "Give it a header, or write rows: []."
                raise BadCase(plan.place, f"{plan.file or 'The csv'} names no column. {remedy}")
            relation = self._connection.sql(untyped.sql)
            found = dict(zip(relation.columns, map(str, map(natural_type, relation.types)), strict=True))
            if table is None and not plan.file.lower().endswith(_TYPED_FILES):
                for name, values in zip(found, zip(*relation.fetchall(), strict=True), strict=False):
                    found[name] = type_spelled_by([value for value in values if value is not None])
            columns = _columns(found, plan, table)
            typed = self._convert(plan, TablePlan(name=plan.table, columns=columns), Path(folder, "typed"))
            listed = ", ".join(identifier(column.name) for column in columns)
            self._connection.execute(f"CREATE OR REPLACE TABLE typed AS SELECT {listed} FROM ({typed.sql})")
        return columns

    def _convert(self, plan: RowsPlan, table: TablePlan | None, folder: Path) -> Converted:
        from pipelines.plane.records.converting import convert  # most cases have only inline rows

        folder.mkdir()
        file = LocalFile(PurePosixPath(plan.file or "rows.csv").name, folder / "file")
        file.path.write_bytes(plan.content or b"")
        try:
            converted = convert([file], Conversion(LoadPlan(volume=""), table, folder), StopSignal())
        except TaskFailed as failure:
            raise BadCase(plan.place, failure.message) from None
        if converted.rejects and converted.counts[0].rejected:
            first = "SELECT line, column_name, reason FROM read_parquet(?) ORDER BY line LIMIT 1"
            [(line, column, reason)] = self._connection.execute(first, [str(converted.rejects)]).fetchall()
            place = (
                Place(plan.file, line) if plan.file else plan.place._replace(line=plan.csv_line + line - 1)
            )
            raise BadCase(place, f"{column}: {reason}" if column else reason)
        return converted


def _columns(found: Mapping[str, str], plan: RowsPlan, table: Sequence[Column] | None) -> tuple[Column, ...]:
    """One for each that was found, in that order; then those that only the case's `columns` name."""
    known = {column.name: column.type for column in table} if table is not None else plan.types
    similar = {key_of(name): name for name in known}
    columns = {}
    for written, natural in found.items():
        name = written if written in known else similar.get(key_of(written), written)
        if table is not None and name not in known:
            hint = f"{did_you_mean(name, known)}Its columns are {', '.join(known)}."
            raise BadCase(plan.place, f"{plan.table} has no column {name}. {hint}")
        if name.lower() in columns:
            raise BadCase(plan.place, f"The rows spell the column {name} in two ways. Keep one.")
        try:
            kind = str(parse_type(known.get(name, natural)))
        except ValueError:
            raise BadCase(plan.place, f"The type of {name} cannot be told. Give it under columns.") from None
        columns[name.lower()] = Column(name=name, type=kind)
    unused = [
        Column(name=name, type=kind) for name, kind in plan.types.items() if name.lower() not in columns
    ]
    return (*columns.values(), *unused)


def _plain(value: Value) -> object:
    if isinstance(value, Items):
        return [_plain(item) for item in value]
    if isinstance(value, Block):
        return {key: _plain(item) for key, item in value.items()}
    return None if is_null(value) else str(value)


def _misfit(row: Block, name: str, column: Column, remedy: str) -> BadCase:
    value = row[name]
    shown = f"'{value[:60]}'" if isinstance(value, Text) else "the value"
    return BadCase(row.places[name], f"{name} is {column.type}, and {shown} does not fit it. {remedy}")
