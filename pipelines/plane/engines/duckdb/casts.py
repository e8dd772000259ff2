"""SQL that gives a result's column its table's type, or fails rather than change a value.

DuckDB's own casts are too willing: 1.5 becomes 2, a timestamp loses its time, and 7 becomes true.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.duckdb.errors import raise_in_sql
from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.failures import TaskFailed
from pipelines.spec.column_types import (
    ColumnType,
    DecimalType,
    ListType,
    MapType,
    Primitive,
    PrimitiveName,
    StructType,
    parse_type,
)
from pipelines.spec.suggestions import did_you_mean

_SMALL_INTEGERS = {"tinyint", "smallint", "integer", "utinyint", "usmallint", "uinteger"}
_INTEGERS = _SMALL_INTEGERS | {"bigint", "ubigint", "hugeint", "uhugeint", "bignum"}
_FLOATS = {"float", "double"}
_NUMBERS = _INTEGERS | _FLOATS | {"decimal"}
_TIMESTAMPS = {"timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"}
_MOMENTS = _TIMESTAMPS | {"date", "timestamp with time zone"}
_TEXTS = {"varchar", "enum"}
_LISTS = {"list", "array"}

_NATURAL: dict[str, PrimitiveName] = {
    **dict.fromkeys(_INTEGERS, "integer"),
    **dict.fromkeys(_FLOATS, "double"),
    **dict.fromkeys(_TIMESTAMPS, "timestamp"),
    **dict.fromkeys((*_TEXTS, "uuid", "time", "time with time zone", "interval"), "string"),
    "boolean": "boolean",
    "date": "date",
    "timestamp with time zone": "timestamptz",
    "blob": "binary",
}
_DIGITS_IN_A_DOUBLE = 15
_FIELD_REMEDY = "Rename it, leave it out, or declare it."


class UnnameableField(ValueError):
    """A struct's field whose name is not a plain word, and so could not be declared."""


def _is_declarable(field: str) -> bool:
    alone = StructType(((field, Primitive("integer")),))
    try:
        return parse_type(str(alone)) == alone
    except ValueError:
        return False


def natural_type(source: DuckDBPyType) -> ColumnType:
    """The type that a table would give such values. Raises ValueError if there is none."""
    parts: Any = source.children if source.id in (*_LISTS, "decimal", "map", "struct") else ()
    if source.id == "decimal":
        return DecimalType(parts[0][1], parts[1][1])
    if source.id in _LISTS:
        return ListType(natural_type(parts[0][1]))
    if source.id == "map":
        return MapType(natural_type(parts[0][1]), natural_type(parts[1][1]))
    if source.id == "struct":
        struct = StructType(tuple((name, natural_type(part)) for name, part in parts))
        for name, _ in parts:
            if not _is_declarable(name):
                raise UnnameableField(name)
        return struct
    if source.id not in _NATURAL:
        raise ValueError(str(source))
    return Primitive(_NATURAL[source.id])


def display_type(source: DuckDBPyType) -> str:
    """A table's name for the type where it has one, and otherwise DuckDB's."""
    with suppress(ValueError):
        natural = natural_type(source)
        if natural != Primitive("string") or source.id in _TEXTS:
            return str(natural)
    return str(source).lower()


