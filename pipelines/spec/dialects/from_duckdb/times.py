"""DuckDB's dates and times, on Spark. Both run in UTC."""

import re
from collections.abc import Mapping

from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.from_duckdb.spelling import text
from pipelines.spec.dialects.refusals import NotPortable

_MICROS = "unix_micros(CAST({0} AS TIMESTAMP_LTZ))"
_PARTS = {
    **{part: part + "({0})" for part in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "dayofmonth": "day({0})",
    **dict.fromkeys(("dow", "dayofweek", "weekday"), "dayofweek({0}) - 1"),
    "isodow": "weekday({0}) + 1",
    **dict.fromkeys(("doy", "dayofyear"), "dayofyear({0})"),
    **dict.fromkeys(("week", "weekofyear"), "weekofyear({0})"),
    "isoyear": "extract(YEAROFWEEK FROM {0})",
    "millisecond": f"pmod({_MICROS}, 60000000) div 1000",
    "microsecond": f"pmod({_MICROS}, 60000000)",
    "epoch": f"{_MICROS} / 1e6",
}
_LENGTHS = {
    "hour": 3_600_000_000,
    "minute": 60_000_000,
    "second": 1_000_000,
    "millisecond": 1000,
    "microsecond": 1,
}
# DuckDB counts the boundaries that lie between two times, and Spark the whole units.
_DIFFERENCES = {
    "year": "year({2}) - year({1})",
    "quarter": "(year({2}) - year({1})) * 4 + quarter({2}) - quarter({1})",
    "month": "(year({2}) - year({1})) * 12 + month({2}) - month({1})",
    "week": "datediff({2}, {1}) div 7",
    "day": "datediff({2}, {1})",
    **{
        unit: " - ".join(
            f"(({micros} - pmod({micros}, {length})) div {length})"
            for micros in (_MICROS.format("{2}"), _MICROS.format("{1}"))
        )
        for unit, length in _LENGTHS.items()
    },
}
_WHOLE_UNITS = {
    unit: f"({_MICROS.format('{2}')} - {_MICROS.format('{1}')}) div {length}"
    for unit, length in {"day": 86_400_000_000, **_LENGTHS}.items()
}
_TRUNCATIONS = {unit: f"date_trunc('{unit}', {{1}})" for unit in _DIFFERENCES}
_PRINTED = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "MM",
    "%-m": "M",
    "%d": "dd",
    "%-d": "d",
    "%j": "DDD",
    "%H": "HH",
    "%-H": "H",
    "%I": "hh",
    "%p": "a",
    "%M": "mm",
    "%S": "ss",
    "%f": "SSSSSS",
    "%g": "SSS",
    "%b": "MMM",
    "%B": "MMMM",
    "%a": "EEE",
    "%A": "EEEE",
}
_READ = {code: _PRINTED[code] for code in ("%Y", "%m", "%d", "%H", "%M", "%S", "%b", "%B")}


def shift(call: Call) -> str:
    interval, time = sorted(call.arguments, key=lambda argument: argument.family != "interval")
    start = f"CAST({time} AS TIMESTAMP_NTZ)"
    return f"timestampadd({interval.literal}, {'-' if call.name == '-' else ''}{interval}, {start})"


def _for_unit(call: Call, templates: Mapping[str, str]) -> str:
    unit = call.quoted(0).lower().removesuffix("s")
    if unit not in templates:
        raise NotPortable(
            f"The unit '{call.quoted(0)}' of {call.name}", f"Use one of {', '.join(templates)}."
        )
    return templates[unit]


def _format(written: str, codes: Mapping[str, str]) -> str:
    pattern, previous = "", ""
    for piece in re.findall(r"%-?.?|[^%]+", written, re.DOTALL):
        if piece.startswith("%") and (piece not in codes or codes[piece][0] == previous):
            raise NotPortable(
                f"{piece} in this format", f"Use {' '.join(codes)}, with a separator between two of a kind."
            )
        if not piece.strip("'"):
            pattern += piece * 2
        else:
            pattern += codes.get(piece) or "'" + piece.replace("'", "''") + "'"
        previous = pattern[-1]
    return text(pattern)


