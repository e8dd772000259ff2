"""Spark's conditions, arrays, aggregates and window functions, on DuckDB."""

from pipelines.spec.dialects.conditions import CONDITIONS, WINDOW_FUNCTIONS
from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.from_spark.numbers import average_decimals, sum_decimals
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import quote_name

_OUTSIDE = "error('An index is outside its array.')"


def _named_struct(call: Call) -> str:
    names, values = call.arguments[::2], call.arguments[1::2]
    if len(names) != len(values) or not all(name.literal and name.family == "text" for name in names):
        raise NotPortable("This named_struct", "Give it a string literal before each value.")
    fields = (
        f"{quote_name(name.literal or '')} := {value}" for name, value in zip(names, values, strict=True)
    )
    return f"struct_pack({', '.join(fields)})"


def _end(call: Call) -> str:
    if not call.window:
        remedy = "Use min_by or max_by: on Spark, rows come in no order."
        raise NotPortable(f"{call.name} without a window", remedy)
    call.allow_only(nulls=True)
    return call.fill(call.name.removesuffix("_value") + "_value({0}{nulls}){over}")


RULES: Rules = {
    **CONDITIONS,
    "<=>": {"compared compared": "{0} IS NOT DISTINCT FROM {1}"},
    "nvl": {"same same": "coalesce({all})"},
    "nvl2": {"any same same": "CASE WHEN {0} IS NULL THEN {2} ELSE {1} END"},
    "nullifzero": {"number": "nullif({0}, 0)"},
    "isnotnull": {"any": "{0} IS NOT NULL"},
    "array": {"same same*": "[{all}]"},
    "named_struct": {"any*": _named_struct},
    "[]": {
        "list BIGINT": f"CASE WHEN {{1}} NOT BETWEEN 0 AND len({{0}}) - 1 AND {{0}} IS NOT NULL "
        f"THEN {_OUTSIDE} ELSE {{0}}[{{1}} + 1] END",
        "map plain": "{0}[{1}]",
    },
    "get": {"list BIGINT": "CASE WHEN {1} >= 0 THEN {0}[{1} + 1] END"},
    "element_at": {
        "list BIGINT": f"CASE WHEN abs({{1}}) NOT BETWEEN 1 AND len({{0}}) AND {{0}} IS NOT NULL "
        f"THEN {_OUTSIDE} ELSE {{0}}[{{1}}] END",
        "map plain": "{0}[{1}]",
    },
    "size cardinality array_size": {"list": "CAST(len({0}) AS INTEGER)"},
    "array_contains": {
        "flat plain": "CASE WHEN list_contains({all}) THEN true "
        "WHEN list_count({0}) = len({0}) THEN list_contains({all}) END"
    },
    "sort_array": {"flat": "list_sort({0}, 'ASC', 'NULLS FIRST')"},
    "transform": {"list lambda": "list_transform({all})"},
    "filter": {"list lambda": "list_filter({all})"},
}

_SPREADS = ("stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop")

AGGREGATES: Rules = {
    **WINDOW_FUNCTIONS,
    **{name: {"": f"CAST({name}(){{over}} AS INTEGER)"} for name in ("row_number", "rank", "dense_rank")},
    "ntile": {"natural": "CAST(ntile({0}){over} AS INTEGER)"},
    "count": {"any": "count({distinct}{0}){over}"},
    "count_if": {"boolean": "count(CASE WHEN {0} THEN 1 END){over}"},
    "sum": {
        "int": "CAST(sum({distinct}{0}){over} AS BIGINT)",
        "decimal": sum_decimals,
        "double": "sum({distinct}{0}){over}",
    },
    "avg mean": {"decimal": average_decimals, "DOUBLE": "avg({distinct}{0}){over}"},
    **{name: {"plain": name + "({distinct}{0}){over}"} for name in ("min", "max")},
    "bool_and every": {"boolean": "bool_and({0}){over}"},
    "bool_or": {"boolean": "bool_or({0}){over}"},
    **{name: {"DOUBLE": name + "({distinct}{0}){over}"} for name in _SPREADS},
    "median": {"DOUBLE": "median({0}){over}"},
    "percentile": {"DOUBLE fraction": "quantile_cont({all}){over}"},
    "max_by": {"any plain": "arg_max_null({all}){over}"},
    "min_by": {"any plain": "arg_min_null({all}){over}"},
    "first last first_value last_value": {"any": _end},
    "grouping": {"any": "CAST(grouping({0}) AS TINYINT)"},
    **{
        name: dict.fromkeys(("any", "any natural", "same natural same"), name + "({all}{nulls}){over}")
        for name in ("lag", "lead")
    },
}

REMEDIES = {
    **dict.fromkeys(
        ("hash", "xxhash64"), "Each engine has a hash of its own; use md5, or pin engine: spark."
    ),
    **dict.fromkeys(("collect_list", "collect_set"), "Its order is Spark's own, so pin engine: spark."),
    "-": "For the days between two dates, use datediff.",
    "explode": "Use it as a whole item of the select list, or in a LATERAL VIEW.",
}
