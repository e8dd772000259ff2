"""The types a column may have. `str()` of a type is its canonical spelling."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Literal

from pipelines.spec.suggestions import did_you_mean

PrimitiveName = Literal[
    "boolean", "integer", "double", "string", "date", "timestamp", "timestamptz", "binary"
]


@dataclass(frozen=True)
class Primitive:
    name: PrimitiveName

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class DecimalType:
    precision: int
    scale: int

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})"


@dataclass(frozen=True)
class ListType:
    element: "ColumnType"

    def __str__(self) -> str:
        return f"list<{self.element}>"


@dataclass(frozen=True)
class MapType:
    key: "ColumnType"
    value: "ColumnType"

    def __str__(self) -> str:
        return f"map<{self.key},{self.value}>"


@dataclass(frozen=True)
class StructType:
    fields: tuple[tuple[str, "ColumnType"], ...]

    def __str__(self) -> str:
        return "struct<" + ",".join(f"{name} {kind}" for name, kind in self.fields) + ">"


ColumnType = Primitive | DecimalType | ListType | MapType | StructType

MAX_PRECISION = 38
MAX_NESTING = 16

_SPELLINGS: dict[PrimitiveName, tuple[str, ...]] = {
    "boolean": ("bool",),
    "integer": ("int", "bigint", "smallint", "tinyint", "long", "int2", "int4", "int8", "int32", "int64"),
    "double": ("double precision", "float", "real", "float4", "float8", "float64"),
    "string": ("text", "varchar", "char", "character", "character varying"),
    "date": (),
    "timestamp": ("datetime", "timestamp without time zone", "timestamp_ntz"),
    "timestamptz": ("timestamp with time zone", "timestamp_tz", "timestamp_ltz"),
    "binary": ("blob", "bytea", "bytes", "varbinary"),
}
_PRIMITIVES = {alias: name for name, aliases in _SPELLINGS.items() for alias in (name, *aliases)}
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TOKEN = re.compile(rf"{_WORD.pattern}|[0-9]{{1,9}}|\S")
_CLOSING = {"<": ">", "(": ")"}


def family_of(column_type: str) -> str:
    """Values of one family can be compared with each other."""
    if column_type.startswith(("integer", "double", "decimal")):
        return "number"
    return "time" if column_type.startswith(("date", "timestamp")) else column_type


def parse_type(text: str) -> ColumnType:
    """Read a type in its canonical spelling or a usual SQL one. Raises ValueError, saying what to write."""
    tokens = deque(_TOKEN.findall(text))
    column_type = _read_type(tokens, depth=0)
    if tokens:
        raise ValueError(f"Unexpected '{tokens[0]}' after the type {column_type}.")
    return column_type


def _read_type(tokens: deque[str], depth: int) -> ColumnType:
    column_type = _read_base_type(tokens, depth)
    while _accept(tokens, "["):
        _expect(tokens, "]")
        depth = _deeper(depth)
        column_type = ListType(column_type)
    return column_type


def _read_base_type(tokens: deque[str], depth: int) -> ColumnType:
    words = []
    while tokens and _WORD.fullmatch(tokens[0]):
        words.append(tokens.popleft().lower())
    name = " ".join(words)
    if name in ("decimal", "numeric"):
        return _read_decimal(tokens)
    if name in ("list", "array", "map", "struct"):
        return _read_container(name, tokens, _deeper(depth))
    if name not in _PRIMITIVES:
        problem = f"'{name}' is not a type." if name else "A type is missing."
        raise ValueError(
            f"{problem} {did_you_mean(name, [*_PRIMITIVES, 'decimal'])}The types are "
            f"{', '.join(_SPELLINGS)}, decimal(p,s), list<T>, map<K,V> and struct<name T>."
        )
    if tokens and tokens[0] == "(":
        raise ValueError(f"A length or precision on {name} would not be enforced: write {_PRIMITIVES[name]}.")
    return Primitive(_PRIMITIVES[name])


def _read_decimal(tokens: deque[str]) -> DecimalType:
    if not _accept(tokens, "("):
        raise ValueError("A decimal needs its precision and scale, such as decimal(18,2).")
    precision = _read_number(tokens)
    scale = _read_number(tokens) if _accept(tokens, ",") else 0
    _expect(tokens, ")")
    if not 1 <= precision <= MAX_PRECISION or scale > precision:
        raise ValueError(f"A decimal's precision is 1 to {MAX_PRECISION}, and its scale 0 to its precision.")
    return DecimalType(precision, scale)


def _read_container(name: str, tokens: deque[str], depth: int) -> ColumnType:
    if not tokens or tokens[0] not in _CLOSING:
        raise ValueError(
            f"Say what the {name} holds, as in list<string>, map<string,date> or struct<a date>."
        )
    closing = _CLOSING[tokens.popleft()]
    container: ColumnType
    if name == "struct":
        container = _read_fields(tokens, depth)
    elif name == "map":
        key = _read_type(tokens, depth)
        _expect(tokens, ",")
        container = MapType(key, _read_type(tokens, depth))
    else:
        container = ListType(_read_type(tokens, depth))
    _expect(tokens, closing)
    return container


def _read_fields(tokens: deque[str], depth: int) -> StructType:
    fields: dict[str, tuple[str, ColumnType]] = {}
    while not fields or _accept(tokens, ","):
        if not tokens or not _WORD.fullmatch(tokens[0]):
            raise ValueError("Each field of a struct is a name and a type, as in struct<city string>.")
        name = tokens.popleft()
        if name.lower() in fields:
            raise ValueError(f"The struct has two fields named {name}.")
        _accept(tokens, ":")
        fields[name.lower()] = (name, _read_type(tokens, depth))
    return StructType(tuple(fields.values()))


def _read_number(tokens: deque[str]) -> int:
    if not tokens or not (tokens[0].isascii() and tokens[0].isdigit()):
        raise ValueError("A decimal's precision and scale are whole numbers, such as decimal(18,2).")
    return int(tokens.popleft())


def _deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise ValueError(f"A type may nest at most {MAX_NESTING} levels deep.")
    return depth + 1


def _accept(tokens: deque[str], token: str) -> bool:
    if tokens and tokens[0] == token:
        tokens.popleft()
        return True
    return False


def _expect(tokens: deque[str], token: str) -> None:
    if not _accept(tokens, token):
        found = f"'{tokens[0]}'" if tokens else "the end"
        raise ValueError(f"Expected '{token}' in the type, and found {found}.")
