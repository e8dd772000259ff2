"""How things are named."""

import re

# A layer, a schema, a table or any other resource.
LEVEL = re.compile(r"[a-z][a-z0-9_-]{0,62}")
LEVEL_RULE = "a lower-case letter, then up to 62 lower-case letters, digits, underscores or hyphens"

# DuckDB keeps these for its own catalogs and schemas.
RESERVED_LAYERS = frozenset({"main", "temp", "system", "memory", "information_schema", "pg_catalog"})


def is_table_name(name: str) -> bool:
    """Whether `name` is layer.table or layer.schema.table."""
    levels = name.split(".")
    return len(levels) in (2, 3) and all(LEVEL.fullmatch(level) for level in levels)


def layer_of(name: str) -> str:
    return name.partition(".")[0]
