"""DuckDB's aggregates and window functions, on Spark."""

from pipelines.spec.dialects.conditions import WINDOW_FUNCTIONS
from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.from_duckdb.casts import write_cast
from pipelines.spec.dialects.refusals import NotPortable

KEEPING_NULLS = (
    "list",
    "array_agg",
    "first",
    "last",
    "first_value",
    "last_value",
    "nth_value",
    "lag",
    "lead",
)


def _in_order(call: Call) -> str:
    """The values as a list, NULL among them. Spark's own list drops NULL and has no ORDER BY."""
    call.allow_only(distinct=True, order=True)
    if not call.order:
        remedy = f"Write {call.name}(… ORDER BY …): on Spark, rows come in no order."
        raise NotPortable(f"{call.name} without an ORDER BY of its own", remedy)
    fields, comparisons = [f"'value', {call.arguments[0]}"], []
    for index, key in enumerate(call.order):
        fields.append(f"'key{index}', {key.value}")
        one, other = f"_one.key{index}", f"_other.key{index}"
        null, lower = (-1 if key.nulls_first else 1), (1 if key.descending else -1)
        comparisons.append(
            f"WHEN NOT {one} <=> {other} THEN CASE WHEN {one} IS NULL THEN {null} "
            f"WHEN {other} IS NULL THEN {-null} WHEN {one} < {other} THEN {lower} ELSE {-lower} END"
        )
    rows = f"collect_list(named_struct({', '.join(fields)})){call.suffix}"
    ordered = f"array_sort({rows}, (_one, _other) -> CASE {' '.join(comparisons)} ELSE 0 END)"
    values = f"transform({ordered}, _row -> _row.value)"
    return f"array_distinct({values})" if call.distinct else values


def _list(call: Call) -> str:
    return f"CASE WHEN count(1){call.suffix} > 0 THEN {_in_order(call)} END"


def _joined(call: Call) -> str:
    separator = call.arguments[1].sql if len(call.arguments) > 1 else "','"
    return (
        call.fill("CASE WHEN count({0}){over} > 0 THEN ") + f"array_join({_in_order(call)}, {separator}) END"
    )


def _end(call: Call) -> str:
    if call.window and not call.order:
        call.allow_only(nulls=True)
        return call.fill(call.name + "_value({0}){nulls}{over}")
    return f"try_element_at({_in_order(call)}, {1 if call.name == 'first' else -1})"


def _neighbour(call: Call) -> str:
    call.allow_only(nulls=True)
    value, offset, default = call.arguments
    # DuckDB gives the default the type of the value.
    fallback = (
        default.sql
        if default.type in (value.type, "NULL") or not value.type
        else write_cast(default, value.type)
    )
    return f"{call.name}({value}, {offset}, {fallback})" + call.fill("{nulls}{over}")


def _sum_decimals(call: Call) -> str:
    """Spark would give the sum only ten more digits than its values have."""
    call.allow_only(distinct=True)
    return call.fill(f"sum({{distinct}}CAST({{0}} AS {call.type})){{over}}")


_SPREADS = ("stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop")

RULES: Rules = {
    **WINDOW_FUNCTIONS,
    "count": {"any": "count({distinct}{0}){over}"},
    "count_if countif": {"BOOLEAN": "sum(CAST({0} AS INT)){over}"},
    "sum": {
        "int|double": "sum({distinct}{0}){over}",
        "decimal": _sum_decimals,
        "boolean": "sum({distinct}CAST({0} AS INT)){over}",
    },
    # Spark's own average of decimals keeps only four more places.
    "avg mean": {
        "decimal": "try_divide(CAST(sum({distinct}{0}){over} AS DOUBLE), count({distinct}{0}){over})",
        "int|double": "avg({distinct}{0}){over}",
    },
    **{name: {"plain": name + "({distinct}{0}){over}"} for name in ("min", "max")},
    **{name: {"boolean": name + "({0}){over}"} for name in ("bool_and", "bool_or")},
    **{name: {"DOUBLE": name + "({distinct}{0}){over}"} for name in _SPREADS},
    **{name: {"DOUBLE DOUBLE": name + "({all}){over}"} for name in ("covar_pop", "covar_samp")},
    "median": {"int|double": "percentile({0}, 0.5){over}"},
    "quantile_cont": {"int|double fraction": "percentile({0}, {1}){over}"},
    "any_value": {"any": "any_value({0}, true){over}"},
    "arg_max max_by": {"any plain": "max_by({0}, CASE WHEN {0} IS NOT NULL THEN {1} END){over}"},
    "arg_min min_by": {"any plain": "min_by({0}, CASE WHEN {0} IS NOT NULL THEN {1} END){over}"},
    "list array_agg": {"any": _list},
    "string_agg listagg group_concat": {"VARCHAR": _joined, "VARCHAR quoted": _joined},
    "first last": {"any": _end},
    "grouping": {"any": "grouping({0})"},
    **{name: {"any": name + "({0}){nulls}{over}"} for name in ("first_value", "last_value")},
    "nth_value": {"any natural": "nth_value({all}){nulls}{over}"},
    **{
        name: {
            "any": name + "({0}){nulls}{over}",
            "any natural": name + "({all}){nulls}{over}",
            "any natural any": _neighbour,
        }
        for name in ("lag", "lead")
    },
}
