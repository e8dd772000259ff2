"""A value as the text that DuckDB makes of it, so that a string column holds the same on either engine."""

from pipelines.plane.engines.spark.spelling import field_of, literal
from pipelines.spec.column_types import ColumnType, ListType, MapType, Primitive, StructType

_NEEDS_QUOTES = literal(r"""(?is)\A(\s.*|.*\s|null|)\z|["'(),:=\[\]{}]""")
_TO_ESCAPE, _ESCAPED = literal(r"['\\]"), literal(r"\\$0")
_SPARE_ZEROS = literal(r"(?<=\.\d)0+$|(?<=\.\d{1,21}[1-9])0+$")


def as_text(value: str, kind: ColumnType, depth: int = 0) -> str:
    """NULL for NULL. Bytes are taken to be UTF-8."""
    item = f"part_{depth}"
    match kind:
        case Primitive("double"):
            return _double(value)
        case Primitive("timestamptz"):
            return f"(CAST({value} AS STRING) || '+00')"
        case ListType(element):
            items = f"transform({value}, {item} -> {_part(item, element, depth)})"
            return f"('[' || array_join({items}, ', ') || ']')"
        case MapType(key, held):
            entry = f"{_part(f'{item}.key', key, depth)} || '=' || {_part(f'{item}.value', held, depth)}"
            return f"('{{' || array_join(transform(map_entries({value}), {item} -> {entry}), ', ') || '}}')"
        case StructType(fields):
            parts = (
                literal(f"'{name}': ") + f" || {_part(field_of(value, name), part, depth)}"
                for name, part in fields
            )
            return (
                f"CASE WHEN {value} IS NOT NULL THEN '{{' || concat_ws(', ', {', '.join(parts)}) || '}}' END"
            )
    return f"CAST({value} AS STRING)"


def _part(value: str, kind: ColumnType, depth: int) -> str:
    text = as_text(value, kind, depth + 1)
    if isinstance(kind, Primitive) and kind.name in ("string", "binary", "timestamp", "timestamptz"):
        quoted = f'"\'" || regexp_replace({text}, {_TO_ESCAPE}, {_ESCAPED}) || "\'"'
        text = f"CASE WHEN {text} RLIKE {_NEEDS_QUOTES} THEN {quoted} ELSE {text} END"
    return f"coalesce({text}, 'NULL')"


def _double(value: str) -> str:
    """Java turns to an exponent sooner, and spells it differently: 1.0E16 for 1e+16."""
    java = f"CAST({value} AS STRING)"
    plain = f"regexp_replace(CAST(TRY_CAST({java} AS DECIMAL(38,21)) AS STRING), {_SPARE_ZEROS}, '')"
    digits = f"regexp_replace({java}, '([.]0)?E.*', '')"
    exponent = f"format_string('e%+03d', TRY_CAST(substring_index({java}, 'E', -1) AS INT))"
    return (
        f"CASE WHEN NOT contains({java}, 'E') THEN lower(replace({java}, 'inity', '')) "
        f"WHEN abs({value}) >= 1e-4 AND abs({value}) < 1e16 THEN {plain} ELSE {digits} || {exponent} END"
    )
