"""Rows into Parquet files, partitioned and sorted as their table asks."""

import uuid
from collections.abc import Callable
from typing import Any

from pipelines.plane.engines.duckdb.spelling import field_ids, identifier, literal
from pipelines.plane.formats.contract import Layout, StagedFile
from pipelines.plane.storage import Storage
from pipelines.spec.plans import PartitionField

Execute = Callable[[str], list[tuple[Any, ...]]]

_MICROSECONDS_IN_AN_HOUR = 3_600_000_000


def column_aliases(layout: Layout) -> dict[str, str]:
    """What each column is called until it reaches a file, by its name in lower case."""
    return {column.name.lower(): f"column_{position}" for position, column in enumerate(layout.plan.columns)}


class FileWriter:
    def __init__(self, execute: Execute, storage: Storage, layout: Layout) -> None:
        self._execute = execute
        self._storage = storage
        self._layout = layout
        self._aliases = column_aliases(layout)
        self._urls: list[str] = []

    def write(self, rows: str) -> tuple[StagedFile, ...]:
        """Write a SELECT whose columns have their aliases. If it fails, no file is left."""
        self._storage.make_folder(self._layout.data_url)
        order = [f"{self._aliases[name.lower()]} NULLS LAST" for name in self._layout.plan.sort_by]
        try:
            if self._layout.plan.partition_by:
                files = self._write_partitions(rows, order)
            else:
                files = [self._write_file(f"({rows}) ORDER BY {', '.join(order)}" if order else f"({rows})")]
        except BaseException:
            self._storage.delete(self._urls)
            raise
        self._storage.delete(file.url for file in files if not file.rows)
        return tuple(file for file in files if file.rows)

    def _write_partitions(self, rows: str, order: list[str]) -> list[StagedFile]:
        # COPY's own PARTITION_BY neither keeps an order nor reports a partition's value with its type.
        # Sorted by partition, each one is a range of row ids that is read without scanning the others.
        values = [self._partition_value(field) for field in self._layout.plan.partition_by]
        keys = [f"partition_{position}" for position in range(len(values))]
        computed = ", ".join(f"{value} AS {key}" for value, key in zip(values, keys, strict=True))
        ordered = f"SELECT *, {computed} FROM ({rows}) ORDER BY {', '.join(keys + order)}"
        self._execute(f"CREATE OR REPLACE TEMP TABLE arranged AS {ordered}")
        ranges = self._execute(
            f"SELECT min(rowid), max(rowid), {', '.join(keys)} FROM temp.arranged GROUP BY ALL ORDER BY 1"
        )
        return [
            self._write_file(f"temp.arranged WHERE rowid BETWEEN {first} AND {last}", tuple(partition))
            for first, last, *partition in ranges
        ]

    def _write_file(self, source: str, partition: tuple[Any, ...] = ()) -> StagedFile:
        url = f"{self._layout.data_url}/{uuid.uuid4()}.parquet"
        self._urls.append(url)
        columns = ", ".join(
            f"{self._aliases[column.name.lower()]} AS {identifier(column.name)}"
            for column in self._layout.plan.columns
        )
        [(_, rows, size_bytes, *_)] = self._execute(
            f"COPY (SELECT {columns} FROM (FROM {source})) TO {literal(self._storage.address(url))} "
            f"(FORMAT parquet, FIELD_IDS {field_ids(self._layout.field_ids)}, RETURN_STATS)"
        )
        return StagedFile(url, rows, size_bytes, partition)

    def _partition_value(self, field: PartitionField) -> str:
        value = self._aliases[field.column.lower()]
        kind = next(
            each.type for each in self._layout.plan.columns if each.name.lower() == field.column.lower()
        )
        days = f"({value}::DATE - DATE '1970-01-01')"
        match field.transform:
            case "year":
                return f"(year({value}) - 1970)"
            case "month":
                return f"((year({value}) - 1970) * 12 + month({value}) - 1)"
            case "day":
                return days
            case "hour":
                return f"(epoch_us(date_trunc('hour', {value}::TIMESTAMP)) // {_MICROSECONDS_IN_AN_HOUR})"
        if kind == "date":
            return days
        return f"epoch_us({value})" if kind in ("timestamp", "timestamptz") else value
