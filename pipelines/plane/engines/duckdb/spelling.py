"""Names, text and types as DuckDB's SQL writes them."""

from collections.abc import Mapping
from pathlib import Path

from pipelines.plane.formats.contract import FieldId
from pipelines.spec.column_types import ColumnType, DecimalType, ListType, MapType, Primitive, StructType

_PRIMITIVES = {
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "double": "DOUBLE",
    "string": "VARCHAR",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "binary": "BLOB",
}

# Arrow leaves NaN out of a file's bounds, by which DuckDB would otherwise decide a comparison.
PARQUET_OPTIONS = "hive_partitioning = false, can_have_nan = true"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_reader(path: Path) -> str:
    return f"read_parquet({literal(str(path))}, {PARQUET_OPTIONS})"


def type_name(kind: ColumnType) -> str:
    match kind:
        case Primitive(name):
            return _PRIMITIVES[name]
        case DecimalType(precision, scale):
            return f"DECIMAL({precision},{scale})"
        case ListType(element):
            return f"{type_name(element)}[]"
        case MapType(key, value):
            return f"MAP({type_name(key)}, {type_name(value)})"
        case StructType(fields):
            return f"STRUCT({', '.join(f'{identifier(name)} {type_name(part)}' for name, part in fields)})"


def field_ids(ids: Mapping[str, FieldId], own: int | None = None) -> str:
    """The FIELD_IDS option of COPY. A nested field without an id would read back as NULL."""
    entries = [] if own is None else [f"__duckdb_field_id: {own}"]
    for name, each in ids.items():
        entries.append(
            f"{literal(name)}: {field_ids(each.parts, each.number) if each.parts else each.number}"
        )
    return "{" + ", ".join(entries) + "}"


def comparable(value: str, kind: ColumnType, depth: int = 0) -> str:
    """To DuckDB two maps differ if their entries are in another order."""
    item = f"item_{depth}"
    match kind:
        case ListType(element) if "map<" in str(kind):
            return f"list_transform({value}, lambda {item}: {comparable(item, element, depth + 1)})"
        case MapType(key, held):
            entry = comparable(item, StructType((("key", key), ("value", held))), depth + 1)
            return f"list_sort(list_transform(map_entries({value}), lambda {item}: {entry}))"
        case StructType(fields) if "map<" in str(kind):
            parts = (
                comparable(f"struct_extract({value}, {literal(name)})", part, depth) for name, part in fields
            )
            return f"CASE WHEN {value} IS NOT NULL THEN row({', '.join(parts)}) END"
    return value
