"""CSV and other delimited text.

DuckDB reads the file as it is, and fails at the first record that does not parse. The file is then copied
record by record, with each one's line and the malformed ones marked, and DuckDB reads the copy.
"""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.readers.contract import Field, Reading, Records, Shortcut
from pipelines.plane.records.readers.delimited_layouts import Layout, find_layout, pieces
from pipelines.plane.records.readers.splitting import Piece

_BUFFER = 2**22
_BLOCK = 2**18
REORDERED_HEADER = (
    "Its header comes again with the columns in another order, as where two files were joined. "
    "Deliver them separately."
)
_BAD_QUOTE = (
    "A quote is not closed, or text follows the closing quote. Write a quote inside a value twice, "
    'or set options.quote to "" if the file does not quote its values.'
)


def read(reading: Reading) -> Records:
    layout = find_layout(reading)
    if not layout.width:
        return Records((), "")
    values, notes = _columns(layout.width), layout.header.notes
    if layout.is_spaced:
        values[1:] = (f"if(prefix({value}, ' '), nullif({value}[2:], ''), {value})" for value in values[1:])
        notes += ("Left out a space after each separator, as the header has one.",)
    fields = tuple(map(Field, layout.header.names, values))
    options = f"skip = {_lines_above(reading, layout)}, buffer_size = {_BUFFER}"
    records = Records(
        fields,
        _reader(reading.file.path, layout, _columns(layout.width), options),
        problem=_repeats_header(reading, fields),
        is_positional=True,
        suggests_decimal_comma=layout.splitter.separator == ";",
        notes=notes,
    )
    reread = partial(_read_copy, reading, layout, records)
    if not _is_plain(reading, layout) or _has_surplus_field(reading, layout):
        return reread()
    first_line, last_line = partial(_first_line, reading, layout), partial(_last_line, reading, layout)
    return replace(records, shortcut=Shortcut(first_line, reread, last_line))


def _columns(count: int) -> list[str]:
    return [f"field_{number}" for number in range(count)]


def _lines_above(reading: Reading, layout: Layout) -> int:
    return (reading.load.options.skip or 0) + len(layout.preamble)


def _reader(path: Path, layout: Layout, names: Sequence[str], options: str) -> str:
    columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    quote = literal(layout.splitter.quote)
    return (
        f"read_csv({literal(str(path))}, auto_detect = false, header = false, columns = {{{columns}}}, "
        f"delim = {literal(layout.splitter.separator)}, quote = {quote}, escape = {quote}, comment = '', "
        f"allow_quoted_nulls = false, compression = 'none', hive_partitioning = false, {options})"
    )


def _repeats_header(reading: Reading, fields: Sequence[Field]) -> str:
    """As where files were joined. In a table of text, it would pass for a record."""
    if reading.load.options.header is False or len(fields) == 1:
        return "NULL"
    first, *others = named = [field for field in fields if field.name]
    # The first may follow its own file's byte-order mark, which also keeps its quotes on.
    values = ", ".join([f"trim({first.value}, chr(65279) || '\"')", *(field.value for field in others)])
    names = ", ".join(literal(field.name) for field in named)
    # Nearly every line fails the outer test, which is the cheap one.
    return (
        f"CASE WHEN {others[-1].value if others else values} IN ({names}) THEN CASE "
        f"WHEN [{values}] = [{names}] THEN 'The line repeats the header.' "
        f"WHEN list_sort([{values}]) = list_sort([{names}]) THEN error({literal(REORDERED_HEADER)}) END END"
    )


