"""Delimited text as people save it: the clean file's rows, a rejected record with its line, or a refusal."""

import gzip
from datetime import date
from decimal import Decimal

import pytest

from pipelines.plane.records import unpacking
from pipelines.plane.records.contract import Counts, FileRefused
from pipelines.plane.records.readers import contract
from tests.pipelines.records.conversions import converted

TABLE = {"order_id": "integer!", "zip": "string", "amount": "decimal(9,2)", "day": "date"}
CLEAN = "order_id,zip,amount,day\n1,007,1234.50,2026-03-04\n2,,0.25,2026-03-25\n"
ROWS = [(1, "007", Decimal("1234.50"), date(2026, 3, 4)), (2, None, Decimal("0.25"), date(2026, 3, 25))]
PEOPLE = {"id": "integer", "name": "string", "note": "string"}
SAVED = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends under a title": "Orders\n" + CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "title and blank rows": "Orders, by day\n\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "lines that end in a separator": CLEAN.replace("\n", ",\n").replace("day,", "day"),
    "header": " Day ,Order ID,AMOUNT,Zip\n2026-03-04,1,1234.5,007\n2026-03-25,2,.250,",
    "german": "order_id;zip;amount;day\n1;007;1.234,50;04.03.2026\n2;;0,25;25.03.2026\n",
    "american": 'order_id,zip,amount,day\n1,007,"1,234.50",3/4/2026\n2,,0.25,"March 25, 2026"\n3,,,3/26/2026',
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_gives_the_clean_rows_however_it_was_saved(how):
    outcome = converted(SAVED[how], TABLE)
    assert (outcome.rows[:2], outcome.rejects) == (ROWS, [])


def test_a_fraction_after_many_whole_numbers_is_rejected_and_never_rounded():
    outcome = converted("n\n" + "1\n" * 30_000 + "1.5\n", {"n": "integer"})
    assert set(outcome.values) == {1}
    assert outcome.counts == (Counts(loaded=30_000, filtered=0, rejected=1),)
    assert outcome.rejects == [
        (0, 30_002, "n", "'1.5' is not a whole number that fits an integer.", '{"n":"1.5"}')
    ]


def test_with_no_table_every_value_is_its_text():
    outcome = converted('a,b\r\n007,""\r\n,"x ""y""\r\nz"\r\n')
    assert outcome.types == {"a": "VARCHAR", "b": "VARCHAR"}
    assert outcome.rows == [("007", ""), (None, 'x "y"\r\nz')]


def test_each_malformed_record_is_rejected_with_its_line_and_spoils_no_other():
    lines = ["id,name,note", '1,"two', 'lines",', "", '2,"open,', "3,c,", "4,d", "5,e,f,g", "id,name,note"]
    outcome = converted("\n".join([*lines, "x,,", '6,"f",', '7,g,"cut']), PEOPLE)
    assert outcome.values == [1, 3, 6]
    assert outcome.places == [(5, None), (7, None), (8, None), (9, None), (10, "id"), (12, None)]


def test_a_line_counts_blank_lines_and_line_breaks_in_values():
    assert converted('id,name,note\n\n1,"a\nb",c\nx,d,e\n', PEOPLE).places == [(5, "id")]


@pytest.mark.parametrize(("rows", "end"), [(2, "\n"), (9000, "\r\n")])
def test_a_separator_inside_a_value_does_not_push_half_of_it_into_an_empty_last_column(rows, end):
    outcome = converted(f"id,name,note{end}" + f"1,a,{'b' * 500}{end}" * rows + f"2,Smith, J,{end}", PEOPLE)
    assert outcome.places == [(rows + 2, None)]


