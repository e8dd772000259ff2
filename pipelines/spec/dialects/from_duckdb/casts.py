"""DuckDB's casts, on Spark."""

from pipelines.spec.dialects import text_casts
from pipelines.spec.dialects.from_duckdb.spelling import text, type_name
from pipelines.spec.dialects.refusals import Invalid, NotPortable
from pipelines.spec.dialects.values import NUMBERS, TIMES, Value, digits_of, duckdb_family, read_text_as


def write_cast(value: Value, kind: str, lenient: bool = False) -> str:
    source, target = value.family, duckdb_family(kind)

    def cast(sql: object) -> str:
        return f"{'TRY_CAST' if lenient else 'CAST'}({sql} AS {type_name(kind)})"

    match source, target:
        case "unknown", _:
            is_safe = target in ("boolean", "double")
            return cast(value if is_safe else "raise_error('A cast needs the type of its column.')")
        case "text", _ if text_casts.can_read(kind):
            if value.literal is not None:
                return cast(_read_literal(value.literal, kind, lenient))
            # DuckDB rounds '1.5' to an integer.
            number = f"{'TRY_CAST' if lenient else 'CAST'}({value} AS DECIMAL(38,0))"
            converted, family = (cast(number), "decimal") if target == "int" else (cast(value), target)
            return text_casts.guard_reading(value, family, converted, lenient, text, ("rlike", "raise_error"))
        case "decimal", "int":
            return cast(f"round({value})")
        case "double", "int":
            return cast(f"rint({value})")
        case "double", "decimal":
            failure = "NULL" if lenient else "raise_error('A double does not fit its decimal type.')"
            fits = f"abs({value}) < 1e{38 - digits_of(kind)[1]}"
            digits = cast(_digits(value, kind))
            return f"(CASE WHEN {fits} THEN {digits} WHEN {value} IS NOT NULL THEN {failure} END)"
        case "double", "text":
            raise NotPortable(
                "A double as text", "CAST it to a DECIMAL first: the engines print it differently."
            )
        case "decimal", "text" if len(set(digits_of(value.type))) == 1:
            return f"replace({cast(value)}, '0.', '.')"
        case "timestamptz", "text":
            return f"concat({cast(value)}, '+00')"
        case "list", "list":
            element = write_cast(Value("_element", value.type[:-2]), kind[:-2], lenient)
            return f"transform({value}, _element -> {element})"
    scalars = (*NUMBERS, "boolean")
    is_alike = (source in scalars and target in scalars) or (source in TIMES and target in TIMES)
    if is_alike or (target == "text" and source in (*scalars, *TIMES)):
        return cast(value)
    raise NotPortable(f"A cast from {value.type} to {kind}")


def _digits(double: Value, kind: str) -> str:
    """DuckDB rounds the scaled double, and Spark the digits that it would print."""
    precision, scale = digits_of(kind)
    units = f"round({double} * 1e{scale})"
    whole = f"CAST({units} AS DECIMAL(38,0))"
    if precision > 15:
        # Only a cast to BIGINT keeps every digit of a large double, so it is made in two halves.
        half = 2**62
        high, low = (f"CAST({units} {sign} {half}D AS BIGINT)" for sign in "/%")
        whole = f"CAST({high} AS DECIMAL(19,0)) * {half}BD + {low}"
    return f"concat(CAST({whole} AS STRING), 'E-{scale}')"


def _read_literal(literal: str, kind: str, lenient: bool) -> str:
    """DuckDB reads it here and now, so Spark sees only the plainest spelling."""
    printed = read_text_as(literal, kind)
    if printed is None and not lenient:
        raise Invalid(f"'{literal[:40]}' is not a {kind}.")
    if printed is not None and duckdb_family(kind) in TIMES and not text_casts.is_plain(printed, kind):
        raise NotPortable(f"The {kind} '{literal[:40]}'", "Write one of the years 1 to 9999.")
    return "NULL" if printed is None else text(printed)