@dataclass(frozen=True)
class Caster:
    rounds_decimals: bool  # only a scale that someone declared is a licence to round
    shows_values: bool
    respelled: Mapping[str, str]  # as in `Readers`
    is_in_json: bool = False

    def cast(self, value: str, source: DuckDBPyType, target: ColumnType, column: str, depth: int = 0) -> str:
        if str(source) == type_name(target):
            return value
        # JSON that the SQL made is stored as JSON; what a reader could find no one type for is its values.
        if str(source) == "JSON" and (
            target != Primitive("string") or "JSON" in self.respelled or self.is_in_json
        ):
            return self._cast_json(value, target, column, depth)
        parts: Any = source.children if source.id in (*_LISTS, "map", "struct") else ()
        item = f"item_{depth}"
        match target:
            case ListType(element) if source.id in _LISTS:
                each = self.cast(item, parts[0][1], element, column, depth + 1)
                return f"list_transform({value}, lambda {item}: {each})"
            case MapType() if source.id == "map":
                key = self.cast(f"{item}.key", parts[0][1], target.key, column, depth + 1)
                held = self.cast(f"{item}.value", parts[1][1], target.value, column, depth + 1)
                entries = (
                    f"list_transform(map_entries({value}), lambda {item}: {{key: {key}, value: {held}}})"
                )
                return f"map_from_entries({entries})"
            case StructType() if source.id == "struct":
                return self._cast_struct(value, dict(parts), target, column, depth)
            case StructType() if source.id == "map" and parts[0][1].id in _TEXTS:
                return self._map_as_struct(value, parts[1][1], target, column, depth)
            case Primitive("string") if source.id not in _TEXTS and str(source) in self.respelled:
                raise TaskFailed(
                    "bad_value",
                    f"The column {column} is string, and the result's is {source}, a type that was guessed "
                    f"from a file and may not keep its text. To keep it, {self.respelled[str(source)]}. "
                    "If the value is computed, cast it to VARCHAR in the SQL.",
                )
        # A type that does not fit at all is still judged by value: a bare NULL is an INTEGER to DuckDB.
        converted, is_faithful = self._convert(value, source, target) or (
            f"NULL::{type_name(target)}",
            "false",
        )
        return (
            f"CASE WHEN {value} IS NULL OR ({converted} IS NOT NULL AND {is_faithful}) THEN {converted} "
            f"ELSE {self._refusal(value, source, target, column)} END"
        )

    def _refusal(self, value: str, source: DuckDBPyType, target: ColumnType, column: str) -> str:
        message = literal(f"The column {column} is {target}, and the result has a {source} value")
        if self.shows_values:
            message += f" || ' (' || left({value}::VARCHAR, 60) || ')'"
        message += " || ' that does not fit it unchanged. Convert the value in the SQL, or change the type.'"
        return raise_in_sql("bad_value", message)

    def _cast_json(self, value: str, target: ColumnType, column: str, depth: int) -> str:
        """One level at a time, since DuckDB's cast of the whole would round numbers and drop fields."""
        inner = replace(self, is_in_json=True)
        if isinstance(target, Primitive | DecimalType):
            return inner.cast(
                f"json_extract_string({value}, '$')", DuckDBPyType("VARCHAR"), target, column, depth
            )
        shape, opened = (
            ("ARRAY", "JSON[]") if isinstance(target, ListType) else ("OBJECT", "MAP(VARCHAR, JSON)")
        )
        converted = inner.cast(f"CAST({value} AS {opened})", DuckDBPyType(opened), target, column, depth)
        return (
            f"CASE coalesce(json_type({value}), 'NULL') WHEN 'NULL' THEN NULL "
            f"WHEN '{shape}' THEN {converted} "
            f"ELSE {self._refusal(value, DuckDBPyType('JSON'), target, column)} END"
        )

    def _map_as_struct(
        self, value: str, held: DuckDBPyType, target: StructType, column: str, depth: int
    ) -> str:
        """Keys are matched as a struct's fields are, but row by row."""
        key = f"key_{depth}"
        keys = f"list_transform(map_keys({value}), lambda {key}: lower({key}))"
        declared = ", ".join(literal(name.lower()) for name, _ in target.fields)
        unknown = f"list_filter(map_keys({value}), lambda {key}: lower({key}) NOT IN ({declared}))[1]"
        has = f"'the field ' || left({unknown}, 60)" if self.shows_values else "'another field'"
        start = literal(f"The column {column} is {target}, and the result's has ")
        fields = []
        for name, kind in target.fields:
            found = f"map_values({value})[list_position({keys}, {literal(name.lower())})]"
            fields.append(
                f"{identifier(name)} := {self.cast(found, held, kind, f'{column}.{name}', depth + 1)}"
            )
        undeclared = raise_in_sql("unknown_column", f"{start} || {has} || {literal(f'. {_FIELD_REMEDY}')}")
        repeated = raise_in_sql(
            "duplicate_column", f"{start} || 'two fields that differ only in case. Keep one.'"
        )
        return (
            f"CASE WHEN {unknown} IS NOT NULL THEN {undeclared} "
            f"WHEN list_unique({keys}) < len({keys}) THEN {repeated} "
            f"WHEN {value} IS NOT NULL THEN struct_pack({', '.join(fields)}) END"
        )

    def _cast_struct(
        self, value: str, given: dict[str, DuckDBPyType], target: StructType, column: str, depth: int
    ) -> str:
        declared = {name.lower() for name, _ in target.fields}
        for name in given:
            if name.lower() not in declared:
                has = f"the field {name}" if name else "fields with no names"
                raise TaskFailed(
                    "unknown_column",
                    f"The column {column} is {target}, and the result's has {has}. "
                    f"{did_you_mean(name, declared)}{_FIELD_REMEDY}",
                )
        sources = {name.lower(): source for name, source in given.items()}
        fields = []
        for name, kind in target.fields:
            field = f"NULL::{type_name(kind)}"
            if name.lower() in sources:
                extracted = f"struct_extract({value}, {literal(name)})"
                field = self.cast(extracted, sources[name.lower()], kind, f"{column}.{name}", depth)
            fields.append(f"{identifier(name)} := {field}")
        return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(fields)}) END"

    def _convert(self, value: str, source: DuckDBPyType, target: ColumnType) -> tuple[str, str] | None:
        """The converted value, NULL where that fails, and a condition that it is still the same value."""
        converted = f"TRY_CAST({value} AS {type_name(target)})"
        round_trips = f"TRY_CAST({converted} AS {source}) = {value}"
        is_text = source.id in _TEXTS
        text = f"{value}::VARCHAR"
        match target:
            case Primitive("string"):
                return (f"TRY(decode({value}))" if source.id == "blob" else converted), "true"
            case Primitive("binary") if is_text:
                return f"encode({text})", "true"
            case Primitive("boolean") if is_text:
                return converted, "true"
            case Primitive("boolean") if source.id in _NUMBERS:
                return converted, f"{value} IN (0, 1)"
            case Primitive("integer") if is_text:
                return converted, rf"regexp_full_match({text}, '\s*[+-]?\d+(\.0*)?\s*')"
            case Primitive("integer") if source.id in _INTEGERS or source.id == "boolean":
                return converted, "true"
            case Primitive("integer") if source.id in _NUMBERS:
                return converted, round_trips
            case Primitive("double") if is_text:
                # Digits that overflow become infinity; a long whole number loses its last ones.
                whole = rf"regexp_full_match({text}, '\s*[+-]?\d+\s*')"
                exact = f"TRY_CAST({converted} AS HUGEINT) = TRY_CAST({text} AS HUGEINT)"
                finite = f"isfinite({converted}) OR NOT regexp_matches({text}, '[0-9]')"
                return converted, f"CASE WHEN {whole} THEN {exact} ELSE {finite} END"
            case Primitive("double") if source.id == "decimal":
                if dict[str, Any](source.children)["precision"] <= _DIGITS_IN_A_DOUBLE:
                    return converted, "true"
                # By way of text, since DuckDB's direct casts of wide decimals are off in the last digit.
                nearest = f"{text}::DOUBLE"
                return nearest, f"TRY_CAST({nearest}::VARCHAR AS {source}) = {value}"
            case Primitive("double") if source.id in _NUMBERS:
                return converted, "true" if source.id in _SMALL_INTEGERS | _FLOATS else round_trips
            case DecimalType() if is_text or source.id in _NUMBERS:
                if self.rounds_decimals:
                    return converted, "true"
                return (
                    converted,
                    f"{converted}::DOUBLE = TRY_CAST({text} AS DOUBLE)" if is_text else round_trips,
                )
            case Primitive("date" | "timestamp" | "timestamptz") if is_text:
                # Read as an instant first: a plain cast would drop an offset, a time or trailing words.
                instant = f"TRY_CAST({text} AS TIMESTAMPTZ)"
                converted = f"TRY_CAST({instant} AS {type_name(target)})"
                finer = rf"regexp_matches({text}, '\.\d{{6}}0*[1-9]')"
                return converted, f"{converted}::TIMESTAMPTZ = {instant} AND NOT {finer}"
            case Primitive("date" | "timestamp" | "timestamptz") if source.id in _MOMENTS:
                return converted, round_trips
        return None
