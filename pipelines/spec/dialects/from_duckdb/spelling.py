"""Names, text and types as Spark's SQL writes them."""

import re

from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import TIMESTAMPTZ, UNKNOWN, duckdb_family, parts_of

_TYPES = {
    "HUGEINT": "BIGINT",  # what a sum is in DuckDB. On Spark, one past 64 bits is an error
    "VARCHAR": "STRING",
    "BLOB": "BINARY",
    "TIMESTAMP": "TIMESTAMP_NTZ",
    TIMESTAMPTZ: "TIMESTAMP_LTZ",
}
# Before it parses anything, Spark replaces ${env:NAME} with that variable of its host, even inside quotes.
_SUBSTITUTION = "${"
_ESCAPED = re.compile(r"[\x00-\x1f]|\$(?=\{)")


def name(written: str) -> str:
    if _SUBSTITUTION in written:
        raise NotPortable("A name with ${ in it", "Choose another name.")
    return "`" + written.replace("`", "``") + "`"


def text(written: str) -> str:
    escaped = written.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped) + "'"


def variable(written: str, kind: str) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_]*", written):
        raise NotPortable("A variable of this name", "Name a parameter of the pipeline.")
    # Unless it is cast, a NULL has no type and a decimal has only the digits of its value.
    return f":{written}" if kind == UNKNOWN else f"CAST(:{written} AS {type_name(kind)})"


def type_name(kind: str) -> str:
    match duckdb_family(kind):
        case "list":
            return f"ARRAY<{type_name(kind[:-2])}>"
        case "map":
            return f"MAP<{', '.join(map(type_name, parts_of(kind).values()))}>"
        case "struct":
            fields = (f"{name(field)}: {type_name(part)}" for field, part in parts_of(kind).items())
            return f"STRUCT<{', '.join(fields)}>"
        case "other" | "interval":
            raise NotPortable(f"The type {kind}", "Use a type that a table's column can have.")
    return _TYPES.get(kind, kind)
