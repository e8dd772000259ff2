"""How a format gives its records.

A reader that parses in Python passes each `Record` and `Unparsed` to `spooling.spool`, which makes the
`Records`. One that has rows under a header finds it with `headers.find_header`.
"""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TextIO

import duckdb

from pipelines.plane.records.contract import FileRefused, LocalFile
from pipelines.plane.stopping import StopSignal
from pipelines.spec.load_plans import LoadPlan

MAX_LINE = 16 * 2**20  # characters, in a line or a record
MAX_COLUMNS = 2000
MAX_NESTING = 64


class Number(str):
    """A number that the file marks as one, with its digits as they are written there: 1.10 or 1e-7."""


class Record(NamedTuple):
    """A value is None, text as a person typed it, or native: a Number, bool, int, float, Decimal, date,
    datetime, list or dict. Only text is searched for decimal commas and the like."""

    line: int  # where it starts, from 1
    values: Sequence[object] | Mapping[str, object]  # in the order of the fields, or by their names


class Unparsed(NamedTuple):
    line: int
    reason: str  # a sentence that quotes nothing of the record, which may be private
    text: str = ""  # as in the file


@dataclass(frozen=True)
class Field:
    name: str  # as in the file; empty if it has none
    value: str  # SQL over `Records.source`, of any type
    # SQL. Whether a VARCHAR value was native in the file, and so is spelled in the one standard way.
    is_native: str = "false"
    natural_type: str = "string"  # its column's, if nobody declared one; empty if it holds only NULL


@dataclass(frozen=True)
class Shortcut:
    """For a source that is quick because it knows no lines, and fails at a record that does not parse."""

    # Given the number of rows, the first one's line; None unless each of the others is on the next.
    first_line: Callable[[int], int | None]
    reread: Callable[[], "Records"]  # the same fields, with no shortcut
    last_line: Callable[[], str] | None = None  # a source like `Records.source`, of that line alone


@dataclass(frozen=True)
class Records:
    fields: tuple[Field, ...]  # none, if the file is empty
    source: str  # what follows FROM: one row for each record, in the file's order
    line: str = "NULL"  # SQL, as are the next two
    problem: str = "NULL"  # an Unparsed's reason
    text: str = "NULL"  # an Unparsed's text
    # Values are told apart by their place. So one can slip into another field, and a row can be empty.
    is_positional: bool = False
    suggests_decimal_comma: bool = False
    notes: tuple[str, ...] = ()
    shortcut: Shortcut | None = None


@dataclass(frozen=True)
class Reading:
    file: LocalFile  # already unpacked
    load: LoadPlan
    expected: tuple[str, ...]  # the fields that the table would take, in its order; none if the file decides
    folder: Path  # the only one that `connection` can read
    connection: duckdb.DuckDBPyConnection
    stop: StopSignal
    types: Mapping[str, str] = field(default_factory=dict)  # of each expected field's column

    def refusal(self, message: str) -> FileRefused:
        """The message ends with the remedy. It quotes no record if `load.has_private_columns`."""
        return FileRefused(self.file, message)

    def new_path(self) -> Path:
        return self.folder / uuid.uuid4().hex

    def refuse_past_max_columns(self, count: int) -> None:
        if count > MAX_COLUMNS:
            raise self.refusal(f"It has more than {MAX_COLUMNS:,} columns. Deliver it with fewer.")

    def too_long(self, line: int) -> FileRefused:
        return self.refusal(f"The record on line {line} is longer than {MAX_LINE:,} characters. Split it.")

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """The file in its `encoding`, with no byte-order mark, and its line ends as they are."""
        encoding = self.load.options.encoding or "utf-8"
        with self.file.path.open(encoding=encoding, newline="") as stream:
            try:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
            except UnicodeError:
                raise self.refusal(
                    f"Line {self._undecodable_line(encoding)} is not {encoding} text. Save it as UTF-8, "
                    "or set options.encoding to the file's own, such as windows-1252 or utf-16."
                ) from None

    def lines(self) -> Iterator[str]:
        """Each with its line end."""
        with self.text() as stream:
            number = 0
            while line := stream.readline(MAX_LINE + 1):
                number += 1
                if number == 1 and line.count("\0") * 4 > len(line):
                    raise self.refusal(
                        "Line 1 is full of NUL characters, as UTF-16 is. Save the file as UTF-8, "
                        "or set options.encoding to the file's own, such as utf-16-le."
                    )
                if len(line) > MAX_LINE:
                    raise self.too_long(number)
                if not number % 1024:
                    self.stop.check()
                yield line

    def _undecodable_line(self, encoding: str) -> int:
        number = 1
        with self.file.path.open(encoding=encoding, errors="replace") as stream:
            try:
                while (part := stream.read(2**20)) and "\ufffd" not in part:
                    self.stop.check()
                    number += part.count("\n")
            except UnicodeError:  # UTF-16 with no byte-order mark
                return 1
        return number + part.partition("\ufffd")[0].count("\n")
