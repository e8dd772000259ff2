"""Spark's arithmetic, on DuckDB. A decimal result has the digits that Spark's rules give it."""

from decimal import Decimal

from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.from_spark.times import shift
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import Value, digits_of


def _unless_by_zero(result: str, left: object = "{0}", right: object = "{1}") -> str:
    return f"CASE WHEN {right} = 0 AND {left} IS NOT NULL THEN error('Division by zero.') ELSE {result} END"


def _digits(value: Value) -> tuple[int, int]:
    if value.whole is not None:
        return len(str(abs(value.whole))), 0
    return (20, 0) if value.type == "BIGINT" else digits_of(value.type)


def _fitted(precision: int, scale: int) -> tuple[int, int]:
    """Past 38 digits Spark gives up places, but keeps six."""
    return (precision, scale) if precision <= 38 else (38, max(38 - precision + scale, min(scale, 6)))


def _decimal(call: Call) -> str:
    left, right = call.arguments
    (first, first_scale), (second, second_scale) = _digits(left), _digits(right)
    wholes, scale = (first - first_scale, second - second_scale), max(first_scale, second_scale)
    if call.name in ("/", "try_divide"):
        scale = max(6, first_scale + second + 1)
        quotient = _quotient(left, right, *_fitted(wholes[0] + second_scale + scale, scale))
        return quotient if call.name == "try_divide" else _unless_by_zero(quotient, left, right)
    precision, scale = _fitted(
        *{
            "*": (first + second + 1, first_scale + second_scale),
            "%": (min(wholes) + scale, scale),
        }.get(call.name, (max(wholes) + scale + 1, scale))
    )
    # Left to itself, DuckDB would keep the result within 18 digits.
    wide = f"CAST({left} AS DECIMAL(38,{first_scale}))" if precision > 18 else left.sql
    result = f"CAST({wide} {call.name} {right} AS DECIMAL({precision},{scale}))"
    return _unless_by_zero(result, left, right) if call.name == "%" else result


def _quotient(left: Value, right: Value, precision: int, scale: int) -> str:
    """Exactly, in integers: DuckDB divides decimals as doubles. NULL for a divisor of zero."""
    shifted = scale + digits_of(right.type)[1] - digits_of(left.type)[1]
    top, bottom = (
        f"(CAST(replace(CAST({value} AS VARCHAR), '.', '') AS HUGEINT) * {10 ** max(places, 0)})"
        for value, places in ((left, shifted), (right, -shifted))
    )
    units = f"(2 * {top} + sign({top}) * abs({bottom})) // (2 * {bottom})"
    unit = f"CAST('{Decimal(1).scaleb(-scale):f}' AS DECIMAL(38,{scale}))"
    return f"CAST(CAST({units} AS DECIMAL(38,0)) * {unit} AS DECIMAL({precision},{scale}))"


def sum_decimals(call: Call) -> str:
    call.allow_only(distinct=True)
    precision, scale = digits_of(call.arguments[0].type)
    return call.fill(f"CAST(sum({{distinct}}{{0}}){{over}} AS DECIMAL({min(precision + 10, 38)},{scale}))")


def average_decimals(call: Call) -> str:
    precision, scale = digits_of(call.arguments[0].type)
    total = Value(sum_decimals(call), call.arguments[0].type)
    count = Value(call.fill("count({distinct}{0}){over}"), "BIGINT")
    return _quotient(total, count, min(precision + 4, 38), min(scale + 4, 38))


def _round(call: Call) -> str:
    value, places = call.arguments[0], call.arguments[1].whole or 0 if len(call.arguments) > 1 else 0
    if value.family == "int":
        return f"round({value}, {places})"
    if not 0 <= places <= 20:
        raise NotPortable("Rounding to these places", "Round to between 0 and 20 places.")
    if value.family == "decimal":
        precision, scale = digits_of(value.type)
        kept = min(scale, places)
        return f"CAST({value} AS DECIMAL({min(precision - scale + 1 + kept, 38)},{kept}))"
    # Spark rounds the digits that it would print.
    digits = f"CAST(CAST(CAST({value} AS DOUBLE) AS VARCHAR) AS DECIMAL(38,{places}))"
    return (
        f"CASE WHEN abs({value}) < 1e17 THEN CAST(CAST({digits} AS VARCHAR) AS {value.type}) ELSE {value} END"
    )


def _whole_decimal(call: Call) -> str:
    precision, scale = digits_of(call.arguments[0].type)
    return call.fill(
        f"CAST({call.name}({{0}}) AS DECIMAL({precision - scale + 1 if scale else precision},0))"
    )


_EXACT = "int|decimal int|decimal"
_TIME = "date|timestamp|timestamptz"
_NAN = "CAST('nan' AS DOUBLE)"
_WHOLE = {"decimal": _whole_decimal}

RULES: Rules = {
    "+": {
        "int int": "{0} + {1}",
        _EXACT: _decimal,
        "DOUBLE DOUBLE": "{0} + {1}",
        "date INTEGER": "{0} + {1}",
        f"{_TIME} interval": shift,
    },
    "-": {
        "number": "- {0}",
        "int int": "{0} - {1}",
        _EXACT: _decimal,
        "DOUBLE DOUBLE": "{0} - {1}",
        "date INTEGER": "{0} - {1}",
        f"{_TIME} interval": shift,
    },
    "*": {"int int": "{0} * {1}", _EXACT: _decimal, "DOUBLE DOUBLE": "{0} * {1}"},
    "/": {
        "int int": _unless_by_zero("{0} / {1}"),
        _EXACT: _decimal,
        "DOUBLE DOUBLE": _unless_by_zero("{0} / {1}"),
    },
    "try_divide": {
        "int int": "{0} / nullif({1}, 0)",
        _EXACT: _decimal,
        "DOUBLE DOUBLE": "{0} / nullif({1}, 0)",
    },
    "%": {
        "int int": _unless_by_zero("{0} % {1}"),
        _EXACT: _decimal,
        "DOUBLE DOUBLE": _unless_by_zero("{0} % {1}"),
    },
    "//": {"BIGINT BIGINT": _unless_by_zero("{0} // {1}")},
    "abs": {"number": "abs({0})"},
    "sign signum": {"DOUBLE": "CASE WHEN isnan({0}) THEN {0} ELSE sign({0}) END"},
    "round": {"int": _round, "int whole": _round, "decimal|double": _round, "decimal|double whole": _round},
    "floor": {"int": "CAST({0} AS BIGINT)", "double": "CAST(floor({0}) AS BIGINT)", **_WHOLE},
    "ceil ceiling": {"int": "CAST({0} AS BIGINT)", "double": "CAST(ceil({0}) AS BIGINT)", **_WHOLE},
    "pow power": {
        "DOUBLE DOUBLE": f"CASE WHEN abs({{0}}) = 1 AND NOT isfinite({{1}}) THEN {_NAN} ELSE pow({{all}}) END"
    },
    "sqrt": {"DOUBLE": f"CASE WHEN {{0}} < 0 THEN {_NAN} ELSE sqrt({{0}}) END"},
    "exp": {"DOUBLE": "exp({0})"},
    "ln log": {"DOUBLE": "CASE WHEN {0} > 0 THEN ln({0}) END"},
    **{name: {"DOUBLE": f"CASE WHEN {{0}} > 0 THEN {name}({{0}}) END"} for name in ("log10", "log2")},
    "isnan": {"DOUBLE": "coalesce(isnan({0}), false)"},
}
