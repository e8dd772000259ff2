"""A table's values for a file or a database that has no type like theirs, as expressions for DuckDB."""

from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.spec.column_types import ColumnType, DecimalType, ListType, MapType, Primitive, StructType

_DIGITS_IN_A_SPREADSHEET = 15


def for_json(value: str, kind: ColumnType, depth: int = 0) -> str:
    """As `headrace query` has it, a decimal is a string: most readers would make a double of a number."""
    item = f"item_{depth}"
    match kind:
        case ListType(element):
            return f"list_transform({value}, lambda {item}: {for_json(item, element, depth + 1)})"
        case MapType(key, held):
            entry = f"key: {as_text(f'{item}.key', key)}, value: {for_json(f'{item}.value', held, depth + 1)}"
            return f"map_from_entries(list_transform(map_entries({value}), lambda {item}: {{{entry}}}))"
        case StructType(fields):
            parts = (
                f"{identifier(name)} := {for_json(f'struct_extract({value}, {literal(name)})', part, depth)}"
                for name, part in fields
            )
            return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(parts)}) END"
        case Primitive("boolean" | "integer"):
            return value
        case Primitive("double"):
            return (
                f"CASE WHEN isfinite({value}) THEN to_json({value}) ELSE to_json({as_text(value, kind)}) END"
            )
    return as_text(value, kind)


def as_text(value: str, kind: ColumnType) -> str:
    match kind:
        case ListType() | MapType() | StructType():
            return f"to_json({for_json(value, kind)})::VARCHAR"
        case Primitive("binary"):
            return f"to_base64({value})"
        case Primitive("double"):
            return (
                f"CASE WHEN isnan({value}) THEN 'NaN' ELSE replace({value}::VARCHAR, 'inf', 'Infinity') END"
            )
        case Primitive("timestamp" | "timestamptz"):
            return rf"replace(regexp_replace({value}::VARCHAR, ' (\d)', 'T\1'), '+00', 'Z')"
    return f"{value}::VARCHAR"


def for_database(value: str, kind: ColumnType, database_type: str) -> str:
    """Text, unless the driver has a way to send the value that loses nothing."""
    match kind:
        case Primitive("integer" | "binary"):
            return value
        case Primitive("boolean"):
            return f"{value}::INTEGER"
        case Primitive("double") if database_type == "sqlite":
            return value
        case Primitive("timestamptz") if database_type == "mysql":
            return f"{value}::TIMESTAMP::VARCHAR"
        case Primitive("timestamptz"):
            return f"replace({value}::VARCHAR, '+00', '+00:00')"
        case Primitive("timestamp"):
            return f"{value}::VARCHAR"
    return as_text(value, kind)


def fits_a_spreadsheet(value: str, kind: ColumnType) -> str:
    """Whether a cell of the value's own type would keep it. Empty for a type that no cell has."""
    match kind:
        case Primitive("boolean"):
            return "true"
        case Primitive("double"):
            return f"isfinite({value})"
        case Primitive("integer") | DecimalType():
            digits = f"trim(regexp_replace({value}::VARCHAR, '[-.]', '', 'g'), '0')"
            return f"length({digits}) <= {_DIGITS_IN_A_SPREADSHEET}"
        case Primitive("date" | "timestamp"):
            is_in_range = f"{value} >= DATE '1900-03-01' AND {value} < DATE '9999-12-31'"
            return f"({is_in_range} AND microsecond({value}::TIMESTAMP) % 1000 = 0)"
    return ""
