"""Whatever `run` returns or yields, as Arrow batches in the same order."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import pyarrow as pa

from pipelines.plane.steps.arrow_types import checked_names, type_of
from pipelines.plane.steps.context import Refused

BATCH_ROWS = 10_000
BATCH_BYTES = 8_000_000
_FIXED_SIZE = frozenset({type(None), bool, int, float, date, datetime, Decimal})
_REMEDY = "Give dicts, lists of dicts, data frames or Arrow data."


def batches_of(result: Any, map_columns: Collection[str]) -> Iterator[pa.RecordBatch]:
    """In `map_columns` a dict is a map; elsewhere it is a struct."""
    rows = _Rows(map_columns)
    for piece in _pieces(result):
        if isinstance(piece, Mapping):
            rows.add(piece)
            if rows.is_full:
                yield from rows.take()
            continue
        yield from rows.take()
        if (pandas := sys.modules.get("pandas")) and isinstance(piece, pandas.DataFrame):
            yield from _from_pandas(piece, map_columns)
        else:
            yield from _from_arrow(piece)
    yield from rows.take()


@contextmanager
def converting(column: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OverflowError, ValueError, TypeError) as error:
        message = f"The column {column} has a value that cannot be kept unchanged: {error!s:.300}."
        raise Refused("bad_value", f"{message} Convert it in the script.") from None


def _pieces(result: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(result, Mapping) or _is_arrow(result):
        yield result
    elif isinstance(result, Iterable) and not isinstance(result, str | bytes) and depth < 3:
        for item in result:
            if type(item) is dict:
                yield item
            else:
                yield from _pieces(item, depth + 1)
    elif result is not None:
        message = f"run() gave a value of the type {type(result).__name__} where rows were expected."
        raise Refused("bad_result", f"{message} {_REMEDY}")


def _is_arrow(value: Any) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def _from_arrow(data: Any) -> Iterator[pa.RecordBatch]:
    if not isinstance(data, pa.RecordBatchReader):
        try:
            is_stream = hasattr(data, "__arrow_c_stream__")
            data = pa.RecordBatchReader.from_stream(data if is_stream else pa.record_batch(data))
        except (pa.ArrowInvalid, TypeError):
            raise Refused("bad_result", f"run() gave one column with no name. {_REMEDY}") from None
    yield _no_rows(data.schema)
    yield from data


def _no_rows(schema: pa.Schema) -> pa.RecordBatch:
    """So that the columns are known even if no row follows."""
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema.names)


def _from_pandas(frame: Any, map_columns: Collection[str]) -> Iterator[pa.RecordBatch]:
    """Arrow's own conversion would add a filtered frame's row numbers, and drop an index of 1, 2, 3."""
    index = frame.index
    if named := [name for name in index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(level=named)
    for level, name in enumerate(index.names):
        if name is None and len(index) and index.get_level_values(level).dtype.kind not in "iu":
            remedy = "Name it to keep it as a column, or call reset_index(drop=True)."
            raise Refused("bad_result", f"The data frame's index holds values and has no name. {remedy}")
    names = checked_names(frame.columns, "The data frame")
    for start in range(0, len(frame) or 1, 10 * BATCH_ROWS):
        arrays = []
        for name in names:
            series = frame[name].iloc[start : start + 10 * BATCH_ROWS]
            with converting(name):
                if series.dtype == object:
                    pairs = zip(series, series.isna(), strict=True)
                    values = [None if is_missing else _copied(value, name)[0] for value, is_missing in pairs]
                    arrays.append(_array(values, name, map_columns))
                else:
                    arrays.append(pa.array(series))
        table = pa.Table.from_arrays(arrays, names)
        yield from table.to_batches() or [_no_rows(table.schema)]


class _Rows:
    """Dicts that wait to become a batch. They are copies: a script may fill the same dict again."""

    def __init__(self, map_columns: Collection[str]) -> None:
        self._map_columns = map_columns
        self._rows: list[dict[Any, Any]] = []
        self._size = 0

    @property
    def is_full(self) -> bool:
        return len(self._rows) >= BATCH_ROWS or self._size >= BATCH_BYTES

    def add(self, given: Mapping[Any, Any]) -> None:
        if not given:
            raise Refused("bad_result", "run() gave an empty dict, which is a row with no columns. Skip it.")
        row = dict(given)
        for name, value in row.items():
            if type(value) is str:
                self._size += len(value)
            elif type(value) not in _FIXED_SIZE:
                row[name], size = _copied(value, name)
                self._size += size
        self._rows.append(row)

    def take(self) -> Iterator[pa.RecordBatch]:
        rows, self._rows, self._size = self._rows, [], 0
        if rows:
            names = checked_names({name: None for row in rows for name in row}, "The result")
            arrays = [_array([row.get(name) for row in rows], name, self._map_columns) for name in names]
            yield pa.RecordBatch.from_arrays(arrays, names)


def _array(values: list[Any], column: str, map_columns: Collection[str]) -> pa.Array:
    with converting(column):
        return pa.array(values, type_of(values, column, is_map=column.lower() in map_columns))


def _copied(value: Any, column: str) -> tuple[Any, int]:
    """As a value of Python's own types, with roughly its size."""
    if type(value) in _FIXED_SIZE:
        return value, 8
    if type(value) in (str, bytes):
        return value, len(value)
    if isinstance(value, Mapping):
        parts = {key: _copied(part, column) for key, part in value.items()}
        return {key: part for key, (part, _) in parts.items()}, sum(size for _, size in parts.values())
    if isinstance(value, list | tuple):
        items = [_copied(item, column) for item in value]
        return [item for item, _ in items], sum(size for _, size in items)
    if isinstance(value, time) and value.tzinfo is None:
        return value, 8
    return _copied(_unwrapped(value, column), column)


def _unwrapped(value: Any, column: str) -> Any:
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        if value.dtype.kind in "mM" and not isinstance(value.tolist(), date | None):
            # `tolist` would give nanoseconds as integers.
            return list(value) if value.ndim else pa.scalar(value)
        if not isinstance(plain := value.tolist(), numpy.generic):
            return plain
    if isinstance(value, datetime) and not getattr(value, "nanosecond", 0):
        return datetime.combine(value.date(), value.timetz())
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    what = "a time finer than microseconds" if isinstance(value, datetime) else type(value).__name__
    raise Refused("bad_value", f"The column {column} has a value that no table can hold: {what}. Convert it.")
