import json

import pytest

from pipelines.plane.streams import engine
from pipelines.spec.streams.refusals import StreamError
from tests.pipelines.streams.rigs import COUNTS, MINUTE, Rig, append, at, clock, replayed

SUMS = f"SELECT {MINUTE}, sum(v) AS total FROM orders GROUP BY ALL"


@pytest.fixture(params=[1, 2048])
def any_batch_size(request, monkeypatch):
    monkeypatch.setattr(engine, "CHUNK_ROWS", request.param)
    return {"checkpoint_every": 1}


def test_malformed_messages_are_set_aside_with_their_reasons(orders, any_batch_size):
    bad = {
        "sum(VARCHAR)": at(1, v="first, and wrong"),
        "not a time": {"ts": 1767225600, "v": 1},
        "not JSON.": b'{"ts": ',
        "not UTF-8": b'{"v": "\xff"}',
        "not a JSON object": b"[1]",
        "no event time": {"v": 1},
        "": at(2, v=10, code="7"),
        "v is true or false, where earlier messages had an integer": at(3, v=True),
        "ts is text": {"ts": "infinity", "v": 1},
        "has no event time": {"ts": None, "v": 1},
        "a year from now": {"ts": "2999-01-01T00:00:00Z", "v": 1},
        "neither a BIGINT nor a double": at(3, v=10**30),
        "Could not convert string 'x'": at(600, v=1, code="x"),
    }
    source = append(orders, [*bad.values(), at(4, v=5)])
    result = replayed(
        SUMS.replace("GROUP", "WHERE coalesce(code::INT, 1) > 0 GROUP"), source, **any_batch_size
    )
    assert result.rows == [{"window_start": clock(0), "total": 15}]
    for line, reason in enumerate(bad, start=1):
        assert reason in result.set_aside[line] if reason else line not in result.set_aside
    assert (result.progress.rows_in, result.progress.malformed_rows) == (14, 12)


@pytest.mark.parametrize(
    "failing", ["CASE WHEN n % 9 = 0 THEN error('no') ELSE n END", "(n + (n % 9 = 0)::INT * 999)::TINYINT"]
)
def test_only_the_rows_that_fail_an_expression_are_set_aside(failing, orders):
    result = replayed(
        f"SELECT {failing} AS n FROM orders WHERE n <> 18", append(orders, [{"n": n} for n in range(1, 60)])
    )
    assert [row["n"] for row in result.rows] == [n for n in range(1, 60) if n % 9]
    assert list(result.set_aside) == [9, 27, 36, 45, 54]


def test_a_window_whose_result_fails_is_set_aside_alone(orders, any_batch_size):
    most = 10**38 - 1
    values = [("fits", 1), ("narrow", 200), ("overflows", most), ("overflows", most)]
    source = append(orders, [at(1, k=k, v=v) for k, v in values])
    sql = f"SELECT k, sum(v::HUGEINT)::TINYINT AS total FROM orders GROUP BY k, {MINUTE}"
    result = replayed(sql, source, **any_batch_size)
    assert (result.rows, result.progress.malformed_rows) == ([{"k": "fits", "total": 1}], 2)


def test_an_integer_widens_at_the_first_fraction_but_is_never_rounded(orders, any_batch_size):
    long = 2**53 + 1
    source = append(orders, [{"a": 1, "b": 1}, {"a": 1.5}, {"b": long}, {"a": long}, {"b": 0.5}, {"a": 2}])
    result = replayed("SELECT a::TEXT || typeof(a) AS a, b FROM orders", source, **any_batch_size)
    assert [tuple(row.values()) for row in result.rows] == [
        ("1BIGINT", 1),
        ("1.5DOUBLE", None),
        (None, long),
        ("2.0DOUBLE", None),
    ]
    assert list(result.set_aside) == [4, 5]


def test_a_cast_reads_every_digit_and_any_kind_of_value(orders):
    source = append(orders, [b'{"price": 12345678901234567.891, "id": 7}', b'{"price": "0.1", "id": "07"}'])
    result = replayed("SELECT price::DECIMAL(38, 3)::TEXT AS price, id::TEXT AS id FROM orders", source)
    assert result.rows == [{"price": "12345678901234567.891", "id": "7"}, {"price": "0.100", "id": "07"}]


def test_types_and_open_windows_survive_a_restart(create, orders):
    sql = f"SELECT upper(k) AS k, sum(v) AS total, max(year(paid)) AS year FROM orders GROUP BY k, {MINUTE}"
    rig = Rig(create(sql, append(orders, [at(1, v=1)])))
    rig.run(1)
    assert rig.progress.absent_fields == ["k", "paid"]
    append(orders, [at(2, v=0.5, k="a"), at(3, v=2, paid="2020-12-31T23:00:00-02:00")])
    rig.run(3)
    append(orders, [at(4, v=2**53 + 1), at(60)])
    rig.run(5)
    assert rig.logged_rows() == [
        {"k": "A", "total": 0.5, "year": None},
        {"k": None, "total": 3, "year": 2021},
    ]
    assert [json.loads(line)["offset"] for line in rig.stream.folder.set_aside.tail(9)] == [4]


