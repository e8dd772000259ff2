import json
import random
from datetime import datetime

import duckdb
import pytest

from pipelines.plane.streams import engine, operators, parts
from pipelines.plane.streams.messages import Messages
from tests.pipelines.streams.rigs import COUNTS, MINUTE, Rig, append, at, clock, replayed

WINDOWS = {
    "tumble": "TUMBLE(ts, INTERVAL 20 SECOND)",
    "hop": "HOP(ts, INTERVAL 6 SECOND, INTERVAL 20 SECOND)",
    "session": "SESSION(ts, INTERVAL 4 SECOND)",
}
AGGREGATES = {
    "merged": "count(*) AS n, count(v) AS c, sum(v) AS s, round(avg(v), 6) AS a, min(v) FILTER (v > 3) AS m, "
    "count(DISTINCT v) AS d, count_if(v > 5) AS i, bool_or(v = 1) AS b",
    "kept": "count(*) AS n, median(v) AS m, quantile_cont(v, 0.25) AS q, count(DISTINCT v) AS d, "
    "list(id ORDER BY id DESC) FILTER (v > 2) AS l",
}
DELAY = 3
NEW_YEAR = int((datetime.fromisoformat(clock(0)) - datetime.fromisoformat("1970-01-01")).total_seconds())


def events(seed, count=240):
    """Each with its second. Some are out of order, and fractions come only after many integers."""
    chance, now = random.Random(seed), 60
    for number in range(count):
        now += chance.choice((0, 0, 1, 1, 5))
        value = chance.choice((None, *range(9))) if number < count // 2 else chance.randrange(18) / 2
        second = now - chance.choice((0, 0, 0, 0, 2, 4, 25))
        yield second, at(second, id=number, k=chance.choice(("a", "b", None)), v=value)


def in_batch(kind, aggregates, partitions):
    """The rows by plain SQL, and the number of late messages, with windows given out one by one."""
    placed, late = [], 0
    for partition in partitions:
        watermark = 0
        for second, message in partition:
            watermark = max(watermark, second - DELAY)
            if message["id"] % 7 == 0:
                continue
            slide = 6 if kind == "hop" else 20
            starts = [s for s in range(second - 19, second + 1) if (NEW_YEAR + s) % slide == 0]
            starts = [second] if kind == "session" else starts
            still_open = [s for s in starts if (s >= watermark if kind == "session" else s + 20 > watermark)]
            late += still_open != starts
            placed += [{"start": start, **message} for start in still_open]
    if kind == "session":
        sessions = {}
        for row in sorted(placed, key=lambda row: row["start"]):
            first, last = sessions.get(row["k"], (0, -99))
            sessions[row["k"]] = (first if row["start"] < last + 4 else row["start"], row["start"])
            row["start"] = sessions[row["k"]][0]
    shape = '[{"start": "BIGINT", "id": "BIGINT", "k": "VARCHAR", "v": "DOUBLE"}]'
    rows = duckdb.sql(f"""
        SELECT to_json(result) FROM (
            SELECT TIMESTAMP '{clock(0)}' + to_seconds(start) AS window_start, k, {aggregates}
            FROM (SELECT unnest(from_json('{json.dumps(placed)}', '{shape}'), recursive := true))
            GROUP BY start, k HAVING n <> 2
        ) AS result""").fetchall()
    return ordered(json.loads(row) for (row,) in rows), late


def ordered(rows):
    return sorted(rows, key=lambda row: (row["window_start"], row["k"] or ""))


def streamed(kind, aggregates, source, **flags):
    window = WINDOWS[kind]
    sql = f"SELECT {window}, k, {aggregates} FROM orders WHERE id % 7 <> 0 GROUP BY k, {window} HAVING n <> 2"
    result = replayed(sql, source, watermark_delay=f"{DELAY}s", **flags)
    assert not result.set_aside
    return ordered(result.rows), result.progress.late_rows


@pytest.fixture
def single_rows(monkeypatch):
    """Makes checkpoint_every count rows, and has the state merged often."""
    monkeypatch.setattr(engine, "CHUNK_ROWS", 1)
    monkeypatch.setattr(operators, "_FEWEST_ROWS_TO_MERGE", 20)


@pytest.mark.parametrize("aggregates", AGGREGATES)
@pytest.mark.parametrize("kind", WINDOWS)
def test_a_stream_equals_batch_sql_at_any_batch_size(kind, aggregates, orders, single_rows):
    partition = list(events(f"{kind} {aggregates}"))
    source = append(orders, [message for _, message in partition])
    expected = in_batch(kind, AGGREGATES[aggregates], [partition])
    assert len(expected[0]) > 20
    assert expected[1] > 10
    for size in (17, 64, 1000):
        assert streamed(kind, AGGREGATES[aggregates], source, checkpoint_every=size) == expected


class Shuffled:
    """A source whose partitions take turns by chance."""

    identity = "shuffled"

    def __init__(self, partitions, seed):
        self.starts = dict.fromkeys(range(len(partitions)), 0)
        self.unread = [list(enumerate(partition)) for partition in partitions]
        self.chance = random.Random(seed)

    def poll(self, *limits):
        messages = Messages()
        for number in self.chance.choices(list(self.starts), k=3):
            run = self.unread[number][: self.chance.randrange(30)]
            del self.unread[number][: len(run)]
            messages.partitions += [number] * len(run)
            messages.offsets += [offset for offset, _ in run]
            messages.values += [json.dumps(message).encode() for _, (_, message) in run]
        return messages

    def is_caught_up(self):
        return not any(self.unread)

    open = verify = close = lag = lambda *arguments: None


