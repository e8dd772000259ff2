"""The values of a run's parameters: checked against their declarations, and spelled one way.

No message here repeats a value, because messages reach logs and values must not.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal

import re2

from pipelines.spec.plans import Parameter, ParameterType
from pipelines.spec.suggestions import did_you_mean

MAX_STRING_LENGTH = 4096
MAX_DECIMAL_SCALE = 9
MAX_DECIMAL_WHOLE_DIGITS = 29

# Python's own parsers also take 1_0, 20260701 and other scripts' digits, so a pattern goes first.
_INTEGER = re.compile(r"[+-]?[0-9]{1,40}")
_DECIMAL = re.compile(r"[+-]?(?P<whole>[0-9]+)(\.[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIMESTAMP = re.compile(
    _DATE.pattern + r"[Tt][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6}0{0,3})?([Zz]|[+-][0-9]{2}:[0-5][0-9])"
)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class ResolvedValue:
    name: str
    type: ParameterType
    value: str | None
    source: Literal["given", "default", "unset"]


class InvalidValues(Exception):
    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return " ".join(f"Parameter {name}: {problem}" for name, problem in self.problems.items())


def resolve_values(parameters: Sequence[Parameter], given: Mapping[str, str]) -> tuple[ResolvedValue, ...]:
    """A value for every parameter, in name order. Raises InvalidValues with every problem at once."""
    declared = {parameter.name: parameter for parameter in parameters}
    problems = {}
    resolved = []
    for name in sorted({*declared, *given}):
        try:
            if name not in declared:
                takes = f"It takes {', '.join(declared)}." if declared else "It takes none."
                raise ValueError(f"The pipeline has no such parameter. {did_you_mean(name, declared)}{takes}")
            resolved.append(_resolve(declared[name], given.get(name)))
        except ValueError as error:
            # The name is the caller's text, and may not be printable.
            problems[_NOT_TEXT.sub("?", name)] = str(error)
    if problems:
        raise InvalidValues(problems)
    return tuple(resolved)


def check_value(parameter: Parameter, text: str) -> str:
    """`text` in the type's own spelling. Raises ValueError if the type or a constraint refuses it."""
    value = read_value(parameter.type, text)
    if parameter.type == "enum" and value not in parameter.values:
        raise ValueError(f"Must be one of {', '.join(parameter.values)}.")
    if parameter.type == "string":
        longest = parameter.max_length or MAX_STRING_LENGTH
        if len(value) > longest:
            raise ValueError(f"Must be at most {longest} characters long.")
        if parameter.pattern is not None and not compile_pattern(parameter.pattern).fullmatch(value):
            raise ValueError(f"Must match the pattern {parameter.pattern} from start to end.")
    if parameter.type == "decimal":
        scale = MAX_DECIMAL_SCALE if parameter.scale is None else parameter.scale
        if -value.as_tuple().exponent > scale:
            raise ValueError(f"Must have at most {scale} digits after the point.")
    if parameter.min is not None and value < read_value(parameter.type, parameter.min):
        raise ValueError(f"Must be at least {parameter.min}.")
    if parameter.max is not None and value > read_value(parameter.type, parameter.max):
        raise ValueError(f"Must be at most {parameter.max}.")
    return _spell(value)


def read_value(parameter_type: ParameterType, text: str) -> Any:
    """The Python value that `text` spells. Raises ValueError, saying how the type is spelled."""
    return _READERS[parameter_type](text)


def compile_pattern(pattern: str) -> Any:
    """RE2 matches in linear time, so no pattern can stall a start. Raises ValueError."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None


def _resolve(parameter: Parameter, text: str | None) -> ResolvedValue:
    if text is not None:
        return ResolvedValue(parameter.name, parameter.type, check_value(parameter, text), "given")
    if parameter.required:
        raise ValueError("Is required: give it a value.")
    if parameter.default is None:
        return ResolvedValue(parameter.name, parameter.type, None, "unset")
    return ResolvedValue(parameter.name, parameter.type, check_value(parameter, parameter.default), "default")


def _spell(value: object) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case Decimal():
            return format(value if value else value.copy_abs(), "f")
        case datetime():
            text = value.replace(tzinfo=None).isoformat()
            return f"{text.rstrip('0') if value.microsecond else text}Z"
    return str(value)


def _read_text(text: str) -> str:
    if _NOT_TEXT.search(text):
        raise ValueError("Must be Unicode text with no NUL character.")
    return text


def _read_integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError("Must be a whole number in plain digits, such as 42.")
    if not -(2**63) <= int(text) < 2**63:
        raise ValueError("Must be a whole number that fits in 64 bits.")
    return int(text)


def _read_decimal(text: str) -> Decimal:
    match = _DECIMAL.fullmatch(text)
    if not match:
        raise ValueError("Must be a number in plain digits with a point for any fraction, such as 12.50.")
    if len(match["whole"].lstrip("0")) > MAX_DECIMAL_WHOLE_DIGITS:
        raise ValueError(f"Must have at most {MAX_DECIMAL_WHOLE_DIGITS} digits before the point.")
    return Decimal(text)


def _read_boolean(text: str) -> bool:
    if text not in ("true", "false"):
        raise ValueError("Must be true or false.")
    return text == "true"


def _read_date(text: str) -> date:
    with suppress(ValueError):
        if _DATE.fullmatch(text):
            return date.fromisoformat(text)
    raise ValueError("Must be a calendar date written YYYY-MM-DD.")


def _read_timestamp(text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        if _TIMESTAMP.fullmatch(text):
            return datetime.fromisoformat(text.upper()).astimezone(UTC)
    raise ValueError(
        "Must be a time with its offset, written YYYY-MM-DDThh:mm:ssZ or YYYY-MM-DDThh:mm:ss+hh:mm, "
        "and no finer than microseconds."
    )


_READERS: dict[ParameterType, Callable[[str], Any]] = {
    "string": _read_text,
    "enum": _read_text,
    "integer": _read_integer,
    "decimal": _read_decimal,
    "boolean": _read_boolean,
    "date": _read_date,
    "timestamp": _read_timestamp,
}