def test_a_star_passes_on_each_field_as_it_was_written(orders, any_batch_size):
    first = {"z": "2026-01-01T02:00:00+02:00", 'it\'s "a/b"': [1, {"x": None}], "Id": "007", "n": {"m": 1}}
    source = append(orders, [first, {"new": 1.5, "n": {"m": 2}}, {"ID": "again"}, {"n": {"m": 0}}])
    result = replayed(
        "SELECT *, id AS copy, 1 / 0 AS inf FROM orders WHERE n.m IS DISTINCT FROM 0",
        source,
        **any_batch_size,
    )
    assert list(result.rows[0].items()) == [*first.items(), ("copy", "007"), ("inf", None)]
    assert [row.get("new") for row in result.rows] == [None, 1.5]
    assert list(result.set_aside) == [3]


def test_lambdas_and_arrows_are_told_from_fields(orders):
    arrows = "o->'a' AS a, o->>'$.a' AS b, b || '!' AS c"
    sql = f"SELECT list_transform(tags::TEXT[], x -> x || s) AS t, {arrows} FROM orders"
    result = replayed(sql, append(orders, [{"tags": ["p"], "s": "q", "o": {"a": 1}}]))
    assert (result.rows, result.progress.absent_fields) == ([{"t": ["pq"], "a": 1, "b": "1", "c": "1!"}], [])


@pytest.mark.parametrize(("written", "value"), [("len({})", 2), ("{}[1]", "p"), ("{}[2:2]", ["q"])])
def test_an_array_is_never_counted_in_as_json(orders, written, value):
    source = append(orders, [{"tags": ["p", "q"]}])
    uncast = replayed(f"SELECT {written.format('tags')} AS v FROM orders", source)
    assert (uncast.rows, list(uncast.set_aside)) == ([], [1])
    assert replayed(f"SELECT {written.format('(tags::TEXT[])')} AS v FROM orders", source).rows == [
        {"v": value}
    ]


def test_a_file_is_read_as_editors_save_it_and_as_it_grows(create, orders):
    orders.write_bytes(b'\xef\xbb\xbf{"n": 1}\r\n\r\n{"n": 2}')
    rig = Rig(create("FROM orders", f"file://{orders}"))
    with rig.running():
        rig.take(2)
        with orders.open("ab") as file:
            file.write(b'\r\n{"n": 3}\r\n{"n"')
        rig.take(3)
        saved = orders.with_suffix(".new")
        saved.write_bytes(orders.read_bytes() + b": 4}\n")
        saved.replace(orders)
        rig.take(4)
    append(orders, [{"n": 5}])
    rig.run(5)
    assert (rig.logged_rows(), rig.progress.malformed_rows) == ([{"n": n} for n in range(1, 6)], 0)
    orders.write_text('{"n": 9}\n' * 9)
    with pytest.raises(StreamError, match="no longer the file"):
        rig.run(6)


def test_a_file_dimension_is_looked_up_before_grouping(orders, tmp_path):
    shops = append(tmp_path / "shops.ndjson", [{"id": 1, "region": "EU", "ts": 0}, {"id": 2, "region": "US"}])
    source = append(orders, [at(1, shop=shop) for shop in (1, 1, 2, 3)])
    tables = "orders LEFT JOIN shops s ON shop = s.id"
    sql = f"SELECT region, count(*) AS n FROM {tables} GROUP BY s.region, {MINUTE}"
    rows = [{"region": "EU", "n": 2}, {"region": "US", "n": 1}, {"region": None, "n": 1}]
    assert replayed(sql, source, dimensions=[f"shops={shops}"]).rows == rows
    assert replayed(sql.replace("LEFT", ""), source, dimensions=[f"shops={shops}"]).rows == rows[:2]
    append(tmp_path / "shops.ndjson", [{"id": "3"}])
    with pytest.raises(StreamError, match=r"shops.ndjson, line 3: id is text"):
        replayed(sql, source, dimensions=[f"shops={shops}"])


def test_a_field_that_is_compared_with_a_time_is_one(orders):
    source = append(orders, [at(1, n=1), at(90, n=2), {"ts": "2026-01-01T02:00:00+02:00", "n": 3}])
    for condition in ("ts > '2026-01-01 00:01:00'", "ts BETWEEN '2026-01-01 00:01:00' AND '2026-01-02'"):
        assert replayed(f"SELECT n FROM orders WHERE {condition}", source).rows == [{"n": 2}]


def test_an_empty_source_replays_to_nothing(orders):
    assert replayed(COUNTS, append(orders, [])).rows == []
