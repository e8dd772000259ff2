"""The rules that are the same in both directions, once the operands have one type."""

from pipelines.spec.dialects.direction import Call, Rules

# These give a boolean, even of operands whose types are not known.
TESTS = frozenset(
    {"=", "<>", "<", "<=", ">", ">=", "<=>", "and", "or", "not", "in", "between", "isnull", "like"}
)


def _chain(call: Call) -> str:
    return f" {call.name.upper()} ".join(map(str, call.arguments))


def _among(call: Call) -> str:
    value, *members = call.arguments
    return f"{value} IN ({', '.join(map(str, members))})"


CONDITIONS: Rules = {
    **{sign: {"compared compared": f"{{0}} {sign} {{1}}"} for sign in ("=", "<>", "<", "<=", ">", ">=")},
    "and or": {"BOOLEAN*": _chain},
    "not": {"BOOLEAN": "NOT {0}"},
    "isnull": {"any": "{0} IS NULL"},
    "between": {"compared compared compared": "{0} BETWEEN {1} AND {2}"},
    "in": {"compared compared compared*": _among},
    "if": {"BOOLEAN same same": "CASE WHEN {0} THEN {1} ELSE {2} END"},
    "coalesce ifnull": {"same same*": "coalesce({all})"},
    "nullif": {"compared compared": "CASE WHEN {0} = {1} THEN NULL ELSE {0} END"},
    **{name: {"compared compared compared*": name + "({all})"} for name in ("greatest", "least")},
}

WINDOW_FUNCTIONS: Rules = {
    **{
        name: {"": name + "(){over}"}
        for name in ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")
    },
    "ntile": {"natural": "ntile({0}){over}"},
}
