"""What every database offers to an extract or an export."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.failures import TaskFailed
from pipelines.spec.column_types import MAX_PRECISION
from pipelines.spec.plans import Column

ANY_DECIMAL = "decimal"  # its values decide the precision and scale
ANY_TYPE = ""  # its values decide


@dataclass(frozen=True)
class Bound:
    """A value, which reaches the database apart from the statement's text."""

    value: Any
    type: str = ""  # a column's; empty for that of whatever it is compared with


Sql = Sequence[str | Bound]
Row = tuple[Any, ...]
Fetch = Callable[[int], Sequence[Row]]


@dataclass(frozen=True)
class SourceColumn:
    name: str
    type: str  # a table's, ANY_DECIMAL or ANY_TYPE
    own_type: str = ""  # as its database has it, where that matters


@dataclass(frozen=True)
class SourceTable:
    levels: tuple[str, ...]
    primary_key: tuple[str, ...]


class Database(ABC):
    """One connection, in one transaction. A value arrives as text unless it is binary or from SQLite."""

    errors: type[Exception]  # what its driver raises

    def quoted(self, *levels: str) -> str:
        return ".".join(map(identifier, levels))

    def rows(self, *sql: str | Bound) -> list[Row]:
        """For a few."""
        with self.streaming(sql) as fetch:
            return [row for rows in iter(lambda: list(fetch(1000)), []) for row in rows]

    def explain(self, error: Exception) -> str:
        return str(error)

    @abstractmethod
    def streaming(self, sql: Sql) -> AbstractContextManager[Fetch]: ...

    @abstractmethod
    def execute(self, *sql: str | Bound) -> None: ...

    @abstractmethod
    def interrupt(self) -> None:
        """Called from another thread."""

    @abstractmethod
    def close(self) -> None:
        """What was not committed is undone."""

    @abstractmethod
    def begin_reading(self) -> None:
        """From here on nothing can be written, and every statement sees the same rows."""

    @abstractmethod
    def describe(self, source: Sql) -> list[SourceColumn]:
        """`source` is what may follow FROM."""

    @abstractmethod
    def value_of(self, column: SourceColumn) -> str:
        """An expression that gives the column's values with nothing lost."""

    @abstractmethod
    def tables(self) -> list[SourceTable]:
        """The tables and views that are the user's own."""

    def likely_types(self, table: SourceTable) -> dict[str, tuple[str, ...]]:
        """What the values of each column of ANY_TYPE are meant to be."""
        return {}

    @abstractmethod
    def replacing(self, levels: Sequence[str], columns: Sequence[Column]) -> AbstractContextManager[str]:
        """Wait for other exports to the table, and create it if it is absent.

        It gives the quoted name to write to, and commits if the block ends well.
        """

    @abstractmethod
    def insert(self, table: str, columns: Sequence[Column], batches: Iterable[Sequence[Row]]) -> None: ...

    def _definition(self, columns: Sequence[Column]) -> str:
        return ", ".join(
            f"{self.quoted(column.name)} {self._type_for(column.type)}{' NOT NULL' * column.required}"
            for column in columns
        )

    @abstractmethod
    def _type_for(self, column_type: str) -> str: ...

    def _listed(self, columns: Sequence[Column]) -> str:
        return ", ".join(self.quoted(column.name) for column in columns)


def with_placeholders(sql: Sql, placeholder: Callable[[int, Bound], str]) -> tuple[str, list[Bound]]:
    text, bound = [], []
    for part in sql:
        if isinstance(part, Bound):
            bound.append(part)
        text.append(placeholder(len(bound), part) if isinstance(part, Bound) else part)
    return "".join(text), bound


def decimal_type(precision: int | None, scale: int | None) -> str:
    fits = precision and scale is not None and 0 <= scale <= precision <= MAX_PRECISION
    return f"decimal({precision},{scale})" if fits else ANY_DECIMAL


def refuse_cascade(levels: Sequence[str], referring: Sequence[Row]) -> None:
    if referring:
        raise TaskFailed(
            "bad_target",
            f"Replacing the rows of {'.'.join(levels)} would change those of {referring[0][0]}, through the "
            "ON DELETE of a foreign key. Export to a table of its own.",
        )
