"""A translated expression and its type. Types are DuckDB's, and DuckDB itself is asked for them."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import duckdb

from pipelines.spec.column_types import ColumnType, ListType, MapType, Primitive, StructType
from pipelines.spec.dialects.refusals import Invalid

UNKNOWN = ""
NULL = "NULL"
TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"
NUMBERS = ("int", "decimal", "double")
TIMES = ("date", "timestamp", "timestamptz")
INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19, "HUGEINT": 19}

_FAMILIES = {
    **dict.fromkeys(INTEGER_DIGITS, "int"),
    **{name: name.lower() for name in ("DECIMAL", "DOUBLE", "DATE", "TIMESTAMP", "BLOB", "INTERVAL")},
    **{name: name.lower() for name in ("STRUCT", "MAP", "BOOLEAN", "LAMBDA", NULL)},
    "FLOAT": "double",
    "VARCHAR": "text",
    TIMESTAMPTZ: "timestamptz",
    UNKNOWN: "unknown",
}
_DECLARED = {"integer": "BIGINT", "string": "VARCHAR", "timestamptz": TIMESTAMPTZ, "binary": "BLOB"}
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Value:
    sql: str  # for the engine that will run it, and safe as any operand
    type: str = UNKNOWN
    literal: str | None = None  # of a number or a string, its text; of an interval, its unit
    aggregated: bool = False  # it holds an aggregate or a window function

    @property
    def family(self) -> str:
        return duckdb_family(self.type)

    @property
    def whole(self) -> int | None:
        return int(self.literal) if self.literal is not None and self.family == "int" else None

    @property
    def element(self) -> "Value":
        """A stand-in for one element of a list."""
        return Value("", self.type.removesuffix("[]"))

    def __str__(self) -> str:
        return self.sql


def duckdb_family(kind: str) -> str:
    return "list" if kind.endswith("[]") else _FAMILIES.get(kind.partition("(")[0], "other")


def digits_of(kind: str) -> tuple[int, int]:
    """The precision and the scale of an integer or a decimal."""
    found = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind)
    return (int(found[1]), int(found[2])) if found else (INTEGER_DIGITS.get(kind, 1), 0)


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def declared_type(kind: ColumnType) -> str:
    match kind:
        case Primitive(name):
            return _DECLARED.get(name, name.upper())
        case ListType(element):
            return f"{declared_type(element)}[]"
        case MapType(key, value):
            return f"MAP({declared_type(key)}, {declared_type(value)})"
        case StructType(fields):
            parts = ", ".join(f"{quote_name(name)} {declared_type(part)}" for name, part in fields)
            return canonical_type(f"STRUCT({parts})")
    return str(kind).upper()


def canonical_type(spelling: str) -> str:
    return _bound_type(f"SELECT CAST(NULL AS {spelling})")


def parts_of(kind: str) -> dict[str, str]:
    """The fields of a struct, or the key and the value of a map."""
    with _LOCK:
        return {name: str(part) for name, part in _connection().sqltype(kind).children}


def type_of(write: Callable[[list[str]], str], operands: Sequence[Value]) -> str:
    """The type that DuckDB gives the expression which `write` makes of operands like these."""
    if any(operand.type == UNKNOWN for operand in operands):
        return UNKNOWN
    stand_ins, columns = [], ["1"]
    for index, operand in enumerate(operands):
        # A literal adapts to what it meets, and a constant NULL would be folded away with its type.
        if operand.type == NULL:
            stand_ins.append("NULL")
        elif operand.literal is not None and operand.family == "text":
            stand_ins.append(quote_text(operand.literal))
        elif operand.literal is not None and operand.family in NUMBERS:
            stand_ins.append(f"({operand.literal})")
        else:
            stand_ins.append(f"operand_{index}")
            columns.append(f"CAST(NULL AS {operand.type}) AS operand_{index}")
    return _bound_type(f"SELECT {write(stand_ins)} FROM (SELECT {', '.join(columns)})")


def read_text_as(text: str, kind: str) -> str | None:
    """How DuckDB prints the value that it reads from `text`. None if it reads none."""
    with _LOCK:
        statement = f"SELECT CAST(TRY_CAST({quote_text(text)} AS {kind}) AS VARCHAR)"
        return _connection().execute(statement).fetchall()[0][0]


def default_name(expression: str) -> str:
    """What DuckDB calls a result column that has no alias."""
    try:
        with _LOCK:
            return duckdb.SQLExpression(expression).get_name()
    except duckdb.Error:
        return expression


@lru_cache(maxsize=4096)
def _bound_type(select: str) -> str:
    try:
        with _LOCK:
            kind = str(_connection().sql(select).types[0])
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0].partition("Error: ")[2].partition(". You might")[0]
        raise Invalid(f"{reason.rstrip('.')}.", "Correct the expression, or add a CAST.") from None
    return kind.replace('"NULL"', "INTEGER")


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    config = {"threads": "1", "enable_external_access": "false", "autoload_known_extensions": "false"}
    connection = duckdb.connect(config=dict(config))
    connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
    return connection
