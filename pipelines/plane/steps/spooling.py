"""A script's batches, kept on disk until the last has shown what types the columns need."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from pipelines.plane.steps.arrow_types import checked_names, plain, storable, wider_fields
from pipelines.plane.steps.batching import converting

_SLICE_ROWS = 65_536
_GROUP_ROWS = 122_880  # DuckDB reads each row group with one thread
_GROUP_BYTES = 32_000_000
_GROUP_BATCHES = 2000


class Spool:
    def __init__(self, output: Path) -> None:
        self._output = output
        self._schema = pa.schema([])  # wide enough for every row so far
        self._last_given = pa.schema([])
        # A new one starts whenever the schema widens.
        self._segments: list[Path] = []
        self._writer: pa.ipc.RecordBatchStreamWriter | None = None
        self._empty = pa.schema([])  # of the last batch with no rows, whose types are often only defaults
        self._rows = 0

    def add(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            self._empty = batch.schema
            return
        if batch.schema != self._last_given:
            self._last_given = batch.schema
            schema = pa.schema(wider_fields(self._schema, _plain_fields(batch.schema)))
            if schema != self._schema:
                self._start_segment(schema)
        if self._writer:
            for start in range(0, batch.num_rows, _SLICE_ROWS):
                self._writer.write_batch(_conformed(batch.slice(start, _SLICE_ROWS), self._schema))
            self._rows += batch.num_rows

    def finish(self) -> int:
        """Write the Parquet file, unless no column is known. Returns the number of rows."""
        if self._writer:
            self._writer.close()
        fields = self._schema if self._rows else _plain_fields(self._empty)
        schema = pa.schema([(field.name, storable(field.type, field.name)) for field in fields])
        if schema.names:
            with parquet.ParquetWriter(self._output, schema, use_dictionary=False) as writer:
                for group in self._groups(schema):
                    writer.write_table(pa.Table.from_batches(group))
        return self._rows

    def _start_segment(self, schema: pa.Schema) -> None:
        if self._writer:
            self._writer.close()
        self._schema = schema
        self._segments.append(self._output.with_name(f"segment-{len(self._segments)}"))
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        self._writer = pa.ipc.new_stream(str(self._segments[-1]), schema, options=options)

    def _groups(self, schema: pa.Schema) -> Iterator[list[pa.RecordBatch]]:
        group: list[pa.RecordBatch] = []
        rows = size = 0
        for segment in self._segments:
            with pa.OSFile(str(segment)) as file:
                for batch in pa.ipc.open_stream(file):
                    group.append(_conformed(batch, schema))
                    rows, size = rows + batch.num_rows, size + batch.nbytes
                    if rows >= _GROUP_ROWS or size >= _GROUP_BYTES or len(group) >= _GROUP_BATCHES:
                        yield group
                        group, rows, size = [], 0, 0
            segment.unlink()
        if group:
            yield group


def _plain_fields(schema: pa.Schema) -> list[pa.Field]:
    checked_names(schema.names, "The result")
    return [pa.field(field.name, plain(field.type, field.name)) for field in schema]


def _conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Arrow's cast fails rather than change a value."""
    if batch.schema == schema:
        return batch
    given = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays = []
    for field in schema:
        array = given.get(field.name)
        with converting(field.name):
            if array is None or pa.types.is_null(array.type):
                array = pa.nulls(batch.num_rows, field.type)
            elif pa.types.is_dictionary(array.type):
                # Polars keeps its categories as views, which Arrow cannot look up.
                array = array.dictionary.cast(field.type).take(array.indices)
            elif pa.types.is_integer(array.type) and pa.types.is_decimal(field.type):
                # The direct cast asks for room for any integer, and not only for these.
                array = array.cast(pa.decimal128(20, 0))
            arrays.append(array.cast(field.type))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
