"""The types a column may have. `str()` of a type is its canonical spelling."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Primitive:
    name: Literal["boolean", "integer", "double", "string", "date", "timestamp", "timestamptz", "binary"]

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
