"""CSV and other delimited text.

DuckDB reads the file as it is, and fails at the first record that does not parse. The file is then copied
record by record, with each one's line and the malformed ones marked, and DuckDB reads the copy.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.readers.contract import Field, Reading, Records, Shortcut
from pipelines.plane.records.readers.headers import ROWS_SEARCHED, Header, find_header
from pipelines.plane.records.readers.splitting import Piece, Splitter

SEPARATORS = (",", ";", "\t", "|")
_BLOCK = 2**22
_HEAD_CHARACTERS = 2**22  # enough rows to judge by, if they are long
_BAD_QUOTE = (
    "A quote is not closed, or text follows the closing quote. Write a quote inside a value twice, "
    'or set options.quote to "" if the file does not quote its values.'
)


@dataclass(frozen=True)
class _Layout:
    splitter: Splitter
    header: Header
    preamble: tuple[Piece, ...]  # what is left after options.skip, down to the header
    agreeing_rows: int  # with the header, about the number of fields

    @property
    def merit(self) -> tuple[int, int, int]:
        width = len(self.header.names)
        return self.header.matches, self.agreeing_rows if width > 1 else 0, width


def read(reading: Reading) -> Records:
    layout, options = _find_layout(reading), reading.load.options
    names = layout.header.names
    reading.refuse_past_max_columns(len(names))
    if not names:
        return Records((), "")
    fields = tuple(Field(name, f"field_{number}") for number, name in enumerate(names))
    records = Records(
        fields,
        _reader(reading.file.path, layout, f"skip = {(options.skip or 0) + len(layout.preamble)}"),
        is_positional=True,
        suggests_decimal_comma=layout.splitter.separator == ";",
        notes=layout.header.notes,
    )
    reread = partial(_read_copy, reading, layout, records)
    if not _is_plain(reading, layout):
        return reread()
    return replace(
        records,
        problem=_repeats_header(reading, layout),
        shortcut=Shortcut(partial(_first_line, reading, layout), reread),
    )


def _find_layout(reading: Reading) -> _Layout:
    options = reading.load.options
    quote = '"' if options.quote is None else options.quote
    separators = (options.separator,) if options.separator else SEPARATORS
    layouts = [_lay_out(reading, Splitter(separator, quote)) for separator in separators]
    best = max(layouts, key=lambda layout: layout.merit)
    rivals = [layout.splitter.separator for layout in layouts if layout.merit == best.merit]
    if len(rivals) > 1 and len(best.header.names) > 1 and best.agreeing_rows:
        raise reading.refusal(
            f"Line {len(best.preamble) or 1} can be split at {rivals[0]!r} or at {rivals[1]!r}. "
            "Set options.separator."
        )
    return best


def _lay_out(reading: Reading, splitter: Splitter) -> _Layout:
    head, size = [], 0
    for piece in islice(_pieces(reading, splitter), ROWS_SEARCHED):
        head.append(piece)
        if (size := size + len(piece.text)) > _HEAD_CHARACTERS:
            break
    rows = [splitter.cells(piece.text) if piece.is_well_quoted else [piece.text] for piece in head]
    header = find_header(reading, rows)
    if not header.names and len(head) == ROWS_SEARCHED and any(map(str.strip, reading.lines())):
        raise reading.refusal(f"Its first {ROWS_SEARCHED} lines are empty. Set options.skip.")
    fits = splitter.of_width(max(len(header.names), 1)).fullmatch
    agreeing = sum(bool(fits(piece.text)) for piece in head[max(header.rows - 1, 0) :])
    return _Layout(splitter, header, tuple(head[: header.rows]), agreeing)


def _pieces(reading: Reading, splitter: Splitter) -> Iterator[Piece]:
    skip = reading.load.options.skip or 0
    return splitter.pieces(islice(reading.lines(), skip, None), skip + 1)


def _is_plain(reading: Reading, layout: _Layout) -> bool:
    """Whether DuckDB can decode the file, and would skip just the lines above its first record."""
    options, quote = reading.load.options, layout.splitter.quote
    head = list(islice(reading.lines(), (options.skip or 0) + len(layout.preamble) + 1))
    return (
        codecs.lookup(options.encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        and all(piece.is_well_quoted and len(piece.text.splitlines()) <= 1 for piece in layout.preamble)
        and not (quote and any(quote in line for line in head[: options.skip or 0]))
        # Otherwise it finds no records, and says nothing.
        and len({line[len(line.rstrip("\r\n")) :] for line in head} - {""}) == 1
    )


def _reader(path: Path, layout: _Layout, options: str, own: tuple[str, ...] = ()) -> str:
    names = (*own, *(f"field_{number}" for number in range(len(layout.header.names))))
    columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    quote = literal(layout.splitter.quote)
    return (
        f"read_csv({literal(str(path))}, auto_detect = false, header = false, columns = {{{columns}}}, "
        f"delim = {literal(layout.splitter.separator)}, quote = {quote}, escape = {quote}, comment = '', "
        f"allow_quoted_nulls = false, compression = 'none', hive_partitioning = false, {options})"
    )


def _repeats_header(reading: Reading, layout: _Layout) -> str:
    """As where files were joined. In a table of text, it would pass for a record."""
    names = layout.header.names
    if reading.load.options.header is False or len(names) == 1:
        return "NULL"
    same = (f"field_{number} = {literal(name)}" for number, name in enumerate(names[:8]) if name)
    return f"CASE WHEN {' AND '.join(same)} THEN 'The line repeats the header.' END"


def _first_line(reading: Reading, layout: _Layout, rows: int) -> int | None:
    line_ends = at_the_end = 0
    with reading.file.path.open("rb") as stream:
        while block := stream.read(_BLOCK):
            reading.stop.check()
            line_ends += block.count(b"\n")
            ending = block[len(block.rstrip(b"\r\n")) :]
            at_the_end = ending.count(b"\n") + (at_the_end if ending == block else 0)
    above = (reading.load.options.skip or 0) + len(layout.preamble)
    return above + 1 if line_ends - at_the_end + 1 == above + rows else None


def _read_copy(reading: Reading, layout: _Layout, records: Records) -> Records:
    splitter, width = layout.splitter, len(layout.header.names)
    between, fits = splitter.separator, splitter.of_width(width).fullmatch
    path, longest, unmarked = reading.new_path(), 0, between * 3
    with path.open("w", encoding="utf-8", newline="") as copy:
        for piece in islice(_pieces(reading, splitter), len(layout.preamble), None):
            line, text, _ = piece
            if text and fits(text):
                row = f"{line}{unmarked}{text}\n"
            elif text.replace(between, "").strip():
                marks = (_describe(piece, splitter, width).encode().hex(), text.encode().hex())
                row = between.join((str(line), *marks)) + between * width + "\n"
            else:
                continue
            longest = max(longest, copy.write(row))
    size = 4 * longest + 2**20  # bytes
    options = rf"new_line = '\n', parallel = false, max_line_size = {size}, buffer_size = {2 * size}"
    return replace(
        records,
        source=_reader(path, layout, options, own=("line", "problem", "text")),
        line="line::BIGINT",
        problem=f"coalesce(decode(unhex(problem)), {_repeats_header(reading, layout)})",
        text="decode(unhex(text))",
    )


def _describe(piece: Piece, splitter: Splitter, width: int) -> str:
    if not piece.is_well_quoted:
        return _BAD_QUOTE
    count = len(splitter.cells(piece.text))
    reason = f"The record has {count} field{'s' * (count != 1)} instead of {width}."
    if more := piece.text.count("\n"):
        reason += f" Its quotes take it down to line {piece.line + more}."
    return reason
