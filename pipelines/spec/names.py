"""How things are named."""

import re

# A layer, a schema, a table or any other resource.
LEVEL = re.compile(r"[a-z][a-z0-9_-]{0,62}")
LEVEL_RULE = "a lower-case letter, then up to 62 lower-case letters, digits, underscores or hyphens"

# DuckDB keeps these for its own catalogs and schemas.
RESERVED_LAYERS = frozenset({"main", "temp", "system", "memory", "information_schema", "pg_catalog"})
RESERVED_SCHEMAS = frozenset({"main", "information_schema", "pg_catalog"})


# What loads record. No declared name starts with an underscore.
REJECTED_RECORDS = "_audit.rejected"
LOADED_FILES = "_audit.loads"

_QUARANTINE = "_quarantine_"
_VOLUME = "volume://"


def is_table_name(name: str) -> bool:
    """Whether `name` is layer.table or layer.schema.table."""
    levels = name.split(".")
    return len(levels) in (2, 3) and all(LEVEL.fullmatch(level) for level in levels)


def quarantine_of(table: str) -> str:
    """No declared name starts with an underscore, so this is never a user's table."""
    place, _, name = table.rpartition(".")
    return f"{place}.{_QUARANTINE}{name}"


def volume_of(path: str) -> str:
    """The volume in a `volume://name/…` path. Empty for any other path."""
    return path.removeprefix(_VOLUME).partition("/")[0] if path.startswith(_VOLUME) else ""


def layer_of(name: str) -> str:
    return name.partition(".")[0]


def reserved_level(name: str) -> str | None:
    """The layer or schema in the name of a layer or a table that DuckDB keeps for itself, if any."""
    levels = name.split(".")
    if levels[0] in RESERVED_LAYERS:
        return levels[0]
    return levels[1] if len(levels) == 3 and levels[1] in RESERVED_SCHEMAS else None
