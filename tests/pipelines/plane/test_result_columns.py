import itertools
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

table_names = (f"gold.t{number}" for number in itertools.count())


@pytest.mark.parametrize(
    ("value", "declared", "stored"),
    [
        ("2.0", "integer", 2),
        ("2e0", "integer", 2),
        ("' 42 '", "integer", 42),
        ("5::HUGEINT", "integer", 5),
        ("9007199254740992", "double", 2.0**53),
        ("0.1::DECIMAL(38,20)", "double", 0.1),
        ("'1.5'", "double", 1.5),
        ("1.005", "decimal(5,2)", Decimal("1.01")),
        ("'1.239'", "decimal(5,2)", Decimal("1.24")),
        ("1", "boolean", True),
        ("12", "string", "12"),
        ("encode('é')", "string", "é"),
        ("'a\\x00'", "binary", b"a\\x00"),
        ("'2026-03-08'", "date", date(2026, 3, 8)),
        ("TIMESTAMP '2026-03-08'", "date", date(2026, 3, 8)),
        ("'2026-03-08T09:00:00+02:00'", "timestamptz", datetime(2026, 3, 8, 7, tzinfo=UTC)),
        ("'2026-03-08T09:00:00+02:00'", "timestamp", datetime.fromisoformat("2026-03-08T07:00")),
        ("NULL", "date", None),
        ("NULL", "struct<a list<date>>", None),
        ("[]", "list<date>", []),
        ("[[1.0], NULL]", "list<list<integer>>", [[1], None]),
        ("MAP {1: '2'}", "map<string,integer>", {"1": 2}),
        ("{B: 1, a: '2'}", "struct<a integer,b string,c date>", {"a": 2, "b": "1", "c": None}),
        ("[{a: 1}, NULL]", "list<struct<a double>>", [{"a": 1.0}, None]),
    ],
)
def test_a_value_is_cast_to_its_declared_type(shared_shop, value, declared, stored):
    name = next(table_names)
    shared_shop.declare({"amount": declared}, name)
    shared_shop.write(f"SELECT {value} AS amount", name=name)
    assert shared_shop.rows(name) == [(stored,)]


@pytest.mark.parametrize(
    ("value", "declared"),
    [
        ("1.5", "integer"),
        ("1.5e0", "integer"),
        ("'1.5'", "integer"),
        ("9223372036854775808", "integer"),
        ("'nan'::DOUBLE", "integer"),
        ("9007199254740993", "double"),
        ("'9007199254740993'", "double"),
        ("'1e999'", "double"),
        ("0.12345678901234567890123", "double"),
        ("1000", "decimal(5,2)"),
        ("999.999", "decimal(5,2)"),
        ("7", "boolean"),
        ("'maybe'", "boolean"),
        ("'\\xFF'::BLOB", "string"),
        ("'soon'", "date"),
        ("'2026-02-30'", "date"),
        ("'2026-03-08 junk'", "date"),
        ("'2026-03-08 09:00:00'", "date"),
        ("TIMESTAMP '2026-03-08 09:00:00'", "date"),
        ("20260308", "date"),
        ("TIMESTAMP_NS '2026-03-08 09:00:00.000000001'", "timestamp"),
        ("'2026-03-08 09:00:00.000000001'", "timestamp"),
        ("[1, 1.5]", "list<integer>"),
        ("MAP {'a': 1.5}", "map<string,integer>"),
        ("{a: [1.5]}", "struct<a list<integer>>"),
        ("1", "list<integer>"),
    ],
)
def test_a_cast_that_would_change_a_value_fails_and_names_the_column(shared_shop, value, declared):
    name = next(table_names)
    shared_shop.declare({"amount": declared}, name)
    outcome = shared_shop.attempt(f"SELECT {value} AS amount", name=name)
    assert outcome.error_class == "bad_value", outcome.message
    assert outcome.message.startswith("The column amount")


