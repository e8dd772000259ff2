"""How a delimited file is laid out, judged by its first records."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from pipelines.plane.records.readers.contract import Reading
from pipelines.plane.records.readers.headers import ROWS_SEARCHED, Header, find_header
from pipelines.plane.records.readers.splitting import Piece, Splitter

SEPARATORS = (",", ";", "\t", "|")
_HEAD_CHARACTERS = 2**22  # enough rows to judge by, if they are long


@dataclass(frozen=True)
class Layout:
    splitter: Splitter
    header: Header
    preamble: tuple[Piece, ...]  # what is left after options.skip, down to the header
    spare: int  # separators with which the file's lines end
    agreeing_rows: int  # with the header, about the number of fields

    @property
    def width(self) -> int:
        return len(self.header.names)

    @property
    def merit(self) -> tuple[int, int, int]:
        return self.header.matches, self.agreeing_rows if self.width > 1 else 0, self.width

    @property
    def is_spaced(self) -> bool:
        """Whether the header has a space after each separator."""
        cells = self.splitter.raw_cells(self.preamble[-1].text)[1 : self.width] if self.preamble else []
        first_is_tight = bool(self.preamble) and not self.preamble[-1].text.startswith(" ")
        return first_is_tight and bool(cells) and all(cell.startswith(" ") for cell in cells)


def find_layout(reading: Reading) -> Layout:
    options = reading.load.options
    quote = '"' if options.quote is None else options.quote
    separators = (options.separator,) if options.separator else (each for each in SEPARATORS if each != quote)
    layouts = [_lay_out(reading, Splitter(separator, quote)) for separator in separators]
    best = max(layouts, key=lambda layout: layout.merit)
    rivals = [layout.splitter.separator for layout in layouts if layout.merit == best.merit]
    if len(rivals) > 1 and best.width > 1 and best.agreeing_rows:
        line = best.preamble[-1].line if best.preamble else (options.skip or 0) + 1
        raise reading.refusal(
            f"Line {line} can be split at {rivals[0]!r} or at {rivals[1]!r}. Set options.separator."
        )
    best.header.refuse_if_records_above(reading)
    return best


def pieces(reading: Reading, splitter: Splitter) -> Iterator[Piece]:
    skip = reading.load.options.skip or 0
    return splitter.pieces(islice(reading.lines(), skip, None), skip + 1)


def _lay_out(reading: Reading, splitter: Splitter) -> Layout:
    head, size = [], 0
    for piece in islice(pieces(reading, splitter), ROWS_SEARCHED):
        head.append(piece)
        if (size := size + len(piece.text)) > _HEAD_CHARACTERS:
            break
    rows = [splitter.cells(piece.text) if piece.is_well_quoted else [piece.text] for piece in head]
    header = find_header(reading, rows)
    if not header.names and len(head) == ROWS_SEARCHED and any(map(str.strip, reading.lines())):
        raise reading.refusal(f"Its first {ROWS_SEARCHED} lines are empty. Set options.skip.")
    width, start = max(len(header.names), 1), max(header.rows - 1, 0)
    reading.refuse_past_max_columns(width)
    spare = _spare_separators(rows[start : header.rows], rows[header.rows :], width)
    fits = splitter.of_width(width, spare).fullmatch
    agreeing = sum(bool(fits(piece.text)) for piece in head[start:])
    return Layout(splitter, header, tuple(head[: header.rows]), spare, agreeing)


def _spare_separators(header: Sequence[list[str]], records: Sequence[list[str]], width: int) -> int:
    """One record with an empty field too many has more likely got a separator inside a value."""
    filled = [row for row in records if any(row)]
    counts = Counter(len(row) - width for row in filled if not any(row[width:]))
    usual = (spare for spare, count in counts.items() if count > max(1, len(filled) / 2))
    return max([0, *usual, *(len(row) - width for row in header)])