@pytest.mark.parametrize(
    ("content", "message", "options", "value"),
    [
        (
            "1,,,\n2,,,03/04/2026",
            "Line 3: '03/04/2026'.*dateFormat",
            {"date_format": "%d/%m/%Y"},
            date(2026, 4, 3),
        ),
        ('\n1,,"1,230",', "Line 3: '1,230'.*decimalSeparator", {"decimal_separator": ","}, Decimal("1.23")),
        (
            "1,,,25/04/2026\n2,,,04/25/2026\n3,,,03/04/2026",
            "Line 4: .*both ways",
            {"date_format": "%m/%d/%Y"},
            date(2026, 3, 4),
        ),
        ("1,,,\n2,é,,", "Line 3 is not utf-8.*options.encoding", {"encoding": "latin-1"}, "é"),
    ],
)
def test_an_ambiguous_file_is_refused_until_an_option_settles_it(content, message, options, value):
    content = f"{','.join(TABLE)}\n{content}".encode("latin-1")
    with pytest.raises(FileRefused, match=message):
        converted(content, TABLE)
    assert value in converted(content, TABLE, options=options).rows[-1]


def test_options_say_what_cannot_be_seen():
    options = {"header": False, "skip": 1, "separator": "~", "quote": "", "null_values": ["NA"]}
    assert converted('1~a~b\n2~"c~NA\n', PEOPLE, options=options).rows == [(2, '"c', None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("zip,amount\n1,2", "no column order_id, which the table requires"),
        ("order_id,amuont\n1,2", "no column amount, but has 'amuont'"),
        ("1,2\n3,4", "none of the columns.*options.header"),
        ("order_id,Zip,zip\n1,2,3", "both 'Zip' and 'zip'"),
        ("order_id,a\0b\n1,2", "NUL"),
        (CLEAN.encode("utf-16-le"), "options.encoding"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("order_id" + ",a" * 2000, "more than 2,000 columns"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_matched_is_refused_with_the_cause(content, message):
    with pytest.raises(FileRefused, match=rf"^a\.csv: .*{message}"):
        converted(content, TABLE)


def test_past_a_limit_a_file_is_refused(monkeypatch):
    monkeypatch.setattr(contract, "MAX_LINE", 100)
    monkeypatch.setattr(unpacking, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(FileRefused, match="line 2 is longer"):
        converted("a\n" + "b" * 200)
    with pytest.raises(FileRefused, match="unpacks to more"):
        converted(gzip.compress(b"a\n" * 10**6))


def test_a_line_longer_than_duckdb_expects_is_loaded():
    outcome = converted("id,name,note\n" + "1,a,b\n" * 200 + f"2,{'x' * 5_000_000},c\n3,d,e", PEOPLE)
    assert [len(row[1]) for row in outcome.rows[-3:]] == [1, 5_000_000, 1]


def test_files_of_one_load_may_differ_in_layout():
    files = {
        "a.csv": CLEAN,
        "b.txt": "ORDER_ID|colour\n3|red\nx|blue",
        "c.csv": "",
        "d.json": '{"order_id": 4}',
    }
    outcome = converted(files, TABLE)
    assert outcome.values == [1, 2, 3, 4]
    assert [counts.read for counts in outcome.counts] == [2, 2, 0, 1]
    assert outcome.rejects[0][:3] == (1, 3, "order_id")
    assert "b.txt: The table has no column for 'colour'." in outcome.notes
    assert converted({"a.csv": "Id,a\n1,2", "b.csv": "b;ID\n3;4"}).rows == [
        ("1", "2", None),
        ("4", None, "3"),
    ]


@pytest.mark.parametrize("header", ["id,name,note", '"id","name","note"'])
def test_the_header_of_a_file_joined_on_with_its_byte_order_mark_is_no_record(header):
    outcome = converted(f"\ufeff{header}\n1,a,\n\ufeff{header}\n2,b,\n", dict.fromkeys(PEOPLE, "string"))
    assert (outcome.values, outcome.places) == (["1", "2"], [(3, None)])


@pytest.mark.parametrize("again", ["name,id,note", "\ufeffnote,name,id"])
def test_a_file_joined_on_with_its_columns_in_another_order_is_refused(again):
    with pytest.raises(FileRefused, match="in another order"):
        converted(f"id,name,note\n1,a,x\n{again}\nb,2,y\n", dict.fromkeys(PEOPLE, "string"))


def test_records_above_the_header_are_not_taken_for_a_title():
    content = "1,a,x\n2,b,y\nid,name,note\n3,c,z\n"
    with pytest.raises(FileRefused, match=r"header is in row 3.*options\.skip to 2"):
        converted(content, PEOPLE)
    assert converted(content, PEOPLE, options={"skip": 2}).values == [3]
