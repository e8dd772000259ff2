"""Formats whose values have types of their own."""

import io
import json
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow
import pytest
from pyarrow.parquet import write_table

from pipelines.plane.records.contract import FileRefused
from pipelines.plane.records.readers import json as json_reader
from tests.pipelines.records.conversions import converted

LONG = "12345678901234567.891"


def parquet(tmp_path, select):
    duckdb.execute(f"COPY ({select}) TO '{tmp_path}/a.parquet'")
    return (tmp_path / "a.parquet").read_bytes()


@pytest.mark.parametrize("block", [7, 2**20])
def test_a_record_of_an_array_has_the_line_on_which_it_starts(monkeypatch, block):
    monkeypatch.setattr(json_reader, "_BLOCK", block)
    content = json.dumps([{"n": 1}, {"n": 1.5}, 12345678901, {"n": "3"}], indent=1)
    outcome = converted(content, {"n": "integer"}, name="a.json")
    assert (outcome.values, outcome.places) == ([1, 3], [(5, "n"), (8, None)])


def test_a_line_that_is_no_record_is_rejected_alone():
    content = '{"n":1}\n\n{"n":\n{"n":2,"n":3}\n{"n":4,"s":"\\ud800"}\n{"n":5}'
    outcome = converted(content, {"n": "integer"}, name="a.ndjson")
    assert (outcome.values, outcome.places) == ([1, 5], [(3, None), (4, None), (5, None)])
    assert converted("{\n{", {"n": "integer!"}, name="a.jsonl").places == [(1, None), (2, None)]


def test_numbers_keep_their_digits_and_never_have_a_decimal_comma():
    table = {"exact": "decimal(20,3)", "text": "string", "list": "list<decimal(20,3)>"}
    content = (
        f'{{"exact":{LONG},"text":1.10,"list":[{LONG}]}} {{"exact":1.234}} {{"exact":"1,5","text":[1.0]}}'
    )
    assert converted(content, table, name="a.json").rows == [
        (Decimal(LONG), "1.10", [Decimal(LONG)]),
        (Decimal("1.234"), None, None),
        (Decimal("1.5"), "[1.0]", None),
    ]


def test_nested_values_fill_nested_columns_or_are_rejected():
    table = {"s": "struct<day date,tags list<integer>>", "m": "map<string,integer>"}
    lines = [
        '{"s":{"Day":"2026-03-04","tags":[1]},"m":{"a":2}}',
        '{"s":{"tags":[1.5]}}',
        '{"s":{"x":1}}',
        '{"m":[]}',
    ]
    outcome = converted("\n".join(lines), table, name="a.jsonl")
    assert outcome.rows == [({"day": date(2026, 3, 4), "tags": [1]}, {"a": 2})]
    assert outcome.places == [(2, "s"), (3, "s"), (4, "m")]


def test_with_no_table_json_keeps_its_types():
    files = {
        "a.json": '[{"n":1,"x":1,"b":true,"s":{"t":["a"]},"mixed":1,"huge":1e2,"odd":{"a b":1}}]',
        "b.json": '[{"n":null,"x":1.5,"mixed":"a","huge":123456789012345678901}]',
    }
    types = ["BIGINT", "DOUBLE", "BOOLEAN", "STRUCT(t VARCHAR[])", "VARCHAR", "VARCHAR", "VARCHAR"]
    assert list(converted(files).types.values()) == types


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[{"n":1},\n{"n":2}', "Line 2 .*not closed"),
        ("a.json", '[{"n":1},\n{n:2}]', "Line 2 is not JSON"),
        ("a.json", '{"data":{"rows":[{"n":1}]}}', "none of the columns.*wrapped"),
        ("a.jsonl", '{"n":' + "[" * 70 + "]" * 70 + "}", "64 levels"),
        ("a.json", "[" * 100_000, "64 levels"),
        ("a.parquet", "n\n1", "not Parquet"),
        ("a.dat", "n\n1", "Set format"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(name, content, message):
    with pytest.raises(FileRefused, match=message):
        converted(content, {"n": "integer"}, name=name)


def test_an_option_that_a_file_has_no_use_for_refuses_it():
    with pytest.raises(FileRefused, match="no option separator"):
        converted('{"n":1}', name="a.json", options={"separator": ";"})


def test_parquet_values_are_converted_only_where_they_stay_the_same(tmp_path):
    rows = "(1.0, 0.1, TIMESTAMP '2026-03-04', [1.0]), (1.5, 0, NULL, NULL), (2, 0.125, NULL, NULL), "
    rows += "(3, 0, '2026-03-04 01:00:00', NULL), (4, 0, NULL, [1.5])"
    content = parquet(tmp_path, f"SELECT n, p::DOUBLE AS p, day, l FROM (VALUES {rows}) AS t(n, p, day, l)")
    table = {"n": "integer", "p": "decimal(5,2)", "day": "date", "l": "list<integer>"}
    outcome = converted(content, table, name="a.parquet")
    assert outcome.rows == [(1, Decimal("0.10"), date(2026, 3, 4), [1])]
    assert outcome.places == [(2, "n"), (3, "p"), (4, "day"), (5, "l")]
    assert list(converted(content, name="a.parquet").types.values())[:3] == [
        "DECIMAL(11,1)",
        "DOUBLE",
        "TIMESTAMP",
    ]


def test_the_object_around_a_list_of_records_is_not_loaded_as_one():
    table = {"id": "integer", "status": "string"}
    with pytest.raises(FileRefused, match="in the list 'data'"):
        converted('{"status": "ok", "data": [{"id": 1, "status": "paid"}]}', table, name="a.json")
    order = '{"id": 1, "status": "paid", "lines": [{"id": 7, "status": "sent"}]}'
    assert converted(order, table, name="a.json").rows == [(1, "paid")]


def parquet_of(value, kind):
    content = io.BytesIO()
    write_table(pyarrow.table({"id": [1], "v": pyarrow.array([value], kind)}), content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("value", "kind", "cause"),
    [
        (Decimal("1" * 41), pyarrow.decimal256(50, 1), "over 38 digits"),
        ([Decimal("1.5")], pyarrow.list_(pyarrow.decimal256(76, 38)), "over 38 digits"),
        (1001, pyarrow.timestamp("ns", "UTC"), "nanoseconds"),
    ],
)
def test_a_parquet_column_that_duckdb_would_change_refuses_the_file_if_it_is_used(value, kind, cause):
    with pytest.raises(FileRefused, match=cause):
        converted(parquet_of(value, kind), name="a.parquet")
    assert converted(parquet_of(value, kind), {"id": "integer"}, name="a.parquet").values == [1]


def test_a_filter_judges_a_nan_that_arrow_left_out_of_the_files_bounds():
    content = io.BytesIO()
    write_table(pyarrow.table({"v": [1.0, float("nan"), 2.0]}), content)
    assert converted(content.getvalue(), {"v": "double"}, name="a.parquet", filter="v < 100").values == [1, 2]


def test_whole_microseconds_in_a_column_of_nanoseconds_are_loaded():
    [(_, moment)] = converted(parquet_of(5000, pyarrow.timestamp("ns", "UTC")), name="a.parquet").rows
    assert moment.microsecond == 5
