"""Spark's casts, in ANSI mode, on DuckDB."""

from pipelines.spec.dialects import text_casts
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import NUMBERS, TIMES, Value, digits_of, duckdb_family, quote_text

_PRINTED_OTHERWISE = "^(DOUBLE|FLOAT|DECIMAL|TIMESTAMP WITH|BLOB|STRUCT|MAP)|]$"


def write_cast(value: Value, kind: str, lenient: bool = False) -> str:
    source, target = value.family, duckdb_family(kind)

    def cast(sql: object) -> str:
        return f"{'TRY_CAST' if lenient else 'CAST'}({sql} AS {kind})"

    match source, target:
        case "unknown", "text":
            failure = (
                "error('DuckDB would print this value otherwise than Spark. CAST it to its own type first.')"
            )
            differs = f"regexp_matches(typeof({value}), '{_PRINTED_OTHERWISE}')"
            return f"(CASE WHEN {differs} THEN {failure} ELSE {cast(value)} END)"
        case "unknown", _ if text_casts.can_read(kind):
            # By way of text, whatever the engines would convert differently is an error.
            as_text = Value(f"CAST({value} AS VARCHAR)", "VARCHAR")
            return write_cast(as_text, kind, lenient)
        case "unknown", _:
            return cast("error('This cast needs the type of its column. Load the file into a table first.')")
        case "text", _ if text_casts.can_read(kind):
            if value.literal is not None and text_casts.is_plain(value.literal, kind):
                return cast(value)
            functions = ("regexp_matches", "error")
            return text_casts.guard_reading(value, target, cast(value), lenient, quote_text, functions)
        case "decimal" | "double", "int":
            return cast(f"trunc({value})")
        case "double", "decimal":
            # Spark rounds the digits that it would print, and makes NULL of what is not finite.
            return (
                f"(CASE WHEN isfinite({value}) THEN {cast(f'CAST(CAST({value} AS DOUBLE) AS VARCHAR)')} END)"
            )
        case "double", "text":
            raise NotPortable(
                "A double as text", "CAST it to a DECIMAL first: the engines print it differently."
            )
        case "decimal", "text" if len(set(digits_of(value.type))) == 1:
            return f"replace({cast(value)}, '.', '0.')"
        case "timestamptz", "text":
            return cast(f"CAST({value} AS TIMESTAMP)")
        case "list", "list":
            element = write_cast(Value("_element", value.element.type), kind[:-2], lenient)
            return f"list_transform({value}, lambda _element: {element})"
    scalars = (*NUMBERS, "boolean")
    is_alike = (source in scalars and target in scalars) or (source in TIMES and target in TIMES)
    if is_alike or (target == "text" and source in (*scalars, *TIMES)):
        return cast(value)
    raise NotPortable(f"A cast from {value.type} to {kind}")
