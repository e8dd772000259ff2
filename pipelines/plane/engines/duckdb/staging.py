"""Rows into Parquet files, partitioned and sorted as their table asks."""

import itertools
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pipelines.plane.engines.contract import FILE_BYTES, aliased
from pipelines.plane.engines.duckdb.spelling import field_ids, identifier, literal
from pipelines.plane.formats.contract import Layout, StagedFile
from pipelines.plane.storage import Storage
from pipelines.spec.plans import PartitionField

Execute = Callable[[str], list[tuple[Any, ...]]]

_MICROSECONDS_IN_AN_HOUR = 3_600_000_000
_ROWS_IN_THE_FIRST_FILE = 500_000  # its size then says how many fit


class FileWriter:
    def __init__(self, execute: Execute, storage: Storage, layout: Layout) -> None:
        self._execute = execute
        self._storage = storage
        self._layout = layout
        self._aliases = {column.name.lower(): alias for alias, column in aliased(layout.plan.columns).items()}
        self._prefix = str(uuid.uuid4())  # of every file that it writes
        self._numbers = itertools.count()

    def write(self, rows: str) -> tuple[StagedFile, ...]:
        """Write a SELECT whose columns have their aliases. If it fails, no file is left."""
        folder, plan = self._layout.data_url, self._layout.plan
        self._storage.make_folder(folder)
        try:
            if plan.partition_by or plan.sort_by:
                files = list(self._write_in_order(rows))
            else:
                pattern = f"FILENAME_PATTERN '{self._prefix}-{{i}}', OVERWRITE_OR_IGNORE"
                files = self._copy(f"({rows})", folder, f", FILE_SIZE_BYTES {FILE_BYTES}, {pattern}")
        except BaseException:
            names = self._storage.names_in(folder)
            self._storage.delete(f"{folder}/{name}" for name in names if name.startswith(self._prefix))
            raise
        self._storage.delete(file.url for file in files if not file.rows)
        return tuple(file for file in files if file.rows)

    def _write_in_order(self, rows: str) -> Iterator[StagedFile]:
        # COPY keeps no order once it makes several files, nor reports a partition's value with its type.
        # Sorted by partition, each one is a range of row ids that is read without scanning the others.
        values = [self._partition_value(field) for field in self._layout.plan.partition_by]
        keys = [f"partition_{position}" for position in range(len(values))]
        order = [f"{self._aliases[name.lower()]} NULLS LAST" for name in self._layout.plan.sort_by]
        computed = "".join(f", {value} AS {key}" for value, key in zip(values, keys, strict=True))
        ordered = f"SELECT *{computed} FROM ({rows}) ORDER BY {', '.join(keys + order)}"
        self._execute(f"CREATE OR REPLACE TEMP TABLE arranged AS {ordered}")
        ranges = self._execute(
            f"SELECT {', '.join(['min(rowid)', 'max(rowid)', *keys])} FROM temp.arranged "
            "GROUP BY ALL HAVING count(*) > 0 ORDER BY 1"
        )
        rows_in_a_file = _ROWS_IN_THE_FIRST_FILE
        for first, last, *partition in ranges:
            while first <= last:
                end = min(last, first + rows_in_a_file - 1)
                url = f"{self._layout.data_url}/{self._prefix}-{next(self._numbers)}.parquet"
                [file] = self._copy(f"temp.arranged WHERE rowid BETWEEN {first} AND {end}", url)
                yield replace(file, partition=tuple(partition))
                if end < last:
                    rows_in_a_file = max(1, file.rows * FILE_BYTES // file.size_bytes)
                first = end + 1

    def _copy(self, source: str, url: str, options: str = "") -> list[StagedFile]:
        columns = ", ".join(
            f"{self._aliases[column.name.lower()]} AS {identifier(column.name)}"
            for column in self._layout.plan.columns
        )
        # DuckDB's Bloom filters deny that a file has unprintable bytes, or 0.0 where it has -0.0.
        if any(re.search(r"\b(binary|double)\b", column.type) for column in self._layout.plan.columns):
            options += ", WRITE_BLOOM_FILTER false"
        written = self._execute(
            f"COPY (SELECT {columns} FROM (FROM {source})) TO {literal(self._storage.address(url))} "
            f"(FORMAT parquet, FIELD_IDS {field_ids(self._layout.field_ids)}, RETURN_STATS{options})"
        )
        return [
            StagedFile(f"{self._layout.data_url}/{address.rpartition('/')[2]}", rows, size_bytes)
            for address, rows, size_bytes, *_ in written
        ]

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
