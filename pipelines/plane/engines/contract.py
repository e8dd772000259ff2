"""What an engine offers to a task.

Checks and write strategies are written once, in the SQL that DuckDB and Spark share. An engine supplies the
relations that this SQL starts from, runs it, and spells the few things that differ.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from pipelines.plane.formats.contract import Layout, Scan, StagedFile
from pipelines.plane.orders import BoundValue
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import Storage
from pipelines.spec.plans import Column

FILE_BYTES = 64_000_000  # what a file should hold, at most: a merge rewrites every file that it touches

# Columns by alias. In generated SQL they go by these, so that no name of the user's can collide with ours.
Aliased = Mapping[str, Column]


def aliased(columns: tuple[Column, ...]) -> dict[str, Column]:
    return {f"column_{position}": column for position, column in enumerate(columns)}


@dataclass(frozen=True)
class Request:
    """A statement that has passed the guard, with all that it and its checks read."""

    sql: str
    tables: Mapping[str, Scan]
    variables: tuple[BoundValue, ...] = ()
    # Every parameter of the run that was given a value: one not read here may arrive through a table.
    secrets: tuple[BoundValue, ...] = ()
    existing: Scan | None = None  # the task's own table, if it may be asked for with `stored`
    columns: tuple[Column, ...] = ()  # those that the result must fit; none if it decides them itself
    dialect: str = "duckdb"

    @property
    def input_bytes(self) -> int:
        return sum(scan.size_bytes for scan in self.tables.values())


@dataclass
class Usage:
    """Filled in as an attempt goes, so that a failed one has figures too."""

    bytes_scanned: int = 0
    bytes_written: int = 0
    peak_memory_bytes: int = 0
    spill_bytes: int = 0
    cpu_core_seconds: float = 0  # spent outside the runner's own process


class Query(Protocol):
    """One statement, open on an engine. Every `select` here is a whole SELECT with no WITH clause."""

    @property
    def names(self) -> tuple[str, ...]:
        """The result's columns, as the statement names them."""

    def columns(self) -> tuple[Column, ...]:
        """The columns of a table that would hold the result."""

    def result(self, columns: Aliased, *, rounds_decimals: bool) -> str:
        """A SELECT of the result's columns of these names, or NULL for one that it lacks.

        Each is cast to its type, and a cast that would change a value fails with `bad_value` when it runs.
        """

    def stored(self, scan: Scan, columns: Aliased, *, with_file: bool = False) -> str:
        """A SELECT of these columns of a table, cast to their types.

        `with_file` adds `file_url`, spelled as in `scan.file_urls`. It needs a plain scan.
        """

    def keep(self, select: str) -> str:
        """Compute the rows once, so that every later use sees the same. Returns a name to select from."""

    def fetch(self, select: str) -> list[tuple[Any, ...]]:
        """For a few rows of numbers and text."""

    def write(self, select: str, layout: Layout) -> tuple[StagedFile, ...]:
        """Write rows that have the `aliased` columns of the layout. No file is empty, or left by an error."""

    def condition(self, expression: str, columns: tuple[Column, ...]) -> str:
        """A check's expression over these columns, which go by their own names, in the engine's SQL."""

    def identifier(self, name: str) -> str: ...

    def literal(self, text: str) -> str: ...

    def type_name(self, column_type: str) -> str: ...

    def comparable(self, value: str, column_type: str) -> str:
        """An expression that can be grouped and compared, and is equal for equal values of any type."""

    def failure(self, error_class: str, message_sql: str) -> str:
        """An expression, for the ELSE of a CASE of any type, that fails the task."""


class Engine(Protocol):
    def open(
        self, storage: Storage, request: Request, stop: StopSignal, usage: Usage
    ) -> AbstractContextManager[Query]:
        """A query that shares nothing with earlier ones. The engine's errors leave it as TaskFailed."""

    def expect(self, storage: Storage, name: str, scan: Scan) -> None:
        """A hint that this table may soon be read."""
