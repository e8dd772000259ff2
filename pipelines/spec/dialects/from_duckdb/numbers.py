"""DuckDB's arithmetic, on Spark."""

from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.from_duckdb.casts import write_cast
from pipelines.spec.dialects.from_duckdb.times import shift
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import Value, digits_of, duckdb_family

# Where a result would pass 38 digits, Spark drops decimal places down to this many.
_PLACES_KEPT = 6


def _arithmetic(call: Call) -> str:
    kinds = _decimal_operands(call) if duckdb_family(call.type) == "decimal" else [call.type, call.type]
    left, right = (
        each.sql if kind in (each.type, "") else _as(each, kind)
        for each, kind in zip(call.arguments, kinds, strict=True)
    )
    if call.name != "%":
        return f"{left} {call.name} {right}"
    if duckdb_family(call.type) == "double":
        return f"CASE WHEN {right} = 0 THEN {left} * double('nan') ELSE {left} % {right} END"
    return f"try_mod({left}, {right})"


def _as(value: Value, kind: str) -> str:
    return "NULL" if value.family == "null" else write_cast(value, kind)


def _decimal_operands(call: Call) -> list[str]:
    """Types in which Spark keeps every place. An operand too large for its own is an error."""
    (first, first_scale), (second, second_scale) = (
        (len(str(abs(each.whole))), 0) if each.whole is not None else digits_of(each.type)
        for each in call.arguments
    )
    wholes, scale = [first - first_scale, second - second_scale], digits_of(call.type)[1]
    if scale > _PLACES_KEPT:
        room = 37 - scale
        if room < 2:
            raise NotPortable("Arithmetic with over 35 decimal places", "CAST an operand to fewer places.")
        if call.name == "*" and sum(wholes) > room:
            smaller = min(*wholes, room // 2)
            wholes = [smaller, room - smaller] if wholes[0] <= wholes[1] else [room - smaller, smaller]
        wholes = [min(whole, room) for whole in wholes]
    return [
        f"DECIMAL({wholes[0] + first_scale},{first_scale})",
        f"DECIMAL({wholes[1] + second_scale},{second_scale})",
    ]


def _divide(call: Call) -> str:
    left, right = (_as(each, "DOUBLE") for each in call.arguments)
    if float(call.arguments[1].literal or 0):
        return f"{left} / {right}"
    # The power is infinity with the sign of the zero.
    return f"CASE WHEN {right} = 0 THEN {left} * power({right}, -1) ELSE {left} / {right} END"


def _round_double(call: Call) -> str:
    """DuckDB rounds the scaled double, and Spark the digits that it would print."""
    value, places = call.arguments[0], call.arguments[1].whole or 0
    if abs(places) > 22:
        raise NotPortable("Rounding a double to over 22 places")
    there, back = ("*", "/") if places >= 0 else ("/", "*")
    rounded = f"round(CAST({value} AS DOUBLE) {there} 1e{abs(places)}) {back} 1e{abs(places)}"
    return f"CASE WHEN abs({value}) < 1e280 THEN {rounded} ELSE {value} END"


def _within(function: str, outside: str) -> dict[str, str]:
    """Where DuckDB fails, Spark would give NULL or NaN."""
    failure = f"raise_error('An argument of {function} is out of its range.')"
    return {"DOUBLE": f"CASE WHEN {outside} THEN {failure} ELSE {function}({{0}}) END"}


_TIME = "date|timestamp|timestamptz"
_WHOLE_DOUBLE = "CASE WHEN abs({0}) < 4e18 THEN %s({0}) ELSE {0} END"

RULES: Rules = {
    "+": {
        "number number": _arithmetic,
        "date INTEGER": "date_add({0}, {1})",
        "INTEGER date": "date_add({1}, {0})",
        f"{_TIME} interval": shift,
        f"interval {_TIME}": shift,
    },
    "-": {
        "number": "- {0}",
        "number number": _arithmetic,
        "date INTEGER": "date_sub({0}, {1})",
        "date date": "datediff({0}, {1})",
        f"{_TIME} interval": shift,
    },
    "* %": {"number number": _arithmetic},
    "/": {"number number": _divide},
    "//": {"int int": "{0} div nullif({1}, 0)", "DOUBLE DOUBLE": "try_divide({0}, {1})"},
    "abs": {"number": "abs({0})"},
    "sign": {"DOUBLE": "signum(nanvl({0}, 0D))"},
    "round": {
        "number": "round({0})",
        "int|decimal whole": "round({0}, {1})",
        "double whole": _round_double,
    },
    "round_even": {"double zero": "rint({0})"},
    "floor": {"int|decimal": "floor({0})", "double": _WHOLE_DOUBLE % "floor"},
    "ceil ceiling": {"int|decimal": "ceil({0})", "double": _WHOLE_DOUBLE % "ceil"},
    "trunc": {
        "int": "{0}",
        "decimal": "CASE WHEN {0} < 0 THEN ceil({0}) ELSE floor({0}) END",
        "double": "CASE WHEN abs({0}) < 4e18 THEN CAST({0} AS BIGINT) ELSE {0} END",
    },
    "pow power": {"DOUBLE DOUBLE": "CASE WHEN {0} = 1 AND {1} IS NOT NULL THEN 1 ELSE power({0}, {1}) END"},
    "sqrt": _within("sqrt", "{0} < 0"),
    "ln": _within("ln", "{0} <= 0"),
    "log log10": _within("log10", "{0} <= 0"),
    "log2": _within("log2", "{0} <= 0"),
    **{name: _within(name, "abs({0}) > 1 AND NOT isnan({0})") for name in ("asin", "acos")},
    **{name: _within(name, "abs({0}) = double('inf')") for name in ("sin", "cos", "tan")},
    **{name: {"DOUBLE": name + "({0})"} for name in ("exp", "cbrt", "atan", "degrees", "radians")},
    "atan2": {"DOUBLE DOUBLE": "atan2({0}, {1})"},
    "pi": {"": "pi()"},
    "isnan": {"DOUBLE": "CASE WHEN {0} IS NOT NULL THEN isnan({0}) END"},
    "isinf": {"DOUBLE": "abs({0}) = double('inf')"},
    "isfinite": {"DOUBLE": "abs({0}) < double('inf')"},
}
