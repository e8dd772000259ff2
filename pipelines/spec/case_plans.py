"""A validated test case. Unlike the other plans it is never stored: no run depends on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pipelines.spec.documents import Block, Text, Value
from pipelines.spec.findings import Place
from pipelines.spec.parameters import ResolvedValue

_NULLS = ("null", "Null", "NULL", "~")


def is_null(value: Value) -> bool:
    return value is None or (isinstance(value, Text) and not value.style and value in _NULLS)


@dataclass(frozen=True)
class RowsPlan:
    """The rows of one table, given or expected: inline, or else as a file's content."""

    table: str
    place: Place
    inline: tuple[Block, ...] = ()
    file: str = ""  # relative to the project's root; empty for `csv`
    content: bytes | None = None
    csv_line: int = 0  # where `csv` starts
    types: Mapping[str, str] = field(default_factory=dict)  # in quick-start mode, where no Table gives them
    tolerance: float | None = None


@dataclass(frozen=True)
class FilePlan:
    volume: str
    path: str
    content: bytes


@dataclass(frozen=True)
class FailurePlan:
    asset: str
    check: str = ""
    error_class: str = ""
    message: str = ""


@dataclass(frozen=True)
class CasePlan:
    pipeline: str
    name: str
    file: str
    description: str
    assets: tuple[str, ...]  # in the order to run them
    parameters: tuple[ResolvedValue, ...]
    partition_key: str
    now: datetime | None
    given: tuple[RowsPlan, ...]
    files: tuple[FilePlan, ...]
    expected: tuple[RowsPlan, ...]
    failure: FailurePlan | None
    data_files: Mapping[str, bytes]  # the pipeline's files/

    def __str__(self) -> str:
        return f"{self.pipeline}/{self.name}"
