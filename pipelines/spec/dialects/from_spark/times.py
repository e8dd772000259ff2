"""Spark's dates and times, on DuckDB. Both run in UTC."""

import re
from collections.abc import Mapping

from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import quote_text

_PARTS = {
    name: f"CAST({template} AS INTEGER)"
    for name, template in {
        **{part: part + "({0})" for part in ("year", "quarter", "month", "day", "hour", "minute", "second")},
        "dayofmonth": "day({0})",
        "dayofyear": "dayofyear({0})",
        "weekofyear": "week({0})",
        "dayofweek": "dayofweek({0}) + 1",
        "weekday": "isodow({0}) - 1",
    }.items()
}
_FIELDS = {
    **{part: _PARTS[part] for part in ("year", "quarter", "month", "day", "hour", "minute", "dayofweek")},
    "week": _PARTS["weekofyear"],
    "dow": _PARTS["dayofweek"],
    "doy": _PARTS["dayofyear"],
    "second": "CAST(microsecond({0}) * 0.000001 AS DECIMAL(8,6))",
}
_DAYS_OR_MORE = {unit: unit for unit in ("year", "quarter", "month", "week")} | {
    "yyyy": "year",
    "mm": "month",
}
_UNITS = _DAYS_OR_MORE | {unit: unit for unit in ("day", "hour", "minute", "second")}
_READ = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
_PRINTED = _READ | {
    "yy": "%y",
    "M": "%-m",
    "d": "%-d",
    "H": "%-H",
    "hh": "%I",
    "a": "%p",
    "DDD": "%j",
    "MMM": "%b",
    "MMMM": "%B",
    "E": "%a",
    "EEE": "%a",
    "EEEE": "%A",
    "SSS": "%g",
    "SSSSSS": "%f",
}


def shift(call: Call) -> str:
    time, interval = call.arguments
    result = f"CAST({time} AS TIMESTAMP) {call.name} INTERVAL ({interval}) {interval.literal}"
    is_whole_days = interval.literal in ("year", "quarter", "month", "week", "day")
    kind = "TIMESTAMPTZ" if time.family == "date" and not is_whole_days else time.type
    return f"CAST({result} AS {kind})"


def _choose(call: Call, index: int, choices: Mapping[str, str]) -> str:
    if call.quoted(index).lower() not in choices:
        raise NotPortable(
            f"The unit '{call.quoted(index)}' of {call.name}", f"Use one of {', '.join(choices)}."
        )
    return choices[call.quoted(index).lower()]


def _format(written: str, codes: Mapping[str, str]) -> str:
    converted = ""
    for found in re.finditer(r"([A-Za-z])\1*|'[^']+'(?!')|.", written, re.DOTALL):
        piece = found[0]
        if piece not in codes and (found[1] or piece in "'[]{}#"):
            raise NotPortable(f"{piece} in this format", f"Use {' '.join(codes)}.")
        converted += codes.get(piece) or piece.strip("'").replace("%", "%%")
    return quote_text(converted)


def _read_time(call: Call) -> str:
    if "yyyy" not in call.quoted(1):
        raise NotPortable(f"{call.name} without yyyy", "Add the year: the engines assume different ones.")
    value, pattern = call.arguments[0], _format(call.quoted(1), _READ)
    time = f"strptime({value}, {pattern})"
    # DuckDB would also take a number without its leading zero.
    refusal = "error('A text does not fit its format.')"
    checked = f"CASE WHEN strftime({time}, {pattern}) <> {value} THEN {refusal} ELSE {time} END"
    return f"CAST({checked} AS {'DATE' if call.name == 'to_date' else 'TIMESTAMPTZ'})"


RULES: Rules = {
    **{part: {"TIMESTAMP": template} for part, template in _PARTS.items()},
    "date_part datepart": {
        "quoted TIMESTAMP": lambda call: _choose(call, 0, _FIELDS).format(call.arguments[1])
    },
    "date_trunc": {
        "quoted TIMESTAMPTZ": lambda call: f"date_trunc('{_choose(call, 0, _UNITS)}', {call.arguments[1]})"
    },
    "trunc": {
        "DATE quoted": lambda call: (
            f"CAST(date_trunc('{_choose(call, 1, _DAYS_OR_MORE)}', {call.arguments[0]}) AS DATE)"
        )
    },
    "date_add dateadd": {"DATE INTEGER": "{0} + {1}"},
    "date_sub": {"DATE INTEGER": "{0} - {1}"},
    "datediff date_diff": {"DATE DATE": "CAST({0} - {1} AS INTEGER)"},
    "add_months": {"DATE INTEGER": "CAST({0} + INTERVAL ({1}) MONTH AS DATE)"},
    "last_day": {"DATE": "last_day({0})"},
    "make_date": {"INTEGER INTEGER INTEGER": "make_date({all})"},
    "date": {"DATE": "{0}"},
    "to_date": {"DATE": "{0}", "text quoted": _read_time},
    "to_timestamp": {"TIMESTAMPTZ": "{0}", "text quoted": _read_time},
    "date_format": {
        "TIMESTAMP quoted": lambda call: f"strftime({call.arguments[0]}, {_format(call.quoted(1), _PRINTED)})"
    },
    "unix_micros": {"timestamptz": "epoch_us({0})"},
    "unix_timestamp": {"timestamptz": "epoch_us({0}) // 1000000"},
    "from_unixtime": {"BIGINT": "strftime(make_timestamp({0} * 1000000), '%Y-%m-%d %H:%M:%S')"},
    "current_date": {"": "current_date"},
    "now current_timestamp": {"": "now()"},
}