@pytest.mark.parametrize("kind", WINDOWS)
def test_results_do_not_depend_on_how_partitions_interleave(kind, orders, monkeypatch):
    partitions = [list(events(number, 100)) for number in range(3)]
    expected = in_batch(kind, AGGREGATES["merged"], partitions)
    for seed in range(2):
        monkeypatch.setattr(parts, "open_source", lambda *_, seed=seed, **__: Shuffled(partitions, seed))
        assert streamed(kind, AGGREGATES["merged"], append(orders, [])) == expected


@pytest.mark.parametrize(("before", "sizes"), [(5, (1, 3, 1000)), (10_000, (999, 1000))])
def test_a_late_row_has_the_same_verdict_whatever_the_batch_size(before, sizes, orders, monkeypatch):
    source = append(orders, [*[at(10)] * before, at(60), at(59), at(61)])
    for chunk, chunks in (*((1, size) for size in sizes), (2048, 100)):
        monkeypatch.setattr(engine, "CHUNK_ROWS", chunk)
        result = replayed(COUNTS, source, checkpoint_every=chunks)
        assert result.rows == [{"window_start": clock(0), "n": before}, {"window_start": clock(60), "n": 2}]
        assert result.progress.late_rows == 1


def test_a_followed_window_closes_only_when_the_watermark_reaches_its_end(create, orders):
    rig = Rig(create(COUNTS, append(orders, [at(0), at(64), at(59)]), watermark_delay="5 seconds"))
    rig.run(3)
    assert (rig.logged_rows(), str(rig.progress.watermark)) == ([], f"{clock(59)}+00:00")
    append(orders, [at(65), at(59)])
    rig.run(5)
    assert (rig.logged_rows(), rig.progress.late_rows) == ([{"window_start": clock(0), "n": 2}], 1)


def test_groups_may_be_named_in_any_way_that_sql_allows(orders):
    source = append(orders, [{"at": {"ms": -1}, "shop": "x", "v": 2}, {"at": {"ms": 0}, "shop": "X", "v": 3}])
    window = 'TUMBLE(epoch_ms(o."at".ms), INTERVAL 1 DAY)'
    select = f"SELECT {window} AS day, window_end, upper(o.shop) AS name, sum(v) * 2 AS v FROM orders AS o"
    for groups in ("ALL", "1, 3", "day, name", f"{window}, upper(SHOP)", "day, shop"):
        assert replayed(f"{select} WHERE name = 'X' AND v > 0 GROUP BY {groups}", source).rows == [
            {"day": "1969-12-31 00:00:00", "window_end": "1970-01-01 00:00:00", "name": "X", "v": 4},
            {"day": "1970-01-01 00:00:00", "window_end": "1970-01-02 00:00:00", "name": "X", "v": 6},
        ]


@pytest.mark.parametrize(
    ("columns", "where", "groups"),
    [
        ("id, shop.id AS shop_id", "true", "id, shop.id"),
        ("shop.id AS id", "true", "id, shop.id"),
        ("k AS name", "true", "k, name"),
        ("upper(k) AS name", "name = 'p'", "1"),
        ("upper(k) AS big", "big = 'A' OR id = 0", "k, big"),
        ("id, avg(ts) AS middle, avg(ts - paid) AS wait", "true", "id"),
        ("id, count(DISTINCT (k, name)) AS pairs", "true", "id"),
    ],
)
def test_names_and_aggregates_mean_what_they_do_in_batch_sql(columns, where, groups, orders):
    messages = (
        at(n * 4, id=n % 3, shop={"id": n % 2 + 10}, k="ab"[n % 5 > 1], name="pq"[n % 7 > 2], paid=clock(n))
        for n in range(30)
    )
    source = append(orders, messages)
    sql = f"SELECT {columns}, count(*) AS n FROM orders WHERE {where} GROUP BY {groups}, {MINUTE}"
    batch = sql.replace("orders", f"'{orders}'").replace(MINUTE, "minute(ts)")
    expected = [json.loads(row) for (row,) in duckdb.sql(f"SELECT to_json(r) FROM ({batch}) r").fetchall()]
    assert len(expected) >= 4
    assert sorted(replayed(sql, source).rows, key=str) == sorted(expected, key=str)


def test_the_state_of_a_sum_does_not_grow_with_its_rows(create, orders, monkeypatch):
    monkeypatch.setattr(operators, "_FEWEST_ROWS_TO_MERGE", 20)
    sql = f"SELECT k, avg(v), count(DISTINCT v % 2) FROM orders GROUP BY k, {MINUTE}"
    stream = create(sql, append(orders, [at(1, k=n % 5, v=n) for n in range(30_000)]), checkpoint_every=1)
    Rig(stream).run(30_000)
    with duckdb.connect(stream.folder.checkpoint) as checkpoint:
        assert 10 <= len(checkpoint.sql("FROM state").fetchall()) <= 40
