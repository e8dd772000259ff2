"""One statement, open on a Spark session."""

import itertools
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from pipelines.plane.engines.contract import Aliased, Request, aliased
from pipelines.plane.engines.spark import spelling, staging
from pipelines.plane.engines.spark.casts import Caster
from pipelines.plane.engines.spark.errors import raise_in_sql
from pipelines.plane.engines.spark.runtime import Runtime
from pipelines.plane.engines.spark.scans import FILE_COLUMN, Scans
from pipelines.plane.engines.spark.scratch import Scratch
from pipelines.plane.engines.spark.statement import Statement
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Layout, Scan, StagedFile
from pipelines.plane.stopping import StopSignal
from pipelines.spec.column_types import ColumnType, parse_type
from pipelines.spec.plans import Column


class SparkQuery:
    def __init__(
        self,
        spark: SparkSession,
        runtime: Runtime,
        scratch: Scratch,
        request: Request,
        statement: Statement,
        stop: StopSignal,
        *,
        is_small: bool,
    ) -> None:
        self._spark = spark
        self._runtime = runtime
        self._scratch = scratch
        self._request = request
        self._statement = statement
        self._stop = stop
        self._is_small = is_small
        self._view_names = (f"headrace_view_{number}" for number in itertools.count())
        self._scans = Scans(spark, runtime, scratch)
        self.names: tuple[str, ...] = ()

    def bind(self, files: Mapping[str, Scan], respelled: Mapping[ColumnType, str]) -> None:
        """`files` holds the rows of the statement's file readers."""
        self._respelled = respelled
        for name, scan in {**self._request.tables, **files}.items():
            self._scans.rows(scan).createTempView(self._statement.views[name])
        result = self._select(self._statement.sql)
        self.names = tuple(field.name for field in result.schema)
        self._types = [_natural_type(field) for field in result.schema]
        # In a table's own types, of which Spark has more: that cast changes no value.
        given = result.toDF(*(f"given_{position}" for position in range(len(self.names))))
        widened = (
            f"CAST(given_{position} AS {spelling.type_name(kind)}) AS given_{position}"
            for position, kind in enumerate(self._types)
        )
        self._result = f"(SELECT {', '.join(widened)} FROM {self._view_of(given)})"

    def columns(self) -> tuple[Column, ...]:
        return tuple(map(_table_column, self.names, self._types))

    def result(self, columns: Aliased, *, rounds_decimals: bool) -> str:
        caster = Caster(rounds_decimals, not self._request.secrets, self._respelled)
        given = {
            name.lower(): (f"given_{position}", kind)
            for position, (name, kind) in enumerate(zip(self.names, self._types, strict=True))
        }
        return f"SELECT {_fitted(caster, given, columns)} FROM {self._result} AS result"

    def stored(self, scan: Scan, columns: Aliased, *, with_file: bool = False) -> str:
        given = {
            column.name.lower(): (f"stored.{self.identifier(column.name)}", parse_type(column.type))
            for column in scan.layout.plan.columns
        }
        values = _fitted(Caster(False, not self._request.secrets), given, columns)
        values += f", stored.{self.identifier(FILE_COLUMN)} AS file_url" if with_file else ""
        return f"SELECT {values} FROM {self._view_of(self._scans.rows(scan, with_file=with_file))} AS stored"

    def keep(self, select: str) -> str:
        # Unlike a cache, this forgets how the rows were made: if some are lost, reading them fails.
        return self._view_of(self._select(select).localCheckpoint())

    def fetch(self, select: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._select(select).collect()]

    def write(self, select: str, layout: Layout) -> tuple[StagedFile, ...]:
        columns = aliased(layout.plan.columns)
        named = ", ".join(f"{alias} AS {self.identifier(column.name)}" for alias, column in columns.items())
        rows = self._select(f"SELECT {named} FROM ({select}) AS written")
        return staging.write(self._runtime, self._scratch, rows, layout, is_small=self._is_small)

    def condition(self, expression: str, columns: tuple[Column, ...]) -> str:
        return self._statement.condition(expression, columns)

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

    def _select(self, select: str) -> DataFrame:
        self._stop.check()
        given = {variable.name.lower(): variable.value for variable in self._request.variables}
        values = {name: value for name, value in given.items() if f":{name}" in select}
        if not values:
            return self._spark.sql(select)
        # A Connect server of 4.1 forgets to bind the values, unless the statement comes with a relation.
        template = select.replace("{", "{{").replace("}", "}}")
        return self._spark.sql(f"{template}\n-- {{unused}}", values, unused=self._spark.range(0))

    def _view_of(self, rows: DataFrame) -> str:
        name = next(self._view_names)
        rows.createTempView(name)
        return name


def _fitted(caster: Caster, given: Mapping[str, tuple[str, ColumnType]], columns: Aliased) -> str:
    values = []
    for alias, column in columns.items():
        kind = parse_type(column.type)
        found = given.get(column.name.lower())
        value = caster.cast(*found, kind, column.name) if found else "NULL"
        values.append(f"CAST({value} AS {spelling.type_name(kind)}) AS {alias}")
    return ", ".join(values)


def _natural_type(field: Any) -> ColumnType:
    try:
        return spelling.natural_type(field.dataType)
    except ValueError as kind:
        raise TaskFailed(
            "bad_value", f"The column {field.name} holds {kind}, which no table can. Cast it in the SQL."
        ) from None


def _table_column(name: str, kind: ColumnType) -> Column:
    try:
        if parse_type(str(kind)) == kind:
            return Column(name=name, type=str(kind))
    except ValueError:
        pass
    raise TaskFailed(
        "bad_value",
        f"The column {name} is {kind}, and a table's fields are named with letters, digits and _. "
        "Rename the field in the SQL.",
    )
