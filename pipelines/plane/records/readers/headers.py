"""Which row of a file names its columns."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from pipelines.plane.records.readers.contract import Reading

ROWS_SEARCHED = 100


@dataclass(frozen=True)
class Header:
    rows: int  # how many come before the first record
    names: tuple[str, ...]  # none, if the file is empty
    matches: int = 0  # of the expected names
    notes: tuple[str, ...] = ()
    has_records_above: bool = False  # or rows that look like them, as in a file that was sorted whole

    def refuse_if_records_above(self, reading: Reading) -> None:
        if self.has_records_above:
            raise reading.refusal(
                f"Its header is in row {self.rows}, below rows that look like records. "
                f"Move it to the top, or set options.skip to {self.rows - 1} to leave them out."
            )


def key_of(name: str) -> str:
    """What is left of a name without its case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(str.isalnum, folded)) or folded.strip()


def find_header(reading: Reading, rows: Sequence[Sequence[object]]) -> Header:
    """`rows` are the first ROWS_SEARCHED after `options.skip`, the empty ones too."""
    options = reading.load.options
    filled = {number: names for number, row in enumerate(rows) if (names := _names_in(row))}
    if not filled:
        return Header(len(rows), ())
    first = min(filled)
    if options.header is False:
        numbered = tuple(f"column_{number + 1}" for number in range(len(rows[first])))
        return Header(0, reading.expected or numbered)
    expected = set(map(key_of, reading.expected or (column.field for column in reading.load.columns)))
    matches = {number: len(expected.intersection(map(key_of, names))) for number, names in filled.items()}
    if options.skip is not None:
        chosen = first
    elif any(matches.values()):
        chosen = _first_to_match(filled, matches)
    else:
        chosen = next((number for number, names in filled.items() if not _is_title(names)), first)
        # One column, in which a value happens to hold the separator.
        if sum(not _is_title(names) for names in filled.values()) * 2 < len(filled) - list(filled).index(
            chosen
        ):
            chosen = first
    line = chosen + 1 + (options.skip or 0)
    notes = (f"Took row {line} for the header, and left out what is above it.",) if chosen > first else ()
    above = [names for number, names in filled.items() if number < chosen]
    return Header(chosen + 1, filled[chosen], matches[chosen], notes, _are_records(above, filled[chosen]))


def _are_records(rows: Sequence[Sequence[str]], header: Sequence[str]) -> bool:
    """One row of two cells is more likely a title with a comma, or a label and its value."""
    alike = [row for row in rows if len(row) == len(header) and sum(map(bool, row)) * 2 > len(row)]
    return len(header) > 1 and len(alike) * len(header) > 2


def _first_to_match(filled: dict[int, tuple[str, ...]], matches: dict[int, int]) -> int:
    """A title may name a column or two. A second header further down must not hide the records above it."""
    most = max(matches.values())
    return next(number for number in filled if matches[number] * 2 > most)


def _is_title(names: Sequence[str]) -> bool:
    return sum(map(bool, names)) == 1


def _names_in(row: Sequence[object]) -> tuple[str, ...]:
    names = ["" if cell is None else str(cell).strip() for cell in row]
    while names and not names[-1]:
        names.pop()
    return tuple(names)
