"""Parquet, whose rows stand for lines."""

from contextlib import suppress

import duckdb
import pyarrow
from pyarrow import parquet

from pipelines.plane.engines.duckdb.casts import natural_type
from pipelines.plane.engines.duckdb.spelling import parquet_reader
from pipelines.plane.records.readers.contract import Field, Reading, Records
from pipelines.plane.records.readers.headers import key_of
from pipelines.spec.column_types import MAX_PRECISION
from pipelines.spec.load_expressions import columns_read_by


def read(reading: Reading) -> Records:
    if not reading.file.path.stat().st_size:
        return Records((), "")
    reader = parquet_reader(reading.file.path)
    try:
        described = reading.connection.execute(f"FROM {reader} LIMIT 0").description
    except (duckdb.Error, UnicodeError):
        reading.stop.check()
        raise reading.refusal(
            "It is not Parquet, or is cut short. Deliver it again, or set format."
        ) from None
    reading.refuse_past_max_columns(len(described))
    _refuse_inexact(reading)
    fields = []
    for number, (name, kind, *_) in enumerate(described):
        natural = "string"
        with suppress(ValueError):
            natural = str(natural_type(kind))
        fields.append(Field(name, f"field_{number}", natural_type=natural))
    source = f"{reader} AS file({', '.join(field.value for field in fields)})"
    has_own = any(field.name.lower() == "file_row_number" for field in fields)
    return Records(tuple(fields), source, line="row_number() OVER ()" if has_own else "file_row_number + 1")


def _refuse_inexact(reading: Reading) -> None:
    """DuckDB silently garbles a decimal of over 38 digits, and cuts the nanoseconds of a zoned time."""
    read = [name for expression in reading.load.expressions for name in columns_read_by(expression)]
    used = set(map(key_of, (*reading.expected, *read)))
    # What Arrow cannot open is left to DuckDB, which has opened it.
    with suppress(pyarrow.ArrowException, OSError), parquet.ParquetFile(reading.file.path) as file:
        for column in file.schema_arrow:
            if reading.expected and key_of(column.name) not in used:
                continue
            if _has_wide_decimal(column.type):
                raise reading.refusal(
                    f"Its column {column.name} is a decimal of over {MAX_PRECISION} digits, which cannot be "
                    "read exactly. Write it as text, or with fewer digits."
                )
            if pyarrow.types.is_timestamp(column.type) and _loses_nanoseconds(reading, file, column):
                raise reading.refusal(
                    f"Its column {column.name} has nanoseconds, and a table keeps microseconds. "
                    "Write it as text, or round it."
                )


def _has_wide_decimal(kind: pyarrow.DataType) -> bool:
    if pyarrow.types.is_decimal(kind):
        return bool(kind.precision > MAX_PRECISION)
    return any(_has_wide_decimal(kind.field(number).type) for number in range(kind.num_fields))


def _loses_nanoseconds(reading: Reading, file: parquet.ParquetFile, column: pyarrow.Field) -> bool:
    """With no zone DuckDB keeps them, and only their records are rejected."""
    if column.type.unit != "ns" or not column.type.tz:
        return False
    for batch in file.iter_batches(columns=[column.name]):
        reading.stop.check()
        try:
            batch.column(0).cast(pyarrow.timestamp("us", column.type.tz))
        except pyarrow.ArrowInvalid:
            return True
    return False
