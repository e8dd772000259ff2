"""What a load asks of its files, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Layout, StagedFile
from pipelines.plane.orders import BoundValue
from pipelines.spec.load_plans import LoadPlan
from pipelines.spec.plans import TablePlan


@dataclass(frozen=True)
class LocalFile:
    name: str  # as it was delivered
    path: Path  # inside the conversion's folder, with a name that means nothing


@dataclass(frozen=True)
class Conversion:
    load: LoadPlan
    table: TablePlan | None  # the columns to fill; None if the files decide them
    folder: Path  # for the conversion's own files, which the engine may read. The caller removes it
    variables: tuple[BoundValue, ...] = ()  # for getvariable() in a script or the filter
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    memory_limit_mb: int = 0
    existing_columns: tuple[str, ...] = ()  # with no `table`: those that earlier files made
    layout: Layout | None = None  # with the columns of `table`: write files for it, where none is rejected


@dataclass(frozen=True)
class Counts:
    """Of one file's records."""

    loaded: int
    filtered: int
    rejected: int

    @property
    def read(self) -> int:
        return self.loaded + self.filtered + self.rejected


@dataclass(frozen=True)
class Converted:
    sql: str  # a SELECT of the rows to load, for `Bench.own_sql`; empty if no file has any columns
    counts: tuple[Counts, ...]  # one for each file, in their order
    # Parquet, a row for each rejected record: file_number (from 0), line, column_name, reason, record (JSON).
    rejects: Path | None = None
    notes: tuple[str, ...] = ()  # for the log: what was assumed or left out
    files: tuple[StagedFile, ...] = ()  # local ones in the conversion's `layout`, if they hold all of `sql`


class FileRefused(TaskFailed):
    """The file as a whole cannot be loaded. The message starts with its name, and ends with the remedy."""

    def __init__(self, file: LocalFile, message: str) -> None:
        super().__init__("bad_file", f"{file.name}: {message}")
        self.file = file
