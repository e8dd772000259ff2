"""A database's rows as Arrow batches, in which every value is what it was or its column is named."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import MAX_PREC, Context, Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.plane.engines.duckdb.spelling import parquet_reader
from pipelines.plane.failures import TaskFailed
from pipelines.plane.steps.arrow_types import type_of
from pipelines.plane.steps.context import Refused
from pipelines.plane.steps.spooling import Spool
from pipelines.plane.stopping import StopSignal
from pipelines.plane.transfers.databases.contract import ANY_DECIMAL, ANY_TYPE, Fetch, Row, SourceColumn
from pipelines.spec.column_types import MAX_PRECISION, DecimalType, parse_type

_BATCH_BYTES = 4_000_000
_MOST_ROWS = 5000
_EXACTLY = Context(prec=MAX_PREC)
_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "double": pa.float64(),
    "string": pa.large_string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def read_as(column: SourceColumn, declared: str) -> SourceColumn:
    """For a table that declares the column's type. Other conversions are left to the table's writer."""
    if column.type == "binary" or declared == "binary":
        return replace(column, type="binary") if column.type == ANY_TYPE else column
    # The writer would round to the declared scale, and spell a value in its own way.
    is_decimal = declared.removeprefix("list<").startswith("decimal")
    if declared == "string" or (is_decimal and ("<" in declared) == ("<" in column.type)):
        return replace(column, type=declared)
    return replace(column, type="string") if column.type == ANY_TYPE else column


def batches_of(fetch: Fetch, stop: StopSignal) -> Iterator[Sequence[Row]]:
    """Of about the same size in memory, however wide the rows are."""
    count = 10
    while rows := fetch(count):
        stop.check()
        yield rows
        sample = rows[:: len(rows) // 20 + 1]
        row_bytes = sum(_size(row) for row in sample) // len(sample)
        count = max(1, min(count * 4, _MOST_ROWS, _BATCH_BYTES // row_bytes))


def spool(batches: Iterable[Sequence[Row]], columns: Sequence[SourceColumn], file: Path) -> int:
    """Write them as Parquet, and return the number of rows. Values past the last column are left out."""
    names, kept = [column.name for column in columns], Spool(file)
    try:
        kept.add(pa.record_batch([as_array((), column) for column in columns], names))
        for rows in filter(None, batches):
            kept.add(pa.record_batch(list(map(as_array, zip(*rows, strict=True), columns)), names))
        return kept.finish()
    except Refused as refusal:
        raise _failure(refusal) from None


def from_spool(file: Path) -> str:
    return f"FROM {parquet_reader(file)}"


def as_array(values: Sequence[Any], column: SourceColumn) -> pa.Array:
    with _naming(column):
        if not column.type.startswith("list<"):
            return _scalars(values, column)
        if any(isinstance(item, list) for value in values if value for item in value):
            raise ValueError("it is an array of more than one dimension")
        element = replace(column, type=column.type.removeprefix("list<").removesuffix(">"))
        lists = pa.array(values, pa.list_(pa.binary() if element.type == "binary" else pa.string()))
        items = _scalars(lists.values.to_pylist(), element)
        return pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())


def _scalars(values: Sequence[Any], column: SourceColumn) -> pa.Array:
    if column.type == ANY_TYPE:
        return pa.array(values, type_of(values, column.name))
    if column.type == "binary":
        return pa.array(values, pa.large_binary())
    try:
        texts = pa.array(values, pa.large_string())
    except pa.ArrowTypeError:
        texts = pa.array(
            [str(each) if isinstance(each, int | float) else each for each in values], "large_utf8"
        )
    if column.own_type == "float":  # the shortest digits that mean the same, as PostgreSQL gives a real
        texts = texts.cast(pa.float64()).cast(pa.float32()).cast(pa.large_string())
    if column.type.startswith("decimal"):
        return _decimals(texts, column)
    if column.type == "timestamptz":
        with suppress(pa.ArrowInvalid):  # MySQL states no offset
            return texts.cast(_ARROW_TYPES["timestamp"]).cast(_ARROW_TYPES["timestamptz"])
    return texts.cast(_ARROW_TYPES[column.type])


def _decimals(texts: pa.Array, column: SourceColumn) -> pa.Array:
    # Not by Arrow's own cast, which lets digits past the 38th overflow unnoticed.
    numbers = [text if text is None else _EXACTLY.normalize(Decimal(text)) for text in texts.to_pylist()]
    present = [number for number in numbers if number is not None]
    if odd := [number for number in present if not number.is_finite()]:
        raise ValueError(f"no decimal is {odd[0]}")
    scale = max([0, *(-int(number.as_tuple().exponent) for number in present)])
    whole_digits = max([0, *(number.adjusted() + 1 for number in present if number)])
    needed = DecimalType(max(whole_digits + scale, 1), scale)
    kind = needed if column.type == ANY_DECIMAL else parse_type(column.type)
    assert isinstance(kind, DecimalType)
    if kind.precision > MAX_PRECISION or scale > kind.scale or whole_digits > kind.precision - kind.scale:
        room = f"a table holds {MAX_PRECISION} in all" if kind is needed else f"the column is {kind}"
        raise ValueError(f"it needs {whole_digits} digits before the point and {scale} after, and {room}")
    return pa.array(numbers, pa.decimal128(kind.precision, kind.scale))


@contextmanager
def _naming(column: SourceColumn) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise _failure(refusal) from None
    except (pa.ArrowInvalid, pa.ArrowTypeError, ArithmeticError, ValueError) as error:
        reason = "it is not a number" if isinstance(error, ArithmeticError) else f"{error!s:.300}".rstrip(".")
        message = f"The column {column.name} has a value that cannot be kept unchanged: {reason}."
        raise _failure(Refused("bad_value", f"{message} Convert it in the script.")) from None


def _failure(refusal: Refused) -> TaskFailed:
    """The spool speaks to the author of a script."""
    cause = refusal.message.rpartition(". ")[0] or refusal.message
    remedy = "Declare it as string, or convert it in a query."
    return TaskFailed(
        refusal.error_class, f"{cause}. {remedy}" if refusal.error_class == "bad_value" else str(refusal)
    )


def _size(value: Any) -> int:
    if isinstance(value, tuple | list):
        return 60 + sum(map(_size, value))
    return 40 + len(value) if isinstance(value, str | bytes) else 30
