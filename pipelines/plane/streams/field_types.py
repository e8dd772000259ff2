"""The types of fields in JSON that has no schema.

A field takes its type from the first message that has it, among the types with which the SQL makes sense. The
only later change is from integer to double. A value that its field's type would alter is never converted: its
message is set aside.
"""

from dataclasses import dataclass

from pipelines.spec.streams.fields import Field

Types = dict[str, str]  # by each field's name, as the messages spell it

_EXACT_IN_DOUBLE = 2**53

# `long` is an integer that has had a value which no double holds, and so cannot become one. `any` is text
# for a cast to read. A type that is not here is an Avro schema's, and is spelled as in SQL.
_SQL_TYPES = {
    "integer": "BIGINT",
    "long": "BIGINT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "text": "VARCHAR",
    "time": "TIMESTAMP",
    "nested": "JSON",
    "any": "VARCHAR",
}
_IN_WORDS = {
    "integer": "an integer",
    "long": "an integer too long for a double",
    "huge": "a number that neither a BIGINT nor a double holds",
    "double": "a number with a fraction",
    "boolean": "true or false",
    "text": "text",
    "time": "a time",
    "nested": "an object or an array",
}


def sql_type(kind: str) -> str:
    return _SQL_TYPES.get(kind, kind)


def candidates(field: Field, present: str | None, found: str, declared: str | None) -> list[str]:
    """The types that a field may take on meeting a value that does not fit it, the likeliest first."""
    if present:
        return [found] if present == "integer" and found in ("long", "double") else []
    if field.is_cast:
        return ["any"]
    if declared and found in ("text", "time"):
        return ["time" if declared == "TIMESTAMP" else declared]
    if found == "time":
        return ["time", "text"] if field.tells_time or field.meets_time else ["text", "time"]
    return [] if found == "huge" or (found == "nested" and field.is_counted) else [found]


def describe_misfit(field: Field, present: str | None, found: str) -> str:
    if found == "nested" and field.is_counted and not present:
        return (
            f"{field.name} is JSON, and the SQL counts in it. Cast it to a list, as in {field.name}::TEXT[]."
        )
    earlier = f", where earlier messages had {_IN_WORDS.get(present, present)}" if present else ""
    return f"{field.name} is {_IN_WORDS[found]}{earlier}."


@dataclass(frozen=True)
class Reading:
    """SQL about one field of one message, given what `json_type` and `json_extract_string` make of it."""

    json_type: str
    text: str

    def value(self, kind: str) -> str:
        """NULL if it does not fit."""
        text, is_integer = self.text, f"{self.json_type} IN ('UBIGINT', 'BIGINT')"
        is_text = f"{self.json_type} = 'VARCHAR'"
        is_short = f"TRY_CAST({text} AS BIGINT) BETWEEN {-_EXACT_IN_DOUBLE} AND {_EXACT_IN_DOUBLE}"
        match kind:
            case "any":
                return text
            case "time":
                # A cast to TIMESTAMP would ignore an offset, and one to TIMESTAMPTZ is slow.
                has_zone = " OR ".join(f"{text} LIKE '%:%{sign}%'" for sign in "+- ")
                return (
                    f"CASE WHEN NOT ({is_text} AND {text}[5] = '-') THEN NULL "
                    f"WHEN {has_zone} THEN try({text}::TIMESTAMPTZ::TIMESTAMP) "
                    f"ELSE TRY_CAST({text} AS TIMESTAMP) END"
                )
            case "integer":
                fits = f"{is_integer} AND {is_short}"
            case "long":
                fits = is_integer
            case "double":
                # Digits too many for 64 bits count as DOUBLE, and keep their text.
                has_fraction = f"{self.json_type} = 'DOUBLE' AND ltrim({text}, '-0123456789') <> ''"
                is_finite = f"isfinite(TRY_CAST({text} AS DOUBLE))"
                fits = f"CASE WHEN {is_integer} THEN {is_short} ELSE {has_fraction} AND {is_finite} END"
            case "boolean":
                fits = f"{self.json_type} = 'BOOLEAN'"
            case "nested":
                fits = f"{self.json_type} IN ('OBJECT', 'ARRAY')"
            case "text":
                fits = is_text
            case _:
                fits = f"{is_text} AND length(TRY_CAST({text} AS {kind})::VARCHAR) >= length({text})"
        return f"CASE WHEN {fits} THEN TRY_CAST({text} AS {sql_type(kind)}) END"

    def kind(self) -> str:
        kinds = ("integer", "long", "double", "boolean", "nested", "time", "text")
        cases = " ".join(f"WHEN ({self.value(kind)}) IS NOT NULL THEN '{kind}'" for kind in kinds)
        return f"CASE {cases} ELSE 'huge' END"
