"""A staged Parquet file as Iceberg records it, with the bounds by which readers skip files.

pyiceberg's own collector ignores a row group that has no bounds (one that holds a NaN, say), which gives
bounds that are too narrow, and it fails on dates that Python cannot hold.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet
from pyiceberg import types
from pyiceberg.conversions import to_bytes
from pyiceberg.io import FileIO
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.utils.decimal import unscaled_to_decimal
from pyiceberg.utils.truncate import truncate_upper_bound_text_string

from pipelines.plane.formats.contract import StagedFile

_LONGEST_TEXT_BOUND = 16


def describe_file(io: FileIO, schema: Schema, staged: StagedFile) -> DataFile:
    with io.new_input(staged.url).open() as stream:
        footer = pyarrow.parquet.read_metadata(stream)
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    values, nulls, lower, upper = {}, {}, {}, {}
    for position, field in _plain_columns(schema):
        statistics = [group.column(position).statistics for group in groups]
        if not all(each is not None and each.has_null_count for each in statistics):
            continue
        values[field.field_id] = staged.rows
        nulls[field.field_id] = sum(each.null_count for each in statistics)
        if bounds := _bounds(field.field_type, [each for each in statistics if each.num_values]):
            lower[field.field_id], upper[field.field_id] = bounds
    return DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=staged.url,
        file_format=FileFormat.PARQUET,
        partition=Record(*staged.partition),
        record_count=staged.rows,
        file_size_in_bytes=staged.size_bytes,
        value_counts=values,
        null_value_counts=nulls,
        lower_bounds=lower,
        upper_bounds=upper,
    )


def _plain_columns(schema: Schema) -> Iterator[tuple[int, types.NestedField]]:
    """The columns that are not nested, each with its position among Parquet's leaves."""
    position = 0
    for field in schema.fields:
        if field.field_type.is_primitive:
            yield position, field
        position += _count_leaves(field.field_type)


def _count_leaves(kind: types.IcebergType) -> int:
    match kind:
        case types.StructType():
            return sum(_count_leaves(field.field_type) for field in kind.fields)
        case types.ListType():
            return _count_leaves(kind.element_type)
        case types.MapType():
            return _count_leaves(kind.key_type) + _count_leaves(kind.value_type)
    return 1


def _bounds(kind: Any, statistics: list[Any]) -> tuple[bytes, bytes] | None:
    if not statistics or not all(each.has_min_max for each in statistics):
        return None
    if isinstance(kind, types.BinaryType):
        return None
    low = min(_value(kind, each.min_raw) for each in statistics)
    high = max(_value(kind, each.max_raw) for each in statistics)
    if isinstance(kind, types.StringType):
        try:
            low = low.decode()[:_LONGEST_TEXT_BOUND]
            high = truncate_upper_bound_text_string(high.decode(), _LONGEST_TEXT_BOUND)
            return (low.encode(), high.encode()) if high is not None else None
        except ValueError:
            # Cutting text short, or rounding it up, can leave something that is not text.
            return None
    return to_bytes(kind, low), to_bytes(kind, high)


def _value(kind: types.IcebergType, raw: Any) -> Any:
    if isinstance(kind, types.DecimalType):
        unscaled = int.from_bytes(raw, "big", signed=True) if isinstance(raw, bytes) else raw
        return unscaled_to_decimal(unscaled, kind.scale)
    return raw
