"""The rows that an export delivers: one version of a table, or one partition of it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pipelines.plane.computing import Bench
from pipelines.plane.engines.contract import Query, Request
from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.formats.contract import Scan, Slice
from pipelines.spec.column_types import ColumnType, parse_type
from pipelines.spec.plans import Column


@dataclass(frozen=True)
class Delivery:
    bench: Bench
    scan: Scan
    partition: Slice | None
    folder: Path  # for its own use

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.scan.layout.plan.columns

    @property
    def values(self) -> list[tuple[str, ColumnType]]:
        """Each column in DuckDB's SQL, with its type."""
        return [(f"delivered.{identifier(column.name)}", parse_type(column.type)) for column in self.columns]

    def named(self, expressions: Sequence[str]) -> list[str]:
        return [
            f"{expression} AS {identifier(column.name)}"
            for expression, column in zip(expressions, self.columns, strict=True)
        ]

    def open(self) -> AbstractContextManager[Query]:
        return self.bench.open_query(Request("SELECT 1", {}, existing=self.scan))

    def select(self, query: Query, expressions: Sequence[str]) -> str:
        stored = query.stored(self.scan, {identifier(column.name): column for column in self.columns})
        return f"SELECT {', '.join(expressions)} FROM ({stored}) AS delivered WHERE {self._is_inside()}"

    def copy(self, expressions: Sequence[str], file: Path, options: str = "FORMAT parquet") -> int:
        """Returns the number of rows."""
        with self.open() as query:
            [(rows,)] = query.fetch(
                f"COPY ({self.select(query, expressions)}) TO {literal(str(file))} ({options})"
            )
        return rows

    def bounds(self) -> list[str]:
        """A partition's start and end, or its one value, in DuckDB's SQL."""
        partition = self.partition
        assert partition
        texts = (partition.start, partition.end) if partition.start else (partition.key,)
        return [f"CAST({literal(text)} AS {type_name(parse_type(partition.column.type))})" for text in texts]

    def _is_inside(self) -> str:
        if not self.partition:
            return "true"
        value, (start, *end) = f"delivered.{identifier(self.partition.column.name)}", self.bounds()
        return f"{value} >= {start} AND {value} < {end[0]}" if end else f"{value} = {start}"
