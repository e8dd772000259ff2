"""Values that Python would change, as text: it counts a month as 30 days, and infinity as the year 9999."""

from typing import Any

from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.duckdb.spelling import identifier, literal


def displayable(value: str, kind: DuckDBPyType, depth: int = 0) -> str:
    """An expression for `value`, which is `value` itself if its type needs no help."""
    parts: Any = kind.children if kind.id in ("list", "array", "map", "struct") else ()
    item = f"item_{depth}"
    if kind.id == "interval":
        return f"{value}::VARCHAR"
    if kind.id == "date" or kind.id.startswith("timestamp"):
        either = f"UNION(moment {kind}, spelled VARCHAR)"
        return f"CASE WHEN isfinite({value}) THEN {value}::{either} ELSE {value}::VARCHAR::{either} END"
    if kind.id in ("list", "array"):
        each = displayable(item, parts[0][1], depth + 1)
        return value if each == item else f"list_transform({value}, lambda {item}: {each})"
    if kind.id == "map":
        key, held = (displayable(f"{item}.{name}", part, depth + 1) for name, part in parts)
        if (key, held) != (f"{item}.key", f"{item}.value"):
            entries = f"list_transform(map_entries({value}), lambda {item}: {{key: {key}, value: {held}}})"
            return f"map_from_entries({entries})"
    if kind.id == "struct" and all(name for name, _ in parts):
        plain = {name: f"struct_extract({value}, {literal(name)})" for name, _ in parts}
        shown = {name: displayable(plain[name], part, depth) for name, part in parts}
        if shown != plain:
            fields = ", ".join(f"{identifier(name)} := {field}" for name, field in shown.items())
            return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({fields}) END"
    return value
