import json

import pytest

from pipelines.plane.formats import find_table
from pipelines.plane.streams import journal
from pipelines.spec.streams.refusals import StreamError
from tests.pipelines.streams.rigs import MINUTE, Killed, Rig, append, at


@pytest.mark.parametrize("format", ["iceberg", "ducklake"])
def test_a_table_gets_each_delivery_once_and_keeps_one_marker(format, create, orders, lakeside):
    sql = f"SELECT sum(v) AS total FROM orders GROUP BY {MINUTE}"
    rig = Rig(create(sql, append(orders, [at(0, v=2**60 + 1)]), sink="table://gold.t"), lakeside.lake, format)
    for minute, moment in enumerate(("before", "after", "after"), start=1):
        append(orders, [at(minute * 60, v=minute)])
        with pytest.raises(Killed):
            rig.run(minute + 1, dies=moment)
        rig.run(minute + 1)
    table = find_table(lakeside.lake, "gold.t")
    assert lakeside.rows() == [(1,), (2,), (2**60 + 1,)]
    assert [receipt.commit_id for receipt in table.markers.values()] == [rig.progress.last_commit_id]
    assert table.state().format == format
    rig.stream.folder.checkpoint.unlink()
    with pytest.raises(StreamError, match="would be written twice"):
        rig.run(1)


def test_a_declared_table_keeps_its_types_and_rows_wait_until_they_fit(create, orders, lakeside):
    lakeside.declare({"k": "string!", "price": "decimal(9,2)", "note": "string"})
    rig = Rig(
        create(
            "SELECT k, price FROM orders", append(orders, [{"k": "a", "price": 1}]), sink="table://gold.t"
        ),
        lakeside.lake,
    )
    rig.run(1)
    append(orders, [{"price": 2.5}])
    with pytest.raises(StreamError, match=r"gold.t cannot take the stream's rows.* k"):
        rig.run(2)
    lakeside.declare({"k": "string", "price": "decimal(9,2)", "note": "string"})
    rig.run(2)
    assert [(k, str(price)) for k, price, _ in lakeside.rows()] == [("a", "1.00"), (None, "2.50")]


@pytest.mark.parametrize("format", ["iceberg", "ducklake"])
def test_a_new_table_follows_the_types_of_the_fields(format, create, orders, lakeside):
    source = append(orders, [{"v": 1}, {"v": 1.5, "k": "a", "more": {"x": 1}}])
    sql = "SELECT k, v, more, v * 2::HUGEINT AS wide FROM orders"
    Rig(create(sql, source, sink="table://gold.t"), lakeside.lake, format).run(2)
    assert lakeside.rows() == [("a", 1.5, '{"x":1}', 3.0), (None, 1.0, None, 2.0)]


def test_the_log_gets_each_row_once_though_a_kill_cuts_a_line(create, orders):
    rig = Rig(create("FROM orders", append(orders, [{"n": n} for n in range(5)])))
    with pytest.raises(Killed):
        rig.run(5, dies="after")
    log = rig.stream.folder.log
    log.path.write_bytes(log.path.read_bytes()[:-150])
    log.mend()
    assert len(rig.logged_rows()) == 3
    rig.run(5)
    assert rig.logged_rows() == [{"n": n} for n in range(5)]


def test_the_log_is_bounded_and_can_be_followed_as_it_turns_over(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 1000)
    monkeypatch.setattr(journal, "_POLL_SECONDS", 0)
    log, numbers = journal.Journal(tmp_path / "engine.log"), iter(range(100))

    def write_one():
        if (number := next(numbers, None)) is not None:
            log.note("info", message=number)
        return number is not None

    assert [json.loads(line)["message"] for line in log.follow(10, write_one)] == list(range(100))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2200
    assert [json.loads(line)["message"] for line in log.tail(12)] == list(range(88, 100))
