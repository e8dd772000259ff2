"""SQL that reads text as a column's type. It gives NULL for what does not fit unchanged.

Each expression tries the standard spelling first, so that a clean file pays for no other.
"""

import re
from dataclasses import dataclass

from pipelines.plane.engines.duckdb.spelling import literal, type_name
from pipelines.spec.column_types import ColumnType, DecimalType, Primitive

UNSETTLED = "headrace:unsettled"
NUMERIC_DATE = r"^(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d{4}"

_SPACE = r"[\s\p{Z}\x{FEFF}]"
_GAPS = r" '’\x{A0}\x{202F}\x{2009}"  # noqa: RUF001
_TIMES = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_ORDERS = {"day": "%d %m %Y", "month": "%m %d %Y"}
_ZONE = r"( ?(Z|UTC|[+-]\d\d(:?\d\d)?))"
_ISO = rf"\d{{4}}-\d\d-\d\d([T ]\d\d?:\d\d(:\d\d(\.\d{{1,6}}0*)?)?{_ZONE}?)?"


@dataclass(frozen=True)
class Spelling:
    """Where one of the first two is None, a value that depends on it fails the statement with UNSETTLED."""

    decimal_separator: str | None = "."
    first_in_date: str | None = ""  # day or month; empty if neither may come first
    date_format: str | None = None
    is_native: bool = False  # then an exponent is no sign that a spreadsheet dropped digits


NATIVE = Spelling(is_native=True)


def trimmed(text: str) -> str:
    return f"regexp_replace({text}, {literal(f'^{_SPACE}+|{_SPACE}+$')}, '', 'g')"


def is_blank(text: str) -> str:
    return _matches(text, f"{_SPACE}*")


def number_pattern(decimal_separator: str) -> str:
    """Of a number after `tidy_number`."""
    point, other = (r"\.", ",") if decimal_separator == "." else (",", ".")
    grouped = rf"[1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+|[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}}"
    return rf"[+-]?((\d+|{grouped})({point}\d*)?|{point}\d+)([eE][+-]?\d{{1,3}})?"


def tidy_number(text: str) -> str:
    """With its sign in front, where accountants write (12) and 12-."""
    signed = literal(r"^(?:\(([\d.,].*)\)|([\d.,].*)-|\x{2212}(.*))$")
    return rf"regexp_replace({trimmed(text)}, {signed}, '-\1\2\3')"


def typed(text: str, kind: ColumnType, spelling: Spelling = NATIVE) -> str:
    """For a type that is not nested. `text` is repeated, so it should be a column."""
    match kind:
        case Primitive("string"):
            return text
        case Primitive("binary"):
            return f"encode({text})"
        case Primitive("boolean"):
            return f"coalesce(TRY_CAST({text} AS BOOLEAN), TRY_CAST({trimmed(text)} AS BOOLEAN))"
        case Primitive("integer" | "double") | DecimalType():
            quick, other = _quick_numbers(text, kind, spelling), _number(text, kind, spelling)
        case _:
            quick, other = _quick_moments(text, kind, spelling), _moment(text, kind, spelling)
    cases = "".join(f"WHEN {test} THEN {value} " for test, value in quick.items())
    return f"CASE {cases}WHEN {text} IS NOT NULL THEN {other} END"


def _quick_numbers(text: str, kind: ColumnType, spelling: Spelling) -> dict[str, str]:
    """Tests, the cheapest first, each with the value of text that passes it."""
    cast = f"TRY_CAST({text} AS {type_name(kind)})"
    is_standard = f"{cast}::VARCHAR = {text}"
    if kind == Primitive("integer"):
        return {is_standard: cast}
    digits = kind.scale if isinstance(kind, DecimalType) else 30
    whole, fraction = r"-?\d{1,15}", rf"\d{{1,{digits}}}"
    if not digits:
        return {is_standard: cast}
    if spelling.decimal_separator == ",":
        pointed = f"TRY_CAST(replace({text}, ',', '.') AS {type_name(kind)})"
        return {_matches(text, f"{whole}(,{fraction})?"): pointed}
    plain = {_matches(text, rf"{whole}(\.{fraction})?"): cast}
    return {is_standard: cast} | plain if isinstance(kind, DecimalType) else plain


def _number(text: str, kind: ColumnType, spelling: Spelling) -> str:
    separator = spelling.decimal_separator or "."
    digits = f"replace(regexp_replace(tidy, '[^-+0-9eE{separator}]', '', 'g'), ',', '.')"
    value = let("plain", digits, _exact(kind, spelling))
    cases = f"WHEN {_matches('tidy', number_pattern(separator))} THEN {value}"
    if kind == Primitive("double"):
        cases += f" WHEN {_matches('tidy', '(?i)[+-]?(nan|inf|infinity)')} THEN TRY_CAST(tidy AS DOUBLE)"
    if spelling.decimal_separator is None:
        with_comma, with_point = (_matches("tidy", number_pattern(each)) for each in ",.")
        depends = f"regexp_matches(tidy, '[.,]') AND ({with_comma} OR contains(tidy, ',') AND {with_point})"
        cases = f"WHEN {depends} THEN error('{UNSETTLED}') {cases}"
    return let("tidy", tidy_number(text), f"CASE {cases} END")