def _is_plain(reading: Reading, layout: Layout) -> bool:
    """Whether DuckDB can decode the file, and would skip just the lines above its first record."""
    options, quote = reading.load.options, layout.splitter.quote
    head = list(islice(reading.lines(), _lines_above(reading, layout) + 1))
    return (
        codecs.lookup(options.encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        and all(piece.is_well_quoted and len(piece.text.splitlines()) <= 1 for piece in layout.preamble)
        and not (quote and any(quote in line for line in head[: options.skip or 0]))
        # Otherwise it finds no records, and says nothing.
        and len({line[len(line.rstrip("\r\n")) :] for line in head} - {""}) == 1
    )


def _has_surplus_field(reading: Reading, layout: Layout) -> bool:
    """DuckDB overlooks empty ones, and would load `1,Smith, J,` with J in the third of three columns."""
    if reading.file.path.stat().st_size > _BUFFER and not _has_line_ending_in(
        reading, layout.splitter.separator
    ):
        return False
    columns = _columns(layout.width + layout.spare + 1)
    options = f"skip = {_lines_above(reading, layout)}, null_padding = true, nullstr = '\n', parallel = false"
    reader = _reader(reading.file.path, layout, columns, options)
    try:
        found = reading.connection.execute(f"SELECT 1 FROM {reader} WHERE {columns[-1]} IS NOT NULL LIMIT 1")
        return bool(found.fetchall())
    except (duckdb.InvalidInputException, duckdb.NotImplementedException, UnicodeError):
        return True


def _has_line_ending_in(reading: Reading, separator: str) -> bool:
    import numpy  # several times quicker than a search of the bytes, which every large file pays for

    last = separator.encode()[-1:]
    for block in _blocks(reading):
        end = b"\r" if b"\r" in block else b"\n"
        pairs = (numpy.frombuffer(block, "<u2", (len(block) - start) // 2, start) for start in (0, 1))
        if block.endswith(last) or any(
            (each == int.from_bytes(last + end, "little")).any() for each in pairs
        ):
            return True
    return False


def _blocks(reading: Reading) -> Iterator[bytes]:
    with reading.file.path.open("rb") as stream:
        while block := stream.read(_BLOCK) + stream.readline(_BUFFER):
            reading.stop.check()
            yield block


def _first_line(reading: Reading, layout: Layout, rows: int) -> int | None:
    line_ends = at_the_end = 0
    for block in _blocks(reading):
        if b"\r" in block and block.count(b"\r") != block.count(b"\r\n"):
            return None
        line_ends += block.count(b"\n")
        ending = block[len(block.rstrip(b"\r\n")) :]
        at_the_end = ending.count(b"\n") + (at_the_end if ending == block else 0)
    if at_the_end > 1 and layout.width == 1:
        return None  # to DuckDB a blank line is then a row
    above = _lines_above(reading, layout)
    return above + 1 if line_ends - at_the_end + 1 == above + rows else None


def _last_line(reading: Reading, layout: Layout) -> str:
    with reading.file.path.open("rb") as stream:
        stream.seek(max(reading.file.path.stat().st_size - _BLOCK, 0))
        lines = stream.read().rstrip(b"\r\n").splitlines()
    (path := reading.new_path()).write_bytes(b"".join(lines[-1:]))
    return _reader(path, layout, _columns(layout.width), "skip = 0")


def _read_copy(reading: Reading, layout: Layout, records: Records) -> Records:
    between, fits = layout.splitter.separator, layout.splitter.of_width(layout.width, layout.spare).fullmatch
    path, longest, unmarked = reading.new_path(), 0, between * 3
    with path.open("w", encoding="utf-8", newline="") as copy:
        for piece in islice(pieces(reading, layout.splitter), len(layout.preamble), None):
            line, text, _ = piece
            if text and fits(text):
                row = f"{line}{unmarked}{text}\n"
            elif text.replace(between, "").strip():
                marks = (_describe(piece, layout).encode().hex(), text[:_BLOCK].encode().hex())
                row = between.join((str(line), *marks)) + between * layout.width + "\n"
            else:
                continue
            longest = max(longest, copy.write(row))
    size = 4 * longest + 2**20  # bytes
    options = rf"new_line = '\n', parallel = false, max_line_size = {size}, buffer_size = {2 * size}"
    return replace(
        records,
        source=_reader(path, layout, ("line", "problem", "text", *_columns(layout.width)), options),
        line="line::BIGINT",
        problem=f"coalesce(decode(unhex(problem)), {records.problem})",
        text="decode(unhex(text))",
    )


def _describe(piece: Piece, layout: Layout) -> str:
    if not piece.is_well_quoted:
        return _BAD_QUOTE
    count = len(layout.splitter.raw_cells(piece.text))
    reason = f"The record has {count} field{'s' * (count != 1)} instead of {layout.width}."
    if more := piece.text.count("\n"):
        reason += f" Its quotes take it down to line {piece.line + more}."
    return reason
