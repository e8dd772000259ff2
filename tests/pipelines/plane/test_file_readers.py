from datetime import date
from decimal import Decimal

import pytest

CSV = "FROM read_csv('files/a.csv')"
LONG_ID = "12345678901234567890123"


def one_file(text, name="a.csv"):
    return {f"files/{name}": text.encode()}


@pytest.mark.parametrize(
    "text", ["NO", "TRUE", LONG_ID, "1.10", "1e3", "0x1F", "10:30", "01/02/2024", "2024-01-01T10:00:00+02:00"]
)
def test_a_string_column_gets_the_files_own_text(shared_shop, text):
    shared_shop.declare({"code": "string", "n": "integer"}, "gold.texts")
    shared_shop.write(f"{CSV} WHERE n > 0", name="gold.texts", files=one_file(f"Code,n\n{text},1\n"))
    assert shared_shop.rows("gold.texts") == [(text, 1)]


def test_with_no_declaration_a_guess_that_would_lose_a_value_gives_way_to_text(shop):
    shop.write(CSV, files=one_file(f"country,id,paid,price\nNO,{LONG_ID},true,1.10\n"))
    assert shop.rows() == [("NO", LONG_ID, True, 1.1)]


def test_declared_types_are_filled_from_the_text_and_not_from_a_double(shop):
    shop.declare({"paid": "boolean", "total": "decimal(38,2)"})
    shop.write(f"{CSV} WHERE paid", files=one_file("paid,total\nyes,12345678901234567890.12\nno,1\n"))
    assert shop.rows() == [(True, Decimal("12345678901234567890.12"))]


def test_the_types_that_a_reader_was_given_are_kept(shop):
    sql = "FROM read_csv('files/a.csv', -- (\n types = {'paid': 'BOOLEAN'})"
    shop.write(sql, files=one_file("paid,country\nno,NO\n"))
    assert shop.rows() == [(False, "NO")]


@pytest.mark.parametrize(
    ("sql", "files", "remedy"),
    [
        (f"SELECT v AS code {CSV}", one_file("v\n1.10\n"), "types = {'v': 'VARCHAR'}"),
        ("FROM read_csv('files/a.csv', types = ['INT'])", one_file("n,code\n1,NO\n"), "VARCHAR"),
        ("FROM read_json('files/a.json')", one_file(f'{{"code": {LONG_ID}}}', "a.json"), "columns = "),
        ("FROM read_json('files/a.json')", one_file('{"code": "2024-01-01T10:00:00Z"}', "a.json"), "columns"),
    ],
)
def test_a_guess_that_cannot_be_undone_fails_with_the_column_and_the_remedy(shop, sql, files, remedy):
    shop.declare({"code": "string", "n": "integer"})
    outcome = shop.attempt(sql, files=files)
    assert outcome.error_class == "bad_value"
    assert "column code" in outcome.message
    assert remedy in outcome.message


def test_dates_that_read_both_ways_need_a_format(shop):
    files = one_file("day\n01/02/2024\n")
    assert "dateformat" in shop.attempt(CSV, files=files).message
    shop.write("FROM read_csv('files/a.csv', dateformat = '%m/%d/%Y')", files=files)
    assert shop.rows() == [(date(2024, 1, 2),)]
    shop.write(CSV, files=one_file("day\n01/02/2024\n13/02/2024\n"))
    assert shop.rows() == [(date(2024, 2, 1),), (date(2024, 2, 13),)]


@pytest.mark.parametrize(
    ("kind", "first", "last"), [("csv", b"n\n1\n", b"m,n\n2,1.5\n"), ("json", b'{"n":1}', b'{"m":2,"n":1.5}')]
)
def test_the_last_file_of_a_glob_has_a_say_in_columns_and_types(shop, kind, first, last):
    files = {f"files/{number:02}.{kind}": first for number in range(33)}
    files |= {f"files/empty.{kind}": b"", f"files/last.{kind}": last}
    shop.write(f"SELECT DISTINCT * FROM read_{kind}('files/*.{kind}')", files=files)
    assert shop.rows() == [(1, None), (1.5, 2)]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,b\n" + "1,2\n" * 30_000 + "1,2,3\n1,2\n", 30_002),
        ("a,b\n1,2\n1,2\n1\n1,2\n", 4),
        ("a,b\n1,2\n1,2\n1,2,3\n", 4),
    ],
    ids=["far down", "short row", "last row"],
)
def test_a_malformed_row_is_named_by_file_and_line(shop, text, line):
    files = {"files/a.csv": b"a,b\n1,2\n", "files/b.csv": text.encode()}
    for path in ("files/b.csv", "files/*.csv"):
        outcome = shop.attempt(f"SELECT *\nFROM read_csv('{path}')", files=files)
        assert f"files/b.csv, line {line}:" in outcome.message
        assert (outcome.error_class, outcome.sql_line) == ("bad_file", 2)


def test_rows_are_passed_over_only_when_the_reader_says_so(shop):
    files = one_file("Orders\nid,n\n#1,1\n2,2\n")
    assert "skip" in shop.attempt(CSV, files=files).message
    shop.write("FROM read_csv('files/a.csv', skip = 1)", files=files)
    assert shop.rows() == [("#1", 1), ("2", 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "files/a.csv is empty"),
        ("a,b\r\n1,2\n3,4\r\n5,6\n", "files/a.csv mixes Windows and Unix line ends"),
        ("a,b,\n1,2,\n", "lines end in a separator"),
    ],
)
def test_a_file_that_cannot_be_read_as_it_is_fails_with_the_cause(shop, text, cause):
    shop.declare({"a": "integer", "b": "integer"})
    assert cause in shop.attempt(CSV, files=one_file(text)).message
