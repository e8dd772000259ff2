"""Rows as a spreadsheet, in which text stays text and no number loses a digit."""

import re
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from pyarrow import parquet

from pipelines.plane.failures import TaskFailed
from pipelines.plane.stopping import StopSignal
from pipelines.plane.transfers.spelling import as_text, fits_a_spreadsheet
from pipelines.plane.transfers.staging import Delivery

MOST_ROWS = 1_048_575  # below the header
LONGEST_TEXT = 32_767
# What XML cannot hold goes as _x0001_, and so must the underscore of text that already looks like that.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_REMEDY = "Export it as csv or parquet."


def write_workbook(delivery: Delivery, file: Path, stop: StopSignal) -> int:
    # Two for each column: the value if a cell can keep it, and otherwise its text.
    pairs = []
    for value, kind in delivery.values:
        fits = fits_a_spreadsheet(value, kind)
        pairs.append(f"CASE WHEN {fits} THEN {value} END" if fits else "NULL")
        pairs.append(f"CASE WHEN NOT {fits or 'false'} THEN {as_text(value, kind)} END")
    staged = delivery.folder / "cells.parquet"
    rows = delivery.copy([f"{each} AS cell_{place}" for place, each in enumerate(pairs)], staged)
    if rows > MOST_ROWS:
        raise TaskFailed("bad_value", f"There are {rows:,} rows, and a sheet holds {MOST_ROWS:,}. {_REMEDY}")
    names = [column.name for column in delivery.columns]
    book = Workbook(write_only=True)
    sheet = book.create_sheet(delivery.bench.order.asset.name.rpartition(".")[2][:31])
    try:
        sheet.append([_text_cell(sheet, name, name) for name in names])
        for batch in parquet.ParquetFile(staged).iter_batches(1000):
            stop.check()
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                cells = zip(names, row[::2], row[1::2], strict=True)
                sheet.append(
                    [
                        _own_cell(sheet, own) if text is None else _text_cell(sheet, text, name)
                        for name, own, text in cells
                    ]
                )
    finally:
        book.save(file)  # which is what removes its own temporary file
    return rows


def _own_cell(sheet: Any, value: Any) -> Any:
    if not isinstance(value, float):
        return value
    cell = WriteOnlyCell(sheet, repr(value))  # openpyxl would write 16 digits, and a double needs 17
    cell.data_type = "n"
    return cell


def _text_cell(sheet: Any, text: str, column: str) -> Any:
    text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(text.encode("utf-16-le")) > 2 * LONGEST_TEXT:
        message = f"The column {column} has a text of over {LONGEST_TEXT:,} characters, which no cell holds."
        raise TaskFailed("bad_value", f"{message} {_REMEDY}")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # never a formula, whatever it starts with
    return cell
