"""Typing the text of a scalar. These readers are stricter than pydantic's, which take 1_0 for ten."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache
from typing import Annotated, Any, get_args
from zoneinfo import available_timezones

from pydantic import BeforeValidator

from pipelines.spec.column_types import PrimitiveName, parse_type
from pipelines.spec.cron import parse_cron
from pipelines.spec.durations import DURATION, parse_duration, spell_duration
from pipelines.spec.names import LEVEL, LEVEL_RULE, is_table_name
from pipelines.spec.parameters import compile_pattern, read_value
from pipelines.spec.schema.shape import Refusal
from pipelines.spec.suggestions import did_you_mean

MAX_PATTERN_LENGTH = 256

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,20}")
# An editor's parser types what Headrace keeps as text, such as the 0 of `min: 0`.
ANY_SCALAR = {"type": ["string", "number", "boolean"]}


@dataclass(frozen=True)
class _Scalar(BeforeValidator):
    """A reader, with as much of its rule as a JSON Schema can say."""

    looks: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        return dict(self.looks)


def scalar(read: Callable[[str], Any], looks: Mapping[str, Any] = ANY_SCALAR) -> BeforeValidator:
    def validate(value: object) -> Any:
        if not isinstance(value, str):
            raise Refusal.wrong_type("string_type")
        return read(str(value))

    return _Scalar(validate, looks=looks)


def parsed_by(
    parse: Callable[[str], Any],
    rule: str,
    what: str,
    *,
    keep_text: bool = False,
    looks: Mapping[str, Any] = ANY_SCALAR,
) -> BeforeValidator:
    """For a parser that raises ValueError with the remedy."""

    def read(text: str) -> Any:
        try:
            value = parse(text)
        except ValueError as error:
            raise Refusal(rule, f"is '{text}', which is not {what}", str(error)) from None
        return text if keep_text else value

    return scalar(read, looks)


def one_of(words: Collection[str], rule: str = "value-unknown", *, any_case: bool = False) -> BeforeValidator:
    def read(text: str) -> str:
        word = text.lower() if any_case else text
        if word not in words:
            choices = ", ".join(filter(None, words))
            raise Refusal(rule, f"cannot be '{text}'", f"{did_you_mean(text, words)}Write one of {choices}.")
        return word

    listed = {"enum": list(words)}
    return scalar(read, {"anyOf": [listed, _in_any_case(words)]} if any_case else listed)


def matching(pattern: str | re.Pattern[str], rule: str, remedy: str) -> BeforeValidator:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise Refusal(rule, f"cannot be '{text}'", remedy)
        return text

    return scalar(read, {**ANY_SCALAR, **_matched_by(pattern)})


def whole_number(lowest: int, highest: int = 2**31 - 1) -> BeforeValidator:
    def read(text: str) -> int:
        remedy = f"Write a whole number from {lowest} to {highest}."
        if not _WHOLE_NUMBER.fullmatch(text):
            raise Refusal("wrong-type", f"is '{text}', which is not a whole number", remedy)
        if not lowest <= int(text) <= highest:
            raise Refusal("out-of-range", f"cannot be {text}", remedy)
        return int(text)

    bounds = {"minimum": lowest, "maximum": highest}
    return scalar(read, {"type": ["integer", "string"], **bounds, **_matched_by(_WHOLE_NUMBER)})


def number(lowest: float, highest: float = math.inf) -> BeforeValidator:
    def read(text: str) -> float:
        bounds = f"from {lowest} to {highest}" if math.isfinite(highest) else f"of at least {lowest}"
        if not _NUMBER.fullmatch(text):
            raise Refusal("wrong-type", f"is '{text}', which is not a number", f"Write a number {bounds}.")
        if not (lowest <= float(text) <= highest and math.isfinite(float(text))):
            raise Refusal("out-of-range", f"cannot be {text}", f"Write a finite number {bounds}.")
        return float(text)

    limits = {"minimum": lowest, **({"maximum": highest} if math.isfinite(highest) else {})}
    return scalar(read, {"type": ["number", "string"], **limits, **_matched_by(_NUMBER)})


def duration(*, allow_zero: bool = True, longest: timedelta = timedelta.max) -> BeforeValidator:
    def read(text: str) -> timedelta:
        try:
            value = parse_duration(text)
        except ValueError as error:
            raise Refusal("duration-invalid", f"cannot be '{text}'", str(error)) from None
        if not value and not allow_zero:
            raise Refusal("out-of-range", "cannot be zero", "Write a longer duration, or leave it out.")
        if value > longest:
            raise Refusal("out-of-range", f"cannot be {text}", f"Write at most {spell_duration(longest)}.")
        return value

    return scalar(read, {"type": "string", **_matched_by(DURATION), "examples": ["30s", "45m", "1h30m"]})


def _matched_by(pattern: str | re.Pattern[str]) -> dict[str, str]:
    text = pattern if isinstance(pattern, str) else pattern.pattern
    # In an editor's JavaScript, \w knows only ASCII, and Python's own flags and named groups are errors.
    return {} if re.search(r"\\w|\(\?[A-Za-z]", text) else {"pattern": f"^(?:{text})$"}


def _in_any_case(words: Collection[str]) -> dict[str, str]:
    spelt = (re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word) for word in words)
    return {"type": "string", **_matched_by("|".join(spelt))}


def _read_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("Write true or false.")
    return text.lower() == "true"


@cache
def _zones() -> frozenset[str]:
    # Abbreviations such as EST are in the zone database too, but follow no place's clock changes.
    return frozenset({"UTC", *(zone for zone in available_timezones() if "/" in zone)})


def read_zone(text: str) -> str:
    if text and text not in _zones():
        raise ValueError(f"{did_you_mean(text, _zones())}Write UTC, or a place such as Europe/London.")
    return text or "UTC"


def _read_pattern(text: str) -> None:
    if len(text) > MAX_PATTERN_LENGTH:
        raise ValueError(f"Shorten it to {MAX_PATTERN_LENGTH} characters.")
    try:
        compile_pattern(text)
    except ValueError as error:
        raise ValueError(f"Write RE2 syntax, which has no lookaround or backreferences: {error}.") from None


def _read_table_name(text: str) -> str:
    if not is_table_name(text):
        raise ValueError(f"Write layer.table or layer.schema.table, each level {LEVEL_RULE}.")
    return text


_BOOLEAN_LOOKS = {**_in_any_case(("true", "false")), "type": ["boolean", "string"]}
_TABLE_LOOKS = {"type": "string", **_matched_by(rf"{LEVEL.pattern}(\.{LEVEL.pattern}){{1,2}}")}
_TYPE_LOOKS = {"type": "string", "examples": [*get_args(PrimitiveName), "decimal(18,2)", "list<string>"]}

Boolean = Annotated[bool, parsed_by(_read_boolean, "wrong-type", "a boolean", looks=_BOOLEAN_LOOKS)]
Date = Annotated[date, parsed_by(lambda text: read_value("date", text), "wrong-type", "a date")]
Duration = Annotated[timedelta, duration()]
PositiveDuration = Annotated[timedelta, duration(allow_zero=False)]
Zone = Annotated[str, parsed_by(read_zone, "timezone-unknown", "an IANA time zone")]
CronText = Annotated[str, parsed_by(parse_cron, "cron-invalid", "a schedule", keep_text=True)]
Pattern = Annotated[str, parsed_by(_read_pattern, "pattern-invalid", "a pattern", keep_text=True)]
TypeText = Annotated[
    str, parsed_by(lambda text: str(parse_type(text)), "column-type", "a column type", looks=_TYPE_LOOKS)
]
TableName = Annotated[str, parsed_by(_read_table_name, "name-invalid", "a table's name", looks=_TABLE_LOOKS)]
ResourceName = Annotated[str, matching(LEVEL, "name-invalid", f"Use {LEVEL_RULE}.")]
VolumeName = Annotated[
    str,
    matching(r"\.".join([LEVEL.pattern] * 3), "name-invalid", "Write layer.schema.volume, in lower case."),
]
