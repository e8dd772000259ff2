"""What each column of a table holds. They are read one at a time, so a wide table needs no more memory."""

from dataclasses import dataclass, replace
from typing import Any

import duckdb

from pipelines.plane import exposure
from pipelines.plane.cells import NUMBER_TYPES
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.exposure import Reader
from pipelines.plane.reading import explained, fetch
from pipelines.spec.plans import Column

EXACT_UP_TO = 1_000_000  # values for the quartiles, and distinct values for their count and the top ones
BINS = 20
TOP_VALUES = 5
_LONGEST_VALUE = 200
# What makes whole numbers of a type's values, whose bins then have one whole width.
_STEPS = {
    "integer": "value",
    "date": "value - DATE '1970-01-01'",
    "timestamp": "epoch_us(value)",
    "timestamptz": "epoch_us(value)",
}


@dataclass(frozen=True)
class Bin:
    rows: int = 0
    lowest: Any = None  # of the values in it
    highest: Any = None


@dataclass(frozen=True)
class ColumnProfile:
    """From `min` to `histogram`, NaN and infinities are left out."""

    name: str
    type: str
    nulls: int
    distinct: int = 0
    nans: int = 0
    infinities: int = 0
    min: Any = None
    max: Any = None
    mean: float | None = None
    quartiles: tuple[Any, ...] = ()
    histogram: tuple[Bin, ...] = ()
    top_values: tuple[tuple[Any, int], ...] = ()  # each with its count
    approximate: tuple[str, ...] = ()  # the names of those fields that are


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: tuple[ColumnProfile, ...]


def profile(reader: Reader, table_name: str) -> Profile:
    with explained(reader), exposure.for_table(reader, table_name) as (cursor, exposed):
        [(rows,)] = cursor.execute(f"SELECT count(*) FROM ({exposed.select})").fetchall()
        return Profile(rows, tuple(_column(cursor, exposed.select, each, rows) for each in exposed.columns))


def _column(cursor: duckdb.DuckDBPyConnection, select: str, column: Column, rows: int) -> ColumnProfile:
    values = f"(FROM (SELECT {identifier(column.name)} AS value FROM ({select})) WHERE value IS NOT NULL)"
    [(count, estimate)] = cursor.execute(
        f"SELECT count(*), approx_count_distinct(value) FROM {values}"
    ).fetchall()
    found = ColumnProfile(column.name, column.type, nulls=rows - count)
    if not count:
        return found
    found = _with_frequencies(cursor, values, found, count, estimate)
    if column.type in ("string", "boolean"):
        bounds = ", ".join(_shortened(f"{bound}(value)", column.type) for bound in ("min", "max"))
        [(lowest, highest)] = cursor.execute(f"SELECT {bounds} FROM {values}").fetchall()
        return replace(found, min=lowest, max=highest)
    if column.type.startswith(NUMBER_TYPES) or column.type in _STEPS:
        return _with_spread(cursor, values, found, count)
    return found


def _with_frequencies(
    cursor: duckdb.DuckDBPyConnection, values: str, found: ColumnProfile, count: int, estimate: int
) -> ColumnProfile:
    counted, approximate = values, found.approximate
    if is_estimated := min(count, estimate) > EXACT_UP_TO:
        # DuckDB's own estimate can be a quarter out. Counting one hash in so many comes within about 1%.
        step = 10 * estimate // EXACT_UP_TO
        [(sampled,)] = cursor.execute(
            f"SELECT count(DISTINCT value) FROM {values} WHERE hash(hash(value)) % {step} = 0"
        ).fetchall()
        sample = f"(FROM {values} {_sample_of(count)})"
        likely = f"SELECT value FROM {sample} GROUP BY value ORDER BY count(*) DESC LIMIT {10 * TOP_VALUES}"
        counted, approximate = f"(FROM {values} WHERE value IN ({likely}))", ("distinct", "top_values")
    order = "ORDER BY times DESC, value"
    groups = f"SELECT value, count(*) AS times, count(*) OVER () AS groups FROM {counted} GROUP BY value"
    shown = f"{_shortened('value', found.type)}, times, groups"
    top = fetch(cursor, f"(SELECT {shown} FROM ({groups} {order} LIMIT {TOP_VALUES}) {order})").rows
    distinct = min(sampled * step, count) if is_estimated else top[0][2]
    # Among many values, one that occurs once is no more common than the rest.
    common = tuple((value, times) for value, times, _ in top if times > 1 or distinct <= TOP_VALUES)
    return replace(found, distinct=distinct, top_values=common, approximate=approximate)