def _read_time(call: Call) -> str:
    if "%Y" not in call.quoted(1):
        raise NotPortable("strptime without %Y", "Add the year: the engines assume different ones.")
    # Where separators say how long it is, DuckDB takes a number without its leading zero.
    is_separated = not re.search("%[YmdHMS]%", call.quoted(1))
    short = {code: _READ[code][0] for code in ("%m", "%d", "%H", "%M", "%S") if is_separated}
    return f"to_timestamp_ntz({call.arguments[0]}, {_format(call.quoted(1), _READ | short)})"


def _zone(call: Call) -> str:
    if call.quoted(0) != "UTC" and not re.fullmatch(r"(?!Etc/)[A-Z][A-Za-z]+(/[A-Za-z_-]+)+", call.quoted(0)):
        raise NotPortable(f"The time zone '{call.quoted(0)}'", "Name a region, such as Europe/Paris.")
    if call.arguments[1].family != "timestamp" or call.quoted(0) == "UTC":
        return call.fill("convert_timezone('UTC', {0}, CAST({1} AS TIMESTAMP_NTZ))")
    remedy = "Keep it as a timestamptz: the engines read an hour that the clocks repeat differently."
    raise NotPortable("AT TIME ZONE on a timestamp without a zone", remedy)


def _series(call: Call) -> str:
    start, stop, step = call.arguments
    if step.literal not in ("week", "day", "hour", "minute") or not step.sql.isdigit() or step.sql == "0":
        raise NotPortable("This step of a series", "Step forward by a constant number of weeks or less.")
    series = f"sequence({start}, {stop}, INTERVAL {step} {step.literal})"
    if call.name == "range":
        series = f"array_remove({series}, {stop})"
    return f"CASE WHEN {start} <= {stop} THEN {series} WHEN {start} > {stop} THEN array() END"


SERIES = {"TIMESTAMP TIMESTAMP interval": _series}

RULES: Rules = {
    **{part: {"TIMESTAMP": template} for part, template in _PARTS.items() if part not in ("dow", "doy")},
    "date_part datepart": {
        "quoted TIMESTAMP": lambda call: _for_unit(call, _PARTS).format(call.arguments[1])
    },
    "date_diff datediff": {
        "quoted TIMESTAMP TIMESTAMP": lambda call: call.fill(_for_unit(call, _DIFFERENCES))
    },
    "date_trunc datetrunc": {"quoted TIMESTAMP": lambda call: call.fill(_for_unit(call, _TRUNCATIONS))},
    "date_sub": {"quoted TIMESTAMP TIMESTAMP": lambda call: call.fill(_for_unit(call, _WHOLE_UNITS))},
    "last_day": {"DATE": "last_day({0})"},
    "dayname": {"TIMESTAMP": "date_format({0}, 'EEEE')"},
    "monthname": {"TIMESTAMP": "date_format({0}, 'MMMM')"},
    "make_date": {"INTEGER INTEGER INTEGER": "make_date({all})"},
    "epoch_us": {"TIMESTAMP": _MICROS},
    "epoch_ms": {"int": "timestamp_millis({0})"},
    "date": {"DATE": "{0}"},
    "to_timestamp": {"DOUBLE": "timestamp_micros(CAST(rint({0} * 1e6) AS BIGINT))"},
    "strftime": {
        "TIMESTAMP quoted": lambda call: (
            f"date_format({call.arguments[0]}, {_format(call.quoted(1), _PRINTED)})"
        )
    },
    "strptime": {"text quoted": _read_time},
    "timezone": {"quoted timestamp|timestamptz": _zone},
    "current_date today": {"": "current_date()"},
    "now": {"": "current_timestamp()"},
}