def test_columns_are_matched_by_name_and_an_optional_one_may_be_left_out(shop):
    shop.declare({"id": "integer!", "rowid": "string", "note": "string"})
    shop.write("SELECT 'x' AS ROWID, 1 AS Id")
    assert shop.rows() == [(1, "x", None)]


@pytest.mark.parametrize(
    ("sql", "error_class", "words"),
    [
        ("SELECT 'x' AS note", "missing_column", "no column id"),
        ("SELECT 1 AS id, 'x' AS notes", "unknown_column", "a column notes"),
        ("SELECT 1 AS id, {b: 1} AS place", "unknown_column", "the field b"),
        ("SELECT 1 AS id, 2 AS ID", "duplicate_column", "named ID"),
        ("SELECT nullif(i, 299999) AS id FROM range(300000) t(i)", "null_in_required_column", "column id"),
    ],
)
def test_a_result_that_does_not_match_its_table_writes_nothing(shop, sql, error_class, words):
    shop.declare({"id": "integer!", "note": "string", "place": "struct<a integer>"})
    outcome = shop.attempt(sql)
    assert outcome.error_class == error_class
    assert words in outcome.message
    assert shop.data_files() == []


def test_a_value_is_checked_and_written_from_one_evaluation(shop):
    shop.declare({"n": "integer"})
    outcome = shop.attempt("SELECT CASE WHEN random() < 0.01 THEN 1.5 ELSE 1 END AS n FROM range(5000)")
    assert "(1.5)" in outcome.message


@pytest.mark.parametrize(
    ("value", "declared", "stored"),
    [
        (
            """'{"Zip": "0150", "n": [1, null]}'::JSON""",
            "struct<zip string,n list<integer>,d date>",
            {"zip": "0150", "n": [1, None], "d": None},
        ),
        (
            """'{"a": {"d": "2026-03-08"}}'::JSON""",
            "map<string,struct<d date>>",
            {"a": {"d": date(2026, 3, 8)}},
        ),
        ("MAP {'ZIP': 1}", "struct<zip integer>", {"zip": 1}),
        ("'null'::JSON", "struct<zip integer>", None),
        ("""'{"a": "b"}'::JSON""", "string", '{"a": "b"}'),
    ],
)
def test_json_and_maps_fill_nested_types_by_name(shared_shop, value, declared, stored):
    test_a_value_is_cast_to_its_declared_type(shared_shop, value, declared, stored)


@pytest.mark.parametrize(
    ("value", "error_class", "words"),
    [
        ("[{home: {ctiy: 'Oslo'}}]", "unknown_column", "Did you mean city?"),
        ("""'[{"home": {"ctiy": "Oslo"}}]'::JSON""", "unknown_column", "the field ctiy"),
        ("[{home: MAP {'ctiy': 'Oslo'}}]", "unknown_column", "the field ctiy"),
        ("[{home: MAP {'city': 'Oslo', 'City': 'Bergen'}}]", "duplicate_column", "differ only in case"),
        ("""'[{"home": 1}]'::JSON""", "bad_value", "does not fit"),
    ],
)
def test_a_nested_field_that_does_not_match_is_named_with_its_path(shared_shop, value, error_class, words):
    shared_shop.declare({"people": "list<struct<home struct<city string>>>"}, "gold.nested")
    outcome = shared_shop.attempt(f"SELECT {value} AS people", name="gold.nested")
    assert outcome.error_class == error_class
    assert "people.home" in outcome.message
    assert words in outcome.message


def test_a_json_file_with_mixed_or_empty_values_fills_its_declared_types(shop):
    shop.declare({"code": "string", "place": "struct<city string>"})
    files = {"files/a.json": b'{"code": 1, "place": {}}\n{"code": "a", "place": null}'}
    shop.write("FROM read_json('files/a.json')", files=files)
    assert shop.rows() == [("1", {"city": None}), ("a", None)]


def test_a_nested_field_that_no_table_could_name_is_named(shop):
    assert "the field 'post code'" in shop.attempt("SELECT [{'post code': 1}] AS places").message
