"""DuckDB's conditions, lists and maps, on Spark; and what to write for some functions that have no rule."""

from pipelines.spec.dialects.conditions import CONDITIONS
from pipelines.spec.dialects.direction import Call, Rules
from pipelines.spec.dialects.from_duckdb.times import SERIES
from pipelines.spec.dialects.refusals import NotPortable

_ELEMENT = "try_element_at({0}, nullif({1}, 0))"
_FIRST = "greatest(CASE WHEN {1} < 0 THEN array_size({0}) + {1} + 1 ELSE {1} END, 1)"
_LAST = "CASE WHEN {2} < 0 THEN array_size({0}) + {2} + 1 ELSE {2} END"
_LENGTH = f"greatest({_LAST} - {_FIRST} + 1, 0)"
_SLICE = f"CASE WHEN {{1}} + {{2}} IS NOT NULL THEN slice({{0}}, {_FIRST}, {_LENGTH}) END"
_JOINED = "CASE WHEN array_size(array_compact({0})) > 0 OR array_size({0}) = 0 THEN array_join({all}) END"


def _series(call: Call) -> str:
    bounds = [argument.sql for argument in call.arguments]
    start, stop = bounds[:2] if len(bounds) > 1 else ("0", bounds[0])
    step = call.arguments[2].whole if len(bounds) > 2 else 1
    if not step:
        raise NotPortable("A series with a step of 0")
    towards, last = ("<=", f"{stop} - 1") if step > 0 else (">=", f"{stop} + 1")
    last = last if call.name == "range" else stop
    series = f"sequence(CAST({start} AS BIGINT), CAST({last} AS BIGINT), {step}L)"
    return (
        f"CASE WHEN {start} {towards} {last} THEN {series} WHEN {start} + {stop} IS NOT NULL THEN array() END"
    )


def _contains(call: Call) -> str:
    elements, value = call.arguments
    if elements.type and value.type and value.family not in ("null", elements.element.family):
        raise NotPortable(
            f"Looking for a {value.type} in a {elements.type}", "CAST it to the elements' type."
        )
    return call.fill("CASE WHEN {1} IS NOT NULL THEN array_contains(array_compact({0}), {1}) END")


RULES: Rules = {
    **CONDITIONS,
    "<=>": {"compared compared": "{0} <=> {1}"},
    "error": {"text": "raise_error({0})"},
    "list_value": {"same*": "array({all})"},
    "[]": {"list INTEGER": _ELEMENT, "map plain": "try_element_at({0}, {1})"},
    "list_extract list_element array_extract": {"list INTEGER": _ELEMENT},
    "list_slice array_slice": {"list INTEGER INTEGER": _SLICE},
    "array_length": {"list": "array_size({0})"},
    "list_contains array_contains list_has": {"list plain": _contains},
    "list_transform list_apply array_transform": {"list lambda": "transform({all})"},
    "list_filter array_filter": {"list lambda": "filter({all})"},
    "list_sort array_sort": {"flat": "array_sort({0})"},
    "list_min": {"flat": "array_min({0})"},
    "list_max": {"flat": "array_max({0})"},
    "array_to_string": {"texts quoted": _JOINED},
    "map_keys": {"map": "map_keys({0})"},
    "map_values": {"map": "map_values({0})"},
    "range generate_series": {"int": _series, "int int": _series, "int int whole": _series, **SERIES},
}

_NO_CHANCE = "No two engines draw the same values; derive one from a key with md5."
_LITERAL_PATTERN = "Write the pattern and the replacement as string literals."
REMEDIES = {
    "hash": "Each engine has a hash of its own; use md5 or sha256.",
    **dict.fromkeys(("random", "uuid", "gen_random_uuid"), _NO_CHANCE),
    "approx_count_distinct": "Use count(DISTINCT …).",
    "approx_quantile": "Use quantile_cont.",
    **dict.fromkeys(("median", "quantile_cont"), "CAST the values to DOUBLE."),
    **dict.fromkeys(("regexp_matches", "regexp_extract", "regexp_replace"), _LITERAL_PATTERN),
    "-": "For the time between two timestamps, use date_diff.",
    "*": "For a number of days, write INTERVAL (n) DAY.",
    "log": "Write ln(x) / ln(base).",
    "round": "Write the number of places as a literal.",
    "try_strptime": "Use strptime under a CASE that tests the text with regexp_full_match.",
    "unnest": "Use it as a whole item of the select list, or in FROM.",
}
