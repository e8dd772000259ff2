"""The cells of an .xlsx file, as Excel has them: 15 digits to a number, and dates in either date system."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

from openpyxl.cell.cell import ERROR_CODES
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE, STRIP_RE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.datetime import from_excel
from openpyxl.worksheet._reader import DATA_TAG, FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.functions import iterparse

from pipelines.plane.failures import Stopped
from pipelines.plane.records.contract import FileRefused
from pipelines.plane.records.readers.contract import MAX_LINE, Number, Reading

# Unpacked. A sheet is streamed; the rest is held in memory, the styles as a tree.
MAX_SHEET_BYTES = 4 * 2**30
MAX_STRINGS_BYTES = 256 * 2**20
MAX_PART_BYTES = 32 * 2**20
MAX_ROWS = 2**20  # as in Excel

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_CONTROL_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_PADDED = re.compile(r'0[-0 \\"]*0')  # 00000, or 000\-00\-0000
_LONGEST_PLAIN = 38  # digits
# Dates in East Asian and Thai editions, whose formats are built in and which openpyxl does not know.
_LOCAL_DATE_FORMATS = {*range(27, 37), *range(50, 59), *range(71, 82)}


class Sheet(NamedTuple):
    name: str
    part: str
    is_visible: bool


class Unusable(NamedTuple):
    """A cell with no value to load."""

    shown: str
    problem: str  # continues a sentence that starts with the cell's name


@contextmanager
def open_workbook(reading: Reading) -> Iterator["Workbook"]:
    with reading.file.path.open("rb") as file:
        if file.read(len(_COMPOUND_FILE)) == _COMPOUND_FILE:
            raise reading.refusal(
                "It is an old .xls workbook, or has a password. Save it as .xlsx, with none."
            )
        yield Workbook(reading, file)


class Workbook:
    def __init__(self, reading: Reading, file: IO[bytes]) -> None:
        self._reading = reading
        with self._refusing_damage(), warnings.catch_warnings(action="ignore"):
            self._archive = archive = _Archive(reading, file)
            self._reader = reader = ExcelReader(file, read_only=True, keep_links=False)
            reader.archive = archive
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(archive, reader.wb)
            archive.limit = MAX_STRINGS_BYTES
            reader.read_strings()
            archive.limit = MAX_SHEET_BYTES
            self.sheets = [
                Sheet(sheet.name, relation.target, sheet.state == "visible")
                for sheet, relation in reader.parser.find_sheets()
                if "chartsheet" not in relation.Type
            ]
            if not self.sheets:
                raise ValueError

    def rows(self, sheet: Sheet) -> Iterator[tuple[int, list[object]]]:
        """Those that hold anything, each with its number."""
        parser = _Cells(self._reader)
        with self._refusing_damage(), self._archive.open(sheet.part) as source:
            self._archive.row_start = 0
            for _, element in iterparse(source):
                if element.tag == DATA_TAG:
                    return
                if element.tag != ROW_TAG:
                    continue
                number, cells = parser.parse_row(element)
                element.clear()
                parser.row_dimensions.clear()
                self._archive.row_start = source.tell()
                if not 0 < number <= MAX_ROWS:
                    raise ValueError
                if filled := {column: value for column, value in cells if value is not None}:
                    self._reading.refuse_past_max_columns(max(filled))
                    yield number, [filled.get(column + 1) for column in range(max(filled))]
            raise ValueError  # it has no cells of the kind that openpyxl knows

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except (FileRefused, Stopped, MemoryError):
            raise
        except Exception:  # openpyxl lets out whatever its code meets in a file that it did not expect
            raise self._reading.refusal(
                "It is not an .xlsx workbook, or it is damaged or incomplete. Open it, save it as an "
                "Excel Workbook (not Strict, and not Binary), and deliver it again."
            ) from None


class _Archive(ZipFile):
    """Bounds what is unpacked, and can be stopped. A part never gives more bytes than its entry states."""

    def __init__(self, reading: Reading, file: IO[bytes]) -> None:
        super().__init__(file)
        self._reading = reading
        self.limit = MAX_PART_BYTES
        self.row_start: int | None = None  # in the sheet that is being read

    def open(self, name: Any, *args: Any, **options: Any) -> Any:
        if self.getinfo(name).file_size > self.limit:
            message = f"Its part {name} unpacks to more than {self.limit // 2**20:,} MiB."
            raise self._reading.refusal(f"{message} Split the workbook, or save it as CSV.")
        part: Any = super().open(name, *args, **options)
        unpack = part.read

        def read(size: int = -1) -> bytes:
            self._reading.stop.check()
            if self.row_start is not None and part.tell() - self.row_start > MAX_LINE:
                raise self._reading.refusal(f"It has a row of more than {MAX_LINE:,} characters. Split it.")
            return unpack(size)

        part.read = read
        return part


class _Cells(WorkSheetParser):
    """openpyxl's own rows give None for a formula that was never calculated, and drop rows out of order."""

    def __init__(self, reader: ExcelReader) -> None:
        super().__init__(None, reader.shared_strings, data_only=True)
        self._book = reader.wb
        self._format_of = cache(self._read_format)

    def parse_cell(self, element: Any) -> tuple[int, object]:
        cell = super().parse_cell(element)
        value, kind = cell["value"], cell["data_type"]
        if value is None:
            if kind != "str" and element.find(FORMULA_TAG) is not None:
                problem = "is a formula with no saved result. Open the workbook in Excel, and save it"
                value = Unusable("=", problem)
        elif kind == "e":
            value = Unusable(value, f"holds {value if value in ERROR_CODES else 'an error'} and no value")
        elif kind == "n":
            value = self._number(value, cell["style_id"] or 0)
        elif kind == "s":
            value = _CONTROL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value) or None
        return cell["column"], value

    def _number(self, number: int | float, style: int) -> object:
        kind, digits = self._format_of(style)
        if kind in ("date", "timestamp", "duration"):
            try:
                moment = from_excel(number, self._book.epoch, timedelta=kind == "duration")
            except (OverflowError, ValueError):
                return Unusable(str(number), "is formatted as a date, and is outside the calendar")
            if isinstance(moment, timedelta):
                return _spell_duration(moment)
            is_day = kind == "date" and isinstance(moment, datetime) and moment.time() == time()
            return moment.date() if is_day else moment
        text = str(number) if isinstance(number, int) else f"{number or 0:.15g}"
        if "e" in text and abs(Decimal(text).adjusted()) < _LONGEST_PLAIN:
            text = f"{Decimal(text):f}"
        return text.zfill(digits) if text.isdigit() and len(text) < digits else Number(text)

    def _read_format(self, style: int) -> tuple[str, int]:
        """What a style makes of a number, and to how many digits it pads one."""
        book = self._book
        number = book._cell_styles[style].numFmtId if style < len(book._cell_styles) else 0
        custom = number - BUILTIN_FORMATS_MAX_SIZE
        written = book._number_formats[custom] if custom >= 0 else BUILTIN_FORMATS.get(number, "")
        if style in book._timedelta_formats:
            return "duration", 0
        if style in book._date_formats or number in _LOCAL_DATE_FORMATS:
            return "timestamp" if re.search("[hs]", STRIP_RE.sub("", written), re.IGNORECASE) else "date", 0
        return "number", written.count("0") if _PADDED.fullmatch(written) else 0


def _spell_duration(duration: timedelta) -> str:
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    return f"{'-' if duration < timedelta() else ''}{hours}{str(rest).removeprefix('0')}"