def _with_spread(
    cursor: duckdb.DuckDBPyConnection, values: str, found: ColumnProfile, count: int
) -> ColumnProfile:
    is_finite = "true" if found.type.startswith(("integer", "decimal")) else "isfinite(value)"
    is_nan = "isnan(value)" if found.type == "double" else "false"
    position = f"({_STEPS[found.type]})::BIGINT" if found.type in _STEPS else "value::DOUBLE"
    finite = f"(FROM {values} WHERE {is_finite})"
    [(nans,)] = cursor.execute(f"SELECT count(*) FROM {values} WHERE {is_nan}").fetchall()
    [(measured, lowest, highest, start, end)] = fetch(
        cursor, f"(SELECT count(*), min(value), max(value), min({position}), max({position}) FROM {finite})"
    ).rows
    found = replace(found, nans=nans, infinities=count - measured - nans, min=lowest, max=highest)
    if not measured:
        return found

    sample = ""
    if measured > EXACT_UP_TO:
        sample = _sample_of(measured)
        found = replace(found, approximate=(*found.approximate, "quartiles"))
    [(quartiles,)] = fetch(
        cursor, f"(SELECT quantile_disc(value, [0.25, 0.5, 0.75]) FROM {finite} {sample})"
    ).rows

    mean = None
    if found.type.startswith(NUMBER_TYPES):
        # Scaled by a power of two, which loses nothing, where the sum could overflow.
        scale = 2.0**64 if max(abs(start), abs(end)) > 1e280 else 1.0
        average = "avg(value)" if found.type == "integer" else f"favg(value::DOUBLE / {_double(scale)})"
        mean = cursor.execute(f"SELECT {average} FROM {finite}").fetchall()[0][0] * scale

    size, number = _binning(position, start, end)
    bins = fetch(cursor, f"(SELECT {number}, count(*), min(value), max(value) FROM {finite} GROUP BY 1)").rows
    filled = {int(place): Bin(*figures) for place, *figures in bins}
    histogram = tuple(filled.get(place, Bin()) for place in range(size))
    return replace(found, mean=mean, quartiles=tuple(quartiles or ()), histogram=histogram)


def _sample_of(count: int) -> str:
    """About a fifth as many values as are ever measured exactly."""
    return f"USING SAMPLE {100 * EXACT_UP_TO / 5 / count:.9f} PERCENT (bernoulli, 1)"


def _binning(position: str, start: float, end: float) -> tuple[int, str]:
    """How many bins there are, and an expression for a value's."""
    if isinstance(start, int) and isinstance(end, int):
        width = (end - start) // BINS + 1
        wide = "::HUGEINT" if end - start >= 2**63 else ""  # which is several times slower
        return (end - start) // width + 1, f"({position}{wide} - '{start}'::BIGINT) // {width}"
    half_span = end / 2 - start / 2  # the whole may overflow
    if not half_span:
        return 1, "0::INTEGER"
    share = f"({position} / 2 - {_double(start / 2)}) / {_double(half_span)}"
    return BINS, f"least(floor({share} * {BINS}), {BINS - 1})"


def _double(number: float) -> str:
    return f"'{number!r}'::DOUBLE"


def _shortened(value: str, column_type: str) -> str:
    if column_type == "binary":
        value = f"'0x' || lower(hex({value}))"
    elif column_type.startswith(("list", "map", "struct")):
        value = f"{value}::VARCHAR"
    elif column_type != "string":
        return value
    cut = f"left({value}, {_LONGEST_VALUE}) || '…'"
    return f"CASE WHEN length({value}) > {_LONGEST_VALUE} THEN {cut} ELSE {value} END"
