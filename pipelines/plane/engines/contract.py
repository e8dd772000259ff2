"""What an engine offers to a task."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from pipelines.plane.formats.contract import Layout, Scan, Slice, StagedFile
from pipelines.plane.orders import BoundValue
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import Storage
from pipelines.spec.plans import Column, TablePlan


@dataclass(frozen=True)
class Request:
    """A statement that has passed the guard, with all that it reads."""

    sql: str
    tables: Mapping[str, Scan]
    variables: tuple[BoundValue, ...] = ()  # those that the statement reads
    # Every parameter of the run that was given a value: one not read here may arrive through a table.
    secrets: tuple[BoundValue, ...] = ()
    existing: Scan | None = None  # the rows that a merge goes into, or the files that hold a partition
    columns: tuple[Column, ...] = ()  # those that the result must fit; none if it decides them itself


@dataclass(frozen=True)
class Target:
    layout: Layout  # the table as it is now
    declared: TablePlan | None  # the table as the run's revision has it; None if nobody declared it
    merge_key: tuple[str, ...] = ()
    partition: Slice | None = None  # the only rows that a snapshot replaces
    retyped: Scan | None = None  # all of the table, when its rows must be written again in new types


@dataclass
class Usage:
    """Filled in as an attempt goes, so that a failed one has figures too."""

    bytes_scanned: int = 0
    bytes_written: int = 0
    peak_memory_bytes: int = 0
    spill_bytes: int = 0


class Query(Protocol):
    def columns(self) -> tuple[Column, ...]:
        """The columns of a table that would hold the result."""

    def stage(self, target: Target) -> tuple[int, tuple[StagedFile, ...]]:
        """Write the result as the target's files. Returns the result's row count, and the files."""


class Engine(Protocol):
    def open(
        self, storage: Storage, request: Request, stop: StopSignal, usage: Usage
    ) -> AbstractContextManager[Query]:
        """A query that shares nothing with earlier ones. The engine's errors leave it as TaskFailed."""

    def expect(self, storage: Storage, name: str, scan: Scan) -> None:
        """A hint that this table may soon be read."""
