"""What a format offers to the commit protocol and to the engines."""

import errno
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from pipelines.plane.orders import Findings, Lake, LoadRecord, Receipt, TableState
from pipelines.plane.storage import Storage
from pipelines.spec.plans import Column, TablePlan


@dataclass(frozen=True)
class FieldId:
    """The number by which files know a column, with those of its fields, `element`, `key` or `value`."""

    number: int
    parts: Mapping[str, "FieldId"] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """How a table's files are written. Files staged for one layout fit only an equal one."""

    plan: TablePlan
    field_ids: Mapping[str, FieldId]
    data_url: str
    is_declared: bool  # then only the reconciler changes it, whatever revision a run was planned with


@dataclass(frozen=True)
class DuckLakeSnapshot:
    lake: Lake
    lake_id: str  # tells it from an earlier DuckLake in the same place
    number: int


@dataclass(frozen=True)
class Scan:
    """The rows of one version of a table."""

    layout: Layout
    file_urls: tuple[str, ...]
    rows: int
    size_bytes: int
    # Set when the files alone are not the rows, as when another tool has recorded deletes beside them.
    metadata_url: str = ""
    format: str = "iceberg"
    version_url: str = ""  # Iceberg's metadata file for this version
    is_partial: bool = False  # some of the version's files are left out
    ducklake_snapshot: DuckLakeSnapshot | None = None  # set, on DuckLake, when `metadata_url` would be

    @property
    def is_plain(self) -> bool:
        """Whether the files are the rows, so that each can be read, and replaced, by itself."""
        return not self.metadata_url and self.ducklake_snapshot is None

    @property
    def is_empty(self) -> bool:
        return self.is_plain and not self.file_urls

    def only(self, urls: Collection[str]) -> "Scan":
        """These of a plain scan's files. Its rows and size are then estimates."""
        kept = tuple(url for url in self.file_urls if url in urls)
        if len(kept) == len(self.file_urls):
            return self
        share = len(kept) / len(self.file_urls)
        rows, size_bytes = round(self.rows * share), round(self.size_bytes * share)
        return replace(self, file_urls=kept, rows=rows, size_bytes=size_bytes, is_partial=True)


@dataclass(frozen=True)
class Slice:
    """A partition's rows: those from `start` up to `end`, or with no bounds those whose text is `key`."""

    column: Column
    key: str
    start: str = ""
    end: str = ""


@dataclass(frozen=True)
class StagedFile:
    url: str
    rows: int
    size_bytes: int
    partition: tuple[Any, ...] = ()  # staged as Iceberg counts: a date in days since 1970, a month in months


@dataclass(frozen=True)
class Write:
    task_id: str
    run_id: str
    rows: int  # of the task's result; the files of a merge also hold the rows that it kept
    files: tuple[StagedFile, ...]
    replaces: bool  # whether the files take the place of all that the table holds
    removed_urls: frozenset[str] = frozenset()  # or of only these files
    findings: Findings | None = None  # for the receipt
    bookmarks: Mapping[str, str] | None = None  # in place of the table's; None keeps them
    load: LoadRecord | None = None  # for the receipt

    def receipt(self, commit_id: str) -> Receipt:
        return Receipt(rows=self.rows, commit_id=commit_id, findings=self.findings, load=self.load)


class Conflict(Exception):
    """The table changed after it was loaded, and so nothing was committed."""


class CatalogBusy(Exception):
    """The catalog is locked or did not answer. A commit that raises this may have landed."""


def refuse_if_sqlite_is_full(error: str) -> None:
    """SQLite has then rolled back, and waiting would not help."""
    if "database or disk is full" in error:
        raise OSError(errno.ENOSPC, "No space left for the lake's catalog") from None


class TableVersion(Protocol):
    """A table, or its absence, as it was when loaded. Each change is conditional on its still being so."""

    @property
    def layout(self) -> Layout | None:
        """None if the table does not exist."""

    @property
    def markers(self) -> Mapping[str, Receipt]:
        """The writes known to have landed, by task."""

    @property
    def bookmarks(self) -> Mapping[str, str]:
        """How far its source has been read. They change only with a write, and go when it is emptied."""

    @property
    def content_id(self) -> str:
        """Equal for two versions that hold the same rows."""

    def scan(self, within: Slice | None = None) -> Scan:
        """With `within`, files that cannot hold such rows may be left out. Other rows are not."""

    def files(self) -> Sequence[StagedFile]:
        """Those that could be compacted: of a plain scan, and written under the present `partitionBy`."""

    def state(self) -> TableState: ...

    def may_hold_null(self, column: str) -> bool: ...

    def holds_only_null(self, column: str) -> bool: ...

    def emptied(self) -> Self:
        """This version with its markers, but no rows and no history, which `save` then commits."""

    def reshaped(self, plan: TablePlan, *, declared: bool) -> Self:
        """This version with another layout, which `save` or `write` then commits."""

    def save(self) -> None: ...

    def write(self, write: Write, *, forget: tuple[str, ...]) -> Receipt:
        """Commit the files and the task's marker together, and drop the markers in `forget`.

        An OSError for want of space means that nothing was committed.
        """

    def compact(self, removed_urls: frozenset[str], files: Sequence[StagedFile]) -> None:
        """Commit files that hold the very rows of those removed. It does not count as the last write."""

    def fence(self) -> None:
        """Change nothing, but make every commit that rests on this version fail."""


class Catalog(Protocol):
    storage: Storage

    def load(self, name: str) -> TableVersion:
        """Raises TableDamaged if the table's metadata is gone. If only its rows are, reading them does."""

    def fence_damaged(self, name: str) -> None:
        """Like a version's `fence`. Raises Conflict unless the table is still damaged."""

    def drop_damaged(self, name: str) -> None:
        """Forget the table. Raises Conflict unless it is still damaged."""

    def names(self) -> list[str]: ...

    def remove_retired_files(self, name: str, *, now: float) -> int:
        """Delete files that no reader can still need, and say how many.

        It is called after every write, and so must be quick when there are none.
        """

    def remove_orphan_files(self, name: str, *, older_than: float) -> int:
        """Delete files from before that time that no commit ever named, and say how many.

        It fences the table first, so that a stalled compaction cannot go on to commit them.
        """
