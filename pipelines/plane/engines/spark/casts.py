"""SQL that gives a result's column its table's type, or fails rather than change a value.

Even in ANSI mode Spark makes 1 of 1.5, true of 7, and today's date of '09:00'.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pipelines.plane.engines.spark.errors import raise_in_sql
from pipelines.plane.engines.spark.spelling import field_of, literal, struct_of, type_name
from pipelines.plane.engines.spark.texts import as_text
from pipelines.plane.failures import TaskFailed
from pipelines.spec.column_types import ColumnType, DecimalType, ListType, MapType, Primitive, StructType
from pipelines.spec.suggestions import did_you_mean

_TEXT = Primitive("string")
_NUMBERS = ("integer", "double", "decimal")
_MOMENTS = ("date", "timestamp", "timestamptz")
_DIGITS_IN_A_DOUBLE = 15
_PAST_64_BITS = "9223372036854775808D"  # which Spark casts to the integer just below it
_FIELD_REMEDY = "Rename it, leave it out, or declare it."

_WHOLE = literal(r"\A\s*([+-]?\d+)(\.0*)?\s*\z")
_DIGITS = literal(r"\A\s*[+-]?\d+\s*\z")
_NUMBER = literal(r"(?i)\A\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)\s*\z")
_DATE = literal(r"\A\s*(\d{4,})[-/](\d\d?)[-/](\d\d?)")
_FINER_THAN_MICROSECONDS = literal(r"\.\d{6}0*[1-9]")


@dataclass(frozen=True)
class Caster:
    rounds_decimals: bool  # only a scale that someone declared is a licence to round
    shows_values: bool
    # Types that a file reader guessed and that may not keep the file's text, each with the way to get it.
    respelled: Mapping[ColumnType, str] = field(default_factory=dict)

    def cast(self, value: str, source: ColumnType, target: ColumnType, column: str, depth: int = 0) -> str:
        if source == target:
            return value
        item = f"item_{depth}"
        match source, target:
            case ListType(), ListType():
                each = self.cast(item, source.element, target.element, column, depth + 1)
                return f"transform({value}, {item} -> {each})"
            case MapType(), MapType():
                key = self.cast(f"{item}.key", source.key, target.key, column, depth + 1)
                held = self.cast(f"{item}.value", source.value, target.value, column, depth + 1)
                entry = struct_of({"key": key, "value": held})
                return f"map_from_entries(transform(map_entries({value}), {item} -> {entry}))"
            case StructType(), StructType():
                return self._cast_struct(value, source, target, column, depth)
            case MapType(Primitive("string")), StructType():
                return self._map_as_struct(value, source.value, target, column, depth)
            case _, Primitive("string") if source in self.respelled:
                raise TaskFailed(
                    "bad_value",
                    f"The column {column} is string, and the result's is {source}, a type that was guessed "
                    f"from a file and may not keep its text. To keep it, {self.respelled[source]}. "
                    "If the value is computed, cast it to text in the SQL.",
                )
        # A type that does not fit at all is still judged by value: its values may all be NULL.
        nothing = f"CAST(NULL AS {type_name(target)})"
        converted, is_faithful = self._convert(value, source, target) or (nothing, "false")
        return (
            f"CASE WHEN {value} IS NULL OR ({converted} IS NOT NULL AND {is_faithful}) THEN {converted} "
            f"ELSE {self._refusal(value, source, target, column)} END"
        )

    def _refusal(self, value: str, source: ColumnType, target: ColumnType, column: str) -> str:
        message = literal(f"The column {column} is {target}, and the result has a value of type {source}")
        if self.shows_values:
            message += f" || ' (' || left(make_valid_utf8(CAST({value} AS STRING)), 60) || ')'"
        message += " || ' that does not fit it unchanged. Convert the value in the SQL, or change the type.'"
        return raise_in_sql("bad_value", message)

    def _cast_struct(
        self, value: str, source: StructType, target: StructType, column: str, depth: int
    ) -> str:
        declared = {name.lower() for name, _ in target.fields}
        for name, _ in source.fields:
            if name.lower() not in declared:
                raise TaskFailed(
                    "unknown_column",
                    f"The column {column} is {target}, and the result's has the field {name}. "
                    f"{did_you_mean(name, declared)}{_FIELD_REMEDY}",
                )
        given = {name.lower(): kind for name, kind in source.fields}
        fields = {
            name: self.cast(field_of(value, name), given[name.lower()], kind, f"{column}.{name}", depth)
            if name.lower() in given
            else f"CAST(NULL AS {type_name(kind)})"
            for name, kind in target.fields
        }
        return f"CASE WHEN {value} IS NOT NULL THEN {struct_of(fields)} END"

    def _map_as_struct(
        self, value: str, held: ColumnType, target: StructType, column: str, depth: int
    ) -> str:
        """Keys are matched as a struct's fields are, but row by row."""
        key = f"key_{depth}"
        keys = f"transform(map_keys({value}), {key} -> lower({key}))"
        declared = ", ".join(literal(name.lower()) for name, _ in target.fields)
        unknown = f"get(filter(map_keys({value}), {key} -> lower({key}) NOT IN ({declared})), 0)"
        has = f"'the field ' || left({unknown}, 60)" if self.shows_values else "'another field'"
        start = literal(f"The column {column} is {target}, and the result's has ")
        fields = {}
        for name, kind in target.fields:
            position = f"CAST(array_position({keys}, {literal(name.lower())}) AS INT)"
            found = f"get(map_values({value}), {position} - 1)"
            fields[name] = self.cast(found, held, kind, f"{column}.{name}", depth + 1)
        undeclared = raise_in_sql("unknown_column", f"{start} || {has} || {literal(f'. {_FIELD_REMEDY}')}")
        repeated = raise_in_sql(
            "duplicate_column", f"{start} || 'two fields that differ only in case. Keep one.'"
        )
        return (
            f"CASE WHEN {unknown} IS NOT NULL THEN {undeclared} "
            f"WHEN size(array_distinct({keys})) < size({keys}) THEN {repeated} "
            f"WHEN {value} IS NOT NULL THEN {struct_of(fields)} END"
        )

    def _convert(self, value: str, source: ColumnType, target: ColumnType) -> tuple[str, str] | None:
        """The converted value, NULL where that fails, and a condition that it is still the same value."""
        if source == _TEXT:
            return self._read(value, target)
        given = _family(source)
        converted = f"TRY_CAST({value} AS {type_name(target)})"
        if given == "double" and isinstance(target, DecimalType):
            # DuckDB rounds the scaled double, and Spark the digits that it prints: 2.175 is 2.17 or 2.18.
            units = f"CAST(TRY_CAST(round({value} * 1e{target.scale}) AS DECIMAL(38,0)) AS STRING)"
            converted = f"TRY_CAST({units} || 'E-{target.scale}' AS {type_name(target)})"
        round_trips = f"TRY_CAST({converted} AS {type_name(source)}) = {value}"
        match _family(target):
            case "string":
                text = as_text(value, source)
                return text, f"is_valid_utf8({text})" if "binary" in str(source) else "true"
            case "boolean" if given in _NUMBERS:
                return converted, f"{value} IN (0, 1)"
            case "integer" if given == "boolean":
                return converted, "true"
            case "integer" if given in _NUMBERS:
                return converted, round_trips + (
                    f" AND {value} < {_PAST_64_BITS}" if given == "double" else ""
                )
            case "double" if given == "integer":
                return converted, f"{round_trips} AND {converted} < {_PAST_64_BITS}"
            case "double" if isinstance(source, DecimalType):
                return converted, "true" if source.precision <= _DIGITS_IN_A_DOUBLE else round_trips
            case "decimal" if given in _NUMBERS:
                return converted, "true" if self.rounds_decimals else round_trips
            case "date" | "timestamp" | "timestamptz" if given in _MOMENTS:
                return converted, round_trips
        return None

    def _read(self, text: str, target: ColumnType) -> tuple[str, str] | None:
        kind = type_name(target)
        converted = f"TRY_CAST({text} AS {kind})"
        match _family(target):
            case "binary" | "boolean":
                return converted, "true"
            case "integer":
                return f"TRY_CAST(regexp_extract({text}, {_WHOLE}, 1) AS {kind})", "true"
            case "double":
                # Digits that overflow become infinity; a long whole number loses its last ones.
                is_exact = _is_a_double(f"TRY_CAST({text} AS DECIMAL(38,0))", converted)
                is_finite = f"abs({converted}) < double('inf') OR {text} NOT RLIKE '[0-9]'"
                return converted, (
                    f"CASE WHEN {text} RLIKE {_DIGITS} THEN {is_exact} "
                    f"ELSE {text} RLIKE {_NUMBER} AND ({is_finite}) END"
                )
            case "decimal":
                is_exact = f"CAST({converted} AS DOUBLE) = TRY_CAST({text} AS DOUBLE)"
                return converted, "true" if self.rounds_decimals else is_exact
            case "date" | "timestamp" | "timestamptz":
                # Read as an instant first: a plain cast would drop an offset, a time or trailing words.
                instant = f"TRY_CAST(regexp_replace({text}, {_DATE}, '$1-$2-$3') AS TIMESTAMP)"
                converted = f"CAST({instant} AS {kind})"
                return converted, (
                    f"CAST({converted} AS TIMESTAMP) = {instant} AND {text} RLIKE {_DATE} "
                    f"AND {text} NOT RLIKE {_FINER_THAN_MICROSECONDS}"
                )
        return None


def _is_a_double(whole: str, nearest: str) -> str:
    """Only a BIGINT is cast by its bits. A decimal is cast by the digits that Java prints."""
    return (
        f"CASE WHEN abs({nearest}) < {_PAST_64_BITS} THEN TRY_CAST({nearest} AS BIGINT) = {whole} "
        f"ELSE TRY_CAST({nearest} AS DECIMAL(38,0)) = {whole} END"
    )


def _family(kind: ColumnType) -> str:
    return "decimal" if isinstance(kind, DecimalType) else str(kind)
