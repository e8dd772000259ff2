"""Fixed-width text: each of the load's columns says which characters of a line are its own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from pipelines.plane.records.readers.contract import Reading, Record, Records, Unparsed
from pipelines.plane.records.readers.headers import ROWS_SEARCHED, find_header
from pipelines.plane.records.readers.spooling import spool
from pipelines.spec.load_plans import LoadColumnPlan

_END_OF_FILE = "\x1a"  # which DOS programs still write
_TAB = "The line has a tab, so its positions cannot be counted. Pad with spaces."


def read(reading: Reading) -> Records:
    layout = _Layout(reading.load.columns)
    if not layout.spans:
        raise reading.refusal("The load does not say where its fields are. Give its columns a width.")
    filled = filled_lines(reading)
    first = list(islice(filled, ROWS_SEARCHED))
    above = _count_heading(reading, layout, [line for _, line in first])
    notes = [f"Left out everything down to line {first[above - 1][0]}, as the header."] if above else []
    records = spool(reading, layout.records(chain(first[above:], filled)), list(layout.spans))
    if layout.first_long_line:
        notes.append(
            f"Left out the text after character {layout.end}, where the last column ends, "
            f"first on line {layout.first_long_line}."
        )
    return replace(records, notes=tuple(notes))


def filled_lines(reading: Reading) -> Iterator[tuple[int, str]]:
    """After `skip`, each with its number."""
    numbered = enumerate((line.rstrip("\r\n" + _END_OF_FILE) for line in reading.lines()), 1)
    return (each for each in islice(numbered, reading.load.options.skip, None) if each[1].strip())


def is_underline(line: str) -> bool:
    return not line.strip("-=+| ")


class _Layout:
    def __init__(self, columns: Sequence[LoadColumnPlan]) -> None:
        self.spans: dict[str, slice] = {}
        following = 0
        for column in columns:
            if column.width:
                start = column.position - 1 if column.position else following
                following = start + column.width
                self.spans[column.field] = slice(start, following)
        self.end = max((span.stop for span in self.spans.values()), default=0)
        self.first_long_line = 0

    def values_in(self, line: str) -> list[str | None]:
        """A line may be short: editors drop the spaces at its end."""
        return [line[span].strip() or None for span in self.spans.values()]

    def records(self, lines: Iterable[tuple[int, str]]) -> Iterator[Record | Unparsed]:
        for number, line in lines:
            if not self.first_long_line and line[self.end :].strip():
                self.first_long_line = number
            if "\t" in line[: self.end].rstrip():
                yield Unparsed(number, _TAB, line)
            else:
                yield Record(number, self.values_in(line))


def _count_heading(reading: Reading, layout: _Layout, lines: list[str]) -> int:
    """Most such files have no header. Without the option, only a line that names the columns is one."""
    header = find_header(reading, [layout.values_in(line) for line in lines])
    if header.matches * 2 > len(layout.spans):
        count = header.rows
    else:
        count = 1 if reading.load.options.header and lines else 0
    is_underlined = 0 < count < len(lines) and is_underline(lines[count])
    return count + is_underlined
