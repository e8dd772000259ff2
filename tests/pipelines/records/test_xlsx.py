import gzip
import io
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from pipelines.plane.records.contract import FileRefused
from pipelines.plane.records.readers import workbooks
from tests.pipelines.records.conversions import converted

TABLE = {"id": "string", "total": "decimal(9,2)"}
ORDERS = [["Id", "Total"], [1, 2.5]]
ROWS = [("1", Decimal("2.5"))]
SHEET = "xl/worksheets/sheet1.xml"


def workbook(rows, formats=None, **other_sheets):
    book = openpyxl.Workbook()
    for name, content in {"Sheet": rows, **other_sheets}.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for row in content:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    return book


def saved(book, replacing=None):
    """`replacing` edits the sheet's XML, for what openpyxl would not write."""
    plain, edited = io.BytesIO(), io.BytesIO()
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            text = source.read(name).decode()
            for old, new in (replacing or {}).items() if name == SHEET else ():
                assert old in text
                text = text.replace(old, new)
            target.writestr(name, text)
    return edited.getvalue()


def loaded(content, table=TABLE, **options):
    return converted(
        content if isinstance(content, bytes) else saved(content), table, name="a.xlsx", options=options
    )


def test_titles_and_blank_rows_are_passed_over_and_a_reject_has_its_row():
    book = workbook([["Orders"], *[[]] * 120, [None, "Total", "Id"], [None, 2.5, 1], [], [None, "two", 2]])
    outcome = loaded(gzip.compress(saved(book)))
    assert (outcome.rows, outcome.places) == (ROWS, [(125, "total")])


def test_a_last_row_that_totals_the_others_is_no_record():
    orders = [*ORDERS, [2, 0.1]]
    outcome = loaded(workbook([*orders, [], ["Grand total:", 2.6]]))
    assert (outcome.values, outcome.notes) == (
        ["1", "2"],
        ("a.xlsx: Left out row 5, which totals the others.",),
    )
    assert loaded(workbook([*orders, ["Total", 9]])).values == ["1", "2", "Total"]
    assert loaded(workbook([*orders, ["3", 2.6]])).values == ["1", "2", "3"]


def test_skip_and_header_say_where_the_records_start():
    assert loaded(workbook([["a", "b"], [], [1, 2.5]]), skip=1, header=False).rows == ROWS


def test_a_sheet_that_understates_its_size_loses_no_row():
    assert loaded(saved(workbook(ORDERS), {'ref="A1:B2"': 'ref="A1"'})).rows == ROWS


def test_numbers_are_as_excel_has_them_and_padding_zeros_stay():
    cells = [1, 2, 1e-7, 1234567890123, 501, "007", True, "a_x000D_b"]
    book = workbook([["id"], *([cell] for cell in cells)], {"A6": "00000"})
    content = saved(
        book,
        {
            '<v>1</v></c></row><row r="3"': '<v>0.30000000000000004</v></c></row><row r="3"',
            "<v>2</v>": "<v>2.0</v>",
        },
    )
    expected = ["0.3", "2", "0.0000001", "1234567890123", "00501", "007", "true", "a\rb"]
    assert loaded(content, {"id": "string"}).values == expected


@pytest.mark.parametrize("is_1904", [False, True])
def test_dates_are_the_same_in_either_date_system(is_1904):
    moment = datetime.fromisoformat("2026-03-04 05:06:07")
    book = workbook([list("abcd"), [moment.date(), moment, time(9, 30), timedelta(hours=25, minutes=1)]])
    if is_1904:
        book.epoch = CALENDAR_MAC_1904
    assert loaded(book, None).rows == [(date(2026, 3, 4), moment, "09:30:00", "25:01:00")]


def test_a_cell_with_an_error_or_no_result_rejects_its_row_if_the_table_takes_it():
    book = workbook([["id", "total", "other"], [1, 2.5, "#REF!"], [2, "#N/A"], [3, "=1+1"], [4, "=2+2"]])
    content = saved(book, {"<f>2+2</f><v />": "<f>2+2</f><v>4</v>"})
    outcome = loaded(content)
    assert outcome.rows == [*ROWS, ("4", Decimal(4))]
    assert [reason[:30] for _, _, _, reason, _ in outcome.rejects] == [
        "The cell B3 holds #N/A and no ",
        "The cell B4 is a formula with ",
    ]
    assert ("2", None) in loaded(content, null_values=["#N/A"]).rows


def test_the_only_sheet_that_has_the_tables_columns_is_taken():
    outcome = loaded(workbook([["Read me"], ["Sent", "daily"]], Orders=ORDERS))
    assert outcome.rows == ROWS
    assert "Took the sheet 'Orders'" in outcome.notes[0]


def test_two_sheets_with_data_need_the_option_but_an_empty_or_hidden_one_does_not():
    book = workbook([["id"], [9]], Empty=[], Orders=ORDERS)
    with pytest.raises(FileRefused, match=r"options\.sheet to one of 'Sheet', 'Orders'"):
        loaded(book)
    with pytest.raises(FileRefused, match="no sheet 'Order'"):
        loaded(book, sheet="Order")
    assert loaded(book, sheet="orders").rows == ROWS
    book["Sheet"].sheet_state = "hidden"
    assert loaded(book).rows == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"old \.xls"),
        (b"id,total\n1,2\n", r"not an \.xlsx"),
        (saved(workbook(ORDERS))[:-30], "incomplete"),
        (saved(workbook(ORDERS), {"<worksheet": '<!DOCTYPE a [<!ENTITY e "1">]><worksheet'}), "damaged"),
        (saved(workbook(ORDERS), {"<sheetData>": f"<sheetData>{' ' * 2**20}"}), "more than 1 MiB"),
        (saved(workbook(ORDERS), {"<v>1</v>": f"<v>1</v>{'<a/>' * 2**16}"}), "a row of more than"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, cause, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_SHEET_BYTES", 2**20)
    monkeypatch.setattr(workbooks, "MAX_LINE", 2**16)
    with pytest.raises(FileRefused, match=cause):
        loaded(content)