def _exact(kind: ColumnType, spelling: Spelling) -> str:
    """Of `plain`, which has no mark but a point."""
    if kind == Primitive("double"):
        value, is_whole = "TRY_CAST(plain AS DOUBLE)", _matches("plain", r"[+-]?\d+(\.0*)?")
        is_same = f"TRY_CAST({value} AS HUGEINT) = TRY_CAST(plain AS HUGEINT)"
        is_held = f"isfinite({value}) AND ({value} <> 0 OR NOT regexp_matches(plain, '^[^eE]*[1-9]'))"
        return f"CASE WHEN if({is_whole}, {is_same}, {is_held}) THEN {value} END"
    scale = kind.scale if isinstance(kind, DecimalType) else 0
    # The digits are moved by hand: DuckDB's cast rounds, and loses digits before it applies an exponent.
    before, after = r"regexp_extract(plain, '^[+-]?(\d*)', 1)", r"regexp_extract(plain, '\.(\d*)', 1)"
    exponent = "coalesce(TRY_CAST(regexp_extract(plain, '[eE](.*)', 1) AS INTEGER), 0)"
    cut = f"greatest(len({before}) + {exponent} + {scale}, 0)::INTEGER"
    digits = f"({before} || {after})"
    units = f"repeat('0', {scale + 1}) || rpad({digits}, {cut}, '0')"
    spelled = rf"if(prefix(plain, '-'), '-', '') || regexp_replace({units}, '(\d{{{scale}}})$', '.\1')"
    is_exact = f"len(rtrim({digits}, '0')) <= {cut}"
    if kind == Primitive("integer") and not spelling.is_native:
        # 1.23457E+11 is what a spreadsheet leaves of a long number.
        is_exact += " AND NOT regexp_matches(plain, '[eE]')"
    return f"CASE WHEN {is_exact} THEN TRY_CAST({spelled} AS {type_name(kind)}) END"


def _quick_moments(text: str, kind: ColumnType, spelling: Spelling) -> dict[str, str]:
    if _has_day_after_year(spelling):
        return {}
    if kind == Primitive("date"):
        # Spelled back, because the cast takes 2026-01-1O for the first.
        day = f"TRY_CAST({text} AS DATE)"
        return {f"strlen({text}) = 10 AND {day}::VARCHAR = {text}": day}
    value = f"TRY_CAST({text} AS TIMESTAMP)"
    if kind == Primitive("timestamptz"):
        value = f"make_timestamptz(epoch_us({value}))"  # a cast would consult the time zone for each
    in_utc = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|\+00(:00)?)?"
    to_the_second = f"strlen({text}) = 19 AND {text} >= '1' AND {text} LIKE '____-__-__ __:__:__'"
    return {to_the_second: value, _matches(text, in_utc): value}


def _moment(text: str, kind: ColumnType, spelling: Spelling) -> str:
    readings, tidy, written = [], trimmed(text), spelling.date_format
    if kind == Primitive("date"):
        # A date is the one that is written. Moved to UTC, it could be the day before or after.
        tidy = rf"regexp_replace({tidy}, '(:\d\d(\.\d+)?){_ZONE}$', '\1')"
        written = written and re.sub(" ?%z$", "", written)
    if written:
        has_time = re.search("%-?[HI]", written)
        readings.append(_parsed("tidy", [written] if has_time else [written + time for time in _TIMES]))
    if not _has_day_after_year(spelling):
        # DuckDB wants seconds before an offset, and no space.
        joined = r"regexp_replace(tidy, ' ?(Z|UTC)$| ([+-])', '\2')"
        full = rf"regexp_replace({joined}, '([T ]\d\d?:\d\d)([+-]|$)', '\1:00\2')"
        readings.append(f"CASE WHEN {_matches('tidy', _ISO)} THEN TRY_CAST({full} AS TIMESTAMPTZ) END")
        readings.append(_other_spellings(spelling))
    value = f"coalesce({', '.join(readings)})"
    if kind == Primitive("date"):
        value = let("instant", value, "CASE WHEN instant::TIMESTAMP::TIME = TIME '00:00' THEN instant END")
    return f"CAST({let('tidy', tidy, value)} AS {type_name(kind)})"


def _has_day_after_year(spelling: Spelling) -> bool:
    return bool(re.match(r"%Y\W?%-?d", spelling.date_format or ""))


def _other_spellings(spelling: Spelling) -> str:
    parts = r"'^(\w+)[-/. ]+(\w+)[-/., ]+(\d+)(?:[T, ]+|$)|^(\d{4})(\d\d)(\d\d)(?:[T ]|$)'"
    spaced = rf"rtrim(regexp_replace(tidy, {parts}, '\1\4 \2\5 \3\6 '))"
    first = spelling.first_in_date
    numeric = _parsed(spaced, [_ORDERS[first] + time for time in _TIMES]) if first else "NULL"
    if first is None:
        numeric = f"error('{UNSETTLED}')"
    others = _parsed(spaced, [day + time for day in ("%Y %m %d", *_NAMED_MONTHS) for time in _TIMES])
    return f"CASE WHEN regexp_matches(tidy, '{NUMERIC_DATE}') THEN {numeric} ELSE {others} END"


def _parsed(text: str, formats: list[str]) -> str:
    value = f"try_strptime({text}, [{', '.join(map(literal, formats))}])::TIMESTAMPTZ"
    # DuckDB takes 26 for the year 26, and the word infinity for 1900.
    is_sound = "year(parsed::TIMESTAMP) >= 1000 AND regexp_matches(tidy, '[0-9]')"
    return let("parsed", value, f"CASE WHEN {is_sound} THEN parsed END")


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def let(name: str, value: str, body: str) -> str:
    """Inside a CASE, DuckDB computes a repeated expression each time."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"
