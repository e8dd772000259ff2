"""SQL that gives any value a column's type, or NULL: a Parquet file's, nested JSON, or a script's result."""

from dataclasses import dataclass

from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.duckdb.casts import Caster
from pipelines.plane.engines.duckdb.spelling import literal, type_name
from pipelines.plane.records.values import NATIVE, Spelling, let, typed
from pipelines.spec.column_types import ColumnType, DecimalType, Primitive

_JSON_TOKEN = r'"(?:[^"\\]|\\.)*"|-?\d[-+.\deE]*|[^"\d-]+|.'


@dataclass(frozen=True)
class _RecordCaster(Caster):
    def _convert(self, value: str, source: DuckDBPyType, target: ColumnType) -> tuple[str, str] | None:
        is_flat = isinstance(target, Primitive | DecimalType)
        is_float_as_decimal = source.id in ("float", "double") and isinstance(target, DecimalType)
        if (is_flat and source.id == "varchar") or is_float_as_decimal:
            return typed(f"{value}::VARCHAR", target, NATIVE), "true"
        if target == Primitive("string") and source.id in ("list", "array", "map", "struct"):
            return f"to_json({value})::VARCHAR", "true"
        return super()._convert(value, source, target)


def converted(value: str, source: DuckDBPyType, target: ColumnType, spelling: Spelling = NATIVE) -> str:
    """Raises TaskFailed for a struct with a field that `target` lacks."""
    if str(source) == type_name(target):
        return value
    if source.id == "varchar" and isinstance(target, Primitive | DecimalType) and str(source) != "JSON":
        return typed(value, target, spelling)
    caster = _RecordCaster(rounds_decimals=False, shows_values=False, respelled={})
    if str(source) == "VARCHAR":
        has_exact_parts = "decimal" in str(target) or "string" in str(target)
        value = f"({_with_numbers_quoted(value) if has_exact_parts else value})::JSON"
        source = DuckDBPyType("JSON")
    # The caster fails with error(), which TRY accepts only inside a lambda.
    return f"TRY({let('given', value, caster.cast('given', source, target, ''))}::{type_name(target)})"


def _with_numbers_quoted(text: str) -> str:
    """DuckDB's JSON would make a double of 1.10."""
    quoted = """if(regexp_matches(token, '^-?[0-9]'), '"' || token || '"', token)"""
    tokens = f"list_transform(regexp_extract_all({text}, {literal(_JSON_TOKEN)}), lambda token: {quoted})"
    joined = f"list_aggregate({tokens}, 'string_agg', '')"
    return f"if(regexp_matches({text}, '[0-9][.eE]') AND json_valid({text}), {joined}, {text})"
