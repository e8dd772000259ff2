"""One sheet of an Excel workbook. A record's line is its row."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from openpyxl.utils import get_column_letter

from pipelines.plane.records.readers.contract import Number, Reading, Record, Records, Unparsed
from pipelines.plane.records.readers.headers import ROWS_SEARCHED, Header, find_header, key_of
from pipelines.plane.records.readers.spooling import spool
from pipelines.plane.records.readers.workbooks import Sheet, Unusable, Workbook, open_workbook

_TOTAL = re.compile(r"(grand )?(total[est]?|totaal|sum|summe|gesamt):?", re.IGNORECASE)

_Row = tuple[int, list[object]]


def read(reading: Reading) -> Records:
    if not reading.file.path.stat().st_size:
        return Records((), "")
    skip = reading.load.options.skip or 0
    with open_workbook(reading) as workbook:
        sheet, notes = _choose_sheet(reading, workbook)
        rows = _rows_after_skip(reading, workbook, sheet)
        first = list(islice(rows, ROWS_SEARCHED))
        header = _header_of(reading, first)
        header.refuse_if_records_above(reading)
        below = chain((row for row in first if row[0] > skip + header.rows), rows)
        notes += header.notes
        records = spool(reading, _records(reading, header.names, _without_total(below, notes)), header.names)
    return replace(records, notes=tuple(notes))


def _choose_sheet(reading: Reading, workbook: Workbook) -> tuple[Sheet, list[str]]:
    """And what to say of the choice."""
    if (wanted := reading.load.options.sheet) is not None:
        sheets = workbook.sheets
        for sheet in sheets:
            if sheet.name.strip().casefold() == wanted.strip().casefold():
                return sheet, []
        problem = f"It has no sheet '{wanted}'"
    else:
        filled = [sheet for sheet in workbook.sheets if next(workbook.rows(sheet), None)]
        sheets = [sheet for sheet in filled if sheet.is_visible] or filled or workbook.sheets[:1]
        if len(sheets) == 1:
            return sheets[0], []
        if len(fitting := [sheet for sheet in sheets if _names_a_column(reading, workbook, sheet)]) == 1:
            return fitting[0], [f"Took the sheet '{fitting[0].name}', as no other has the table's columns."]
        problem = "More than one of its sheets holds data"
    names = ", ".join(f"'{sheet.name}'" for sheet in sheets)
    raise reading.refusal(f"{problem}. Set options.sheet to one of {names}.")


def _names_a_column(reading: Reading, workbook: Workbook, sheet: Sheet) -> bool:
    first = list(islice(_rows_after_skip(reading, workbook, sheet), ROWS_SEARCHED))
    return bool(reading.expected and _header_of(reading, first).matches)


def _rows_after_skip(reading: Reading, workbook: Workbook, sheet: Sheet) -> Iterator[_Row]:
    return (row for row in workbook.rows(sheet) if row[0] > (reading.load.options.skip or 0))


def _header_of(reading: Reading, first: list[_Row]) -> Header:
    skip = reading.load.options.skip or 0
    width = max((len(cells) for _, cells in first), default=0)
    by_number = {number: [*map(_shown, cells), *[None] * (width - len(cells))] for number, cells in first}
    numbers = range(skip + 1, max(by_number, default=0) + 1)
    return find_header(reading, [by_number.get(number, ()) for number in numbers])


def _without_total(rows: Iterable[_Row], notes: list[str]) -> Iterator[_Row]:
    """The last row is no record if it is called a total, and has the sum of a column."""
    sums: defaultdict[int, float] = defaultdict(float)
    last: _Row | None = None
    for row in rows:
        if last:
            for column, value in _numbers_in(last):
                sums[column] += value
            yield last
        last = row
    if not last:
        return
    label = next(cell for cell in last[1] if cell is not None)
    is_sum = any(column in sums and math.isclose(value, sums[column]) for column, value in _numbers_in(last))
    if is_sum and _TOTAL.fullmatch(str(label).strip()):
        notes.append(f"Left out row {last[0]}, which totals the others.")
    else:
        yield last


def _numbers_in(row: _Row) -> Iterator[tuple[int, float]]:
    return ((column, float(cell)) for column, cell in enumerate(row[1]) if isinstance(cell, Number))


def _records(reading: Reading, names: Sequence[str], rows: Iterable[_Row]) -> Iterator[Record | Unparsed]:
    expected = set(map(key_of, reading.expected))
    # An error in a column that the table does not take costs no record.
    unused = {column for column, name in enumerate(names) if expected and key_of(name) not in expected}
    for number, cells in rows:
        for column, cell in enumerate(cells):
            if not isinstance(cell, Unusable):
                continue
            if column not in unused and cell.shown not in reading.load.options.null_values:
                reason = f"The cell {get_column_letter(column + 1)}{number} {cell.problem}."
                yield Unparsed(number, reason, "\t".join(map(_shown, cells)))
                break
            cells[column] = None
        else:
            yield Record(number, cells)


def _shown(cell: object) -> str:
    return cell.shown if isinstance(cell, Unusable) else "" if cell is None else str(cell)
