"""The types of a sample's fields. Every value counts, and the load's own typing has the last word."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.contract import FileRefused
from pipelines.plane.records.readers import format_of
from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.plane.records.surveying import given_spelling, survey
from pipelines.plane.records.values import (
    NATIVE,
    NUMERIC_DATE,
    Spelling,
    number_pattern,
    tidy_number,
    trimmed,
    typed,
)
from pipelines.spec.column_types import MAX_PRECISION, ColumnType, DecimalType, Primitive

_TIMESTAMP = Primitive("timestamp")
_MONEY_SCALES = range(2, 5)  # a number with more places is taken for a measurement
_USUAL_PRECISION = 18
_DIGITS_OF_A_DOUBLE = 17
# A postcode, a telephone number, an IP address or 12E34 would lose something as a number.
_CODE = r"-?0\d.*|\+\d+|\+?\d+( \d+)+|\d+(\.\d+){3}|\d+[eE]\d+"
_MARKS_ITS_NUMBERS = ("json", "jsonl", "parquet")
# With every digit but 0 made a 1, a number or a date still looks like one, and few values are left to judge.
_SHAPE = "translate(given, '23456789', '11111111')"
_FEW = 2  # different values, such as N/A and -


@dataclass
class Typing:
    kinds: dict[int, ColumnType] = field(default_factory=dict)  # by the field's place. The rest are strings
    options: dict[str, str] = field(default_factory=dict)  # what the sample settles, and a later file may not
    empty: list[int] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)  # why a field stays a string


def infer_types(reading: Reading, records: Records, texts: list[int]) -> Typing:
    """Of the fields at `texts`, whose values are VARCHAR."""
    typing = Typing()
    looks = _tally(reading, records, {number: _looks(reading) for number in texts})
    for number, found in looks.items():
        if not found["all"]:
            typing.empty.append(number)
        elif kind := _first_guess(reading, found):
            typing.kinds[number] = kind
        elif found["odd"] is not None and max(found["numbers"], found["moments"]) >= max(
            found["all"] - _FEW, 1
        ):
            typing.doubts[number] = (
                f"of {found['odd'][:40]!r}. If that stands for no value, set options.nullValues to it."
            )
    spellings = _settle(reading, records, typing)
    numbers = [number for number, kind in typing.kinds.items() if kind == Primitive("double")]
    for number, found in _tally(
        reading, records, {each: _sizes(spellings[each]) for each in numbers}
    ).items():
        typing.kinds[number] = _number_type(**found)
    checks = {number: _misfit(kind, spellings[number]) for number, kind in typing.kinds.items()}
    for number, found in _tally(reading, records, checks, given="given").items():
        if found["misfit"] is not None:
            typing.doubts[number] = f"{found['misfit'][:40]!r} does not fit {typing.kinds.pop(number)}."
    typing.options = _options(records, {each: spellings[each] for each in typing.kinds}, looks)
    return typing


def _tally(
    reading: Reading, records: Records, asked: Mapping[int, Mapping[str, str]], given: str = _SHAPE
) -> dict[int, dict[str, Any]]:
    """Aggregates for each field, over each different `value` (trimmed, never blank) and its `is_native`."""
    found: dict[int, dict[str, Any]] = {}
    nulls = ", ".join(map(literal, ("", *reading.load.options.null_values)))
    alike: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for number, aggregates in asked.items():
        alike.setdefault(tuple(aggregates.items()), []).append(number)
        found[number] = dict.fromkeys(aggregates)
    # The fields go into one column, so that a statement's size does not grow with the file's width.
    for questions, numbers in alike.items():
        cells = ", ".join(
            f"{{number: {number}, given: {each.value}, is_native: {each.is_native}}}"
            for number in numbers
            for each in [records.fields[number]]
        )
        parsed = f"{records.source} WHERE ({records.problem}) IS NULL"
        rows = (
            f"FROM (SELECT unnest([{cells}], recursive := true) FROM {parsed}) WHERE given NOT IN ({nulls})"
        )
        values = f"SELECT DISTINCT number, {given} AS given, is_native FROM ({rows})"
        answers = reading.connection.execute(
            f"SELECT number, {', '.join(sql for _, sql in questions)} "
            f"FROM (SELECT *, {trimmed('given')} AS value FROM ({values})) WHERE value <> '' GROUP BY number"
        )
        for number, *answer in answers.fetchall():
            found[number] = dict(zip(found[number], answer, strict=True))
    return found


def _looks(reading: Reading) -> dict[str, str]:
    given = given_spelling(reading.load.options)
    patterns = "|".join(map(number_pattern, given.decimal_separator or ".,"))
    is_marked = "is_native" if format_of(reading) in _MARKS_ITS_NUMBERS else "true"
    is_number = (
        f"({is_marked} AND regexp_full_match({tidy_number('value')}, {literal(patterns)}) "
        f"AND (is_native OR NOT regexp_full_match(value, {literal(_CODE)})))"
    )
    orders = ["day", "month"] if given.first_in_date is None else [given.first_in_date]
    moments = (typed("value", _TIMESTAMP, Spelling(".", first, given.date_format)) for first in orders)
    has_year = (
        "true" if given.date_format else r"regexp_matches(value, '\d{4}') AND regexp_matches(value, '\D')"
    )
    is_moment = f"CASE WHEN {has_year} THEN coalesce({', '.join(moments)}) IS NOT NULL ELSE false END"
    return {
        "all": "count(*)",
        "booleans": f"count_if({is_marked} AND lower(value) IN ('true', 'false'))",
        "numbers": f"count_if({is_number})",
        "moments": f"count_if({is_moment})",
        "times": r"count_if(regexp_matches(value, '\d:\d'))",
        "zones": r"count_if(regexp_matches(value, ':\d.*(Z|UTC|[+-]\d\d(:?\d\d)?)$'))",
        "commas": "count_if(contains(value, ','))",
        "points": "count_if(contains(value, '.'))",
        "date_mark": rf"min(regexp_extract(value, '\D')) FILTER (regexp_matches(value, '{NUMERIC_DATE}'))",
        "odd": r"min(CASE WHEN NOT regexp_matches(value, '\d') THEN value END)",
    }


def _first_guess(reading: Reading, found: Mapping[str, Any]) -> ColumnType | None:
    """Every number is a double for now: its digits cannot be counted before its separator is known."""
    count = found["all"]
    if found["booleans"] == count:
        return Primitive("boolean")
    if found["moments"] == count and found["zones"] in (0, count):
        has_time = found["times"] or "%H" in (reading.load.options.date_format or "")
        return Primitive("timestamptz" if found["zones"] else "timestamp" if has_time else "date")
    return Primitive("double") if found["numbers"] == count else None


def _settle(reading: Reading, records: Records, typing: Typing) -> dict[int, Spelling]:
    """Makes a string of each field that the load would refuse as ambiguous."""
    with suppress(FileRefused):
        return survey(reading, records, typing.kinds)[0]
    clear = {}
    for number, kind in typing.kinds.items():
        with suppress(FileRefused):
            survey(reading, records, {number: kind})
            clear[number] = kind
    for number in typing.kinds.keys() - clear.keys():
        try:
            survey(reading, records, {**clear, number: typing.kinds[number]})
        except FileRefused as refusal:
            del typing.kinds[number]
            typing.doubts[number] = "it is ambiguous. " + refusal.message.removeprefix(
                f"{reading.file.name}: "
            )
    return survey(reading, records, typing.kinds)[0]


def _sizes(spelling: Spelling) -> dict[str, str]:
    parts = f"string_split(value, if(is_native, '.', {literal(spelling.decimal_separator or '.')}))"
    before, after = (rf"len(regexp_replace(coalesce({parts}[{each}], ''), '\D', '', 'g'))" for each in (1, 2))
    return {
        "whole": f"max({before})",
        "scale": f"max({after})",
        "digits": r"max(len(trim(regexp_replace(value, '\D', '', 'g'), '0')))",
        "has_exponent": "bool_or(regexp_matches(value, '[eE]'))",
    }


def _number_type(whole: int, scale: int, digits: int, has_exponent: bool) -> ColumnType:
    if has_exponent or (scale > max(_MONEY_SCALES) and digits <= _DIGITS_OF_A_DOUBLE):
        return Primitive("double")
    if not scale:
        return Primitive("integer")
    scale = min(max(scale, min(_MONEY_SCALES)), MAX_PRECISION)
    return DecimalType(_USUAL_PRECISION if whole + scale <= _USUAL_PRECISION else MAX_PRECISION, scale)


def _misfit(kind: ColumnType, spelling: Spelling) -> dict[str, str]:
    result = f"if(is_native, {typed('value', kind, NATIVE)}, {typed('value', kind, spelling)})"
    return {"misfit": f"min(CASE WHEN {result} IS NULL THEN value END)"}


def _options(
    records: Records, spellings: Mapping[int, Spelling], looks: Mapping[int, Mapping[str, Any]]
) -> dict[str, str]:
    numbers = [
        each for each in spellings if looks[each]["numbers"] and records.fields[each].is_native != "true"
    ]
    separators = {
        spellings[each].decimal_separator
        for each in numbers
        if looks[each]["commas"] or looks[each]["points"]
    }
    dates = [each for each in spellings if looks[each]["date_mark"]]
    orders = {spellings[each].first_in_date for each in dates}
    options = {}
    if len(separators) == 1 and (
        records.suggests_decimal_comma or any(looks[each]["commas"] for each in numbers)
    ):
        options["decimal_separator"] = separators.pop() or "."
    if len(orders) == 1:
        parts = ("%d", "%m", "%Y") if orders == {"day"} else ("%m", "%d", "%Y")
        options["date_format"] = looks[dates[0]]["date_mark"].join(parts)
    return options
