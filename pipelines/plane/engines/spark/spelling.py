"""Names, text and types as Spark's SQL writes them."""

from pyspark.sql import types

from pipelines.spec.column_types import (
    ColumnType,
    DecimalType,
    ListType,
    MapType,
    Primitive,
    PrimitiveName,
    StructType,
)

_PRIMITIVES: dict[PrimitiveName, types.DataType] = {
    "boolean": types.BooleanType(),
    "integer": types.LongType(),
    "double": types.DoubleType(),
    "string": types.StringType(),
    "date": types.DateType(),
    "timestamp": types.TimestampNTZType(),
    "timestamptz": types.TimestampType(),
    "binary": types.BinaryType(),
}
_NATURAL: dict[type, PrimitiveName] = {
    **{type(kind): name for name, kind in _PRIMITIVES.items()},
    # A bare NULL is an integer to DuckDB too.
    **dict.fromkeys((types.ByteType, types.ShortType, types.IntegerType, types.NullType), "integer"),
    types.FloatType: "double",
}


def identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def type_name(kind: ColumnType) -> str:
    match kind:
        case Primitive(name):
            return _PRIMITIVES[name].simpleString().upper()
        case DecimalType(precision, scale):
            return f"DECIMAL({precision},{scale})"
        case ListType(element):
            return f"ARRAY<{type_name(element)}>"
        case MapType(key, value):
            return f"MAP<{type_name(key)}, {type_name(value)}>"
        case StructType(fields):
            return f"STRUCT<{', '.join(f'{identifier(name)}: {type_name(part)}' for name, part in fields)}>"


def natural_type(source: types.DataType) -> ColumnType:
    """The type that a table would give such values, unchanged. Raises ValueError if there is none."""
    match source:
        case types.DecimalType():
            return DecimalType(source.precision, source.scale)
        case types.ArrayType():
            return ListType(natural_type(source.elementType))
        case types.MapType():
            return MapType(natural_type(source.keyType), natural_type(source.valueType))
        case types.StructType() if source.fields:
            return StructType(tuple((field.name, natural_type(field.dataType)) for field in source.fields))
    if type(source) not in _NATURAL:
        raise ValueError(source.simpleString())
    return Primitive(_NATURAL[type(source)])


def comparable(value: str, kind: ColumnType, depth: int = 0) -> str:
    """Spark neither compares nor groups maps, so each becomes the sorted list of its entries."""
    if "map<" not in str(kind):
        return value
    item = f"item_{depth}"
    match kind:
        case ListType(element):
            return f"transform({value}, {item} -> {comparable(item, element, depth + 1)})"
        case MapType(key, held):
            entry = comparable(item, StructType((("key", key), ("value", held))), depth + 1)
            return f"sort_array(transform(map_entries({value}), {item} -> {entry}))"
    assert isinstance(kind, StructType)
    fields = {name: comparable(field_of(value, name), part, depth) for name, part in kind.fields}
    return f"CASE WHEN {value} IS NOT NULL THEN {struct_of(fields)} END"


def field_of(value: str, name: str) -> str:
    return f"({value}).{identifier(name)}"


def struct_of(fields: dict[str, str]) -> str:
    return f"named_struct({', '.join(f'{literal(name)}, {value}' for name, value in fields.items())})"
