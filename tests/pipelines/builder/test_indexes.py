"""Large tables are frozen and indexed. Nothing but the time may show it."""

import json
import random
from collections import Counter

import numpy
import psutil
import pytest

from pipelines.builder import CdcChange, ExpectationFailed, PipelineBuilder, PipelineError
from pipelines.builder.incremental import frozen, tables
from pipelines.builder.session import Session


@pytest.fixture
def lookups(monkeypatch):
    """Every table counts as large. Holds the key of each lookup."""
    keys, find = [], frozen.FrozenRows.find
    monkeypatch.setattr(tables, "FREEZE_FROM_ROWS", 1)
    monkeypatch.setattr(tables, "_SHARE", 1)
    monkeypatch.setattr(frozen, "_ROWS_IN_A_PIECE", 3)
    monkeypatch.setattr(
        frozen.FrozenRows, "find", lambda rows, key, hashes: keys.append(key) or find(rows, key, hashes)
    )
    return keys


def started(initial, **views):
    builder = PipelineBuilder("shop").source_cdc("a", initial=initial)
    for name, sql in views.items():
        builder = builder.view(name, sql)
    pipeline = builder.build()
    pipeline.run()
    return pipeline


def follow(pipeline, *changes):
    report = pipeline.feed("a", list(changes)).run()
    assert not any(view.whole_ticks for view in report.views.values()), report


def rows(pipeline, view):
    return sorted(tuple(row.values()) for row in pipeline.rows(view))


@pytest.mark.parametrize("count", [1, 2, 7, 8, 1000])
def test_an_index_finds_every_row_with_a_hash(count):
    generator = random.Random(count)
    choices = [0, 2**64 - 1, *(generator.getrandbits(64) for _ in range(count // 3 + 1))]
    hashes = numpy.array(generator.choices(choices, k=count), numpy.uint64)
    index = frozen.Index(hashes)
    for size in range(4):
        wanted = numpy.array(generator.choices(choices, k=size), numpy.uint64)
        expected = numpy.flatnonzero(numpy.isin(hashes, wanted))
        assert index.find(wanted).tolist() == expected.tolist()
        assert index.count_at_most(wanted) >= len(expected)


def test_a_tick_reads_no_large_table(monkeypatch):
    builder = (
        PipelineBuilder("shop")
        .source_cdc("a", initial="SELECT range AS id, range // 2 AS customer FROM range(240000)")
        .source_cdc("b", initial="SELECT range AS id, 'gold' AS tier FROM range(120000)")
        .view("joined", "SELECT a.*, tier FROM a JOIN b ON a.customer = b.id")
        .expect("joined", "known", "tier <> ''", "drop")
        .view("sizes", "SELECT customer, tier, count(*) AS n FROM joined GROUP BY ALL")
    )
    scanned, run = [], Session.run

    def measured(session, sql):
        result = run(session, sql)
        profile = json.loads(session.connection.get_profiling_information())
        scanned.append(profile.get("cumulative_rows_scanned", 0))
        return result

    with builder.build() as pipeline:
        pipeline.run()
        pipeline._state.session.run("SET enable_profiling = 'no_output'; SET profiling_coverage = 'ALL'")
        monkeypatch.setattr(Session, "run", measured)
        follow(pipeline, CdcChange.update({"id": 9, "customer": 4}, {"id": 9, "customer": 5}))
        pipeline.feed("b", [CdcChange.update({"id": 5, "tier": "gold"}, {"id": 5, "tier": "tin"})]).run()
        assert 0 < max(scanned) < 1000
        sizes = pipeline.rows("sizes")
    assert Counter((row["tier"], row["n"]) for row in sizes) == {
        ("gold", 2): 119998,
        ("gold", 1): 1,
        ("tin", 3): 1,
    }


def test_a_failed_tick_gives_its_frozen_rows_back(lookups):
    builder = PipelineBuilder("shop").source_cdc("a", initial=[{"k": k % 3, "n": k} for k in range(9)])
    builder = builder.view("sums", "SELECT k, sum(n) AS total FROM a GROUP BY k")
    with builder.expect("sums", "small", "total < 100").build() as pipeline:
        pipeline.run()
        for attempt in (pipeline.run, pipeline.refresh):
            pipeline.feed("a", [CdcChange.update({"k": 1, "n": 4}, {"k": 1, "n": 400})])
            with pytest.raises(ExpectationFailed):
                attempt()
            pipeline.discard()
        lookups.clear()
        follow(pipeline, CdcChange.update({"k": 1, "n": 4}, {"k": 1, "n": 5}))
        assert rows(pipeline, "sums") == [(0, 9), (1, 13), (2, 15)]
    assert 'hash("k")' in lookups


@pytest.mark.parametrize("absent", [{"x": -0.0}, {"x": 1.5}])
def test_a_frozen_row_is_deleted_once_and_only_by_its_own_image(lookups, absent):
    with started([{"x": x} for x in (0.0, 1.5, 2.0, 3.0, 4.0)]) as pipeline:
        follow(pipeline, CdcChange.delete({"x": 1.5}))
        with pytest.raises(PipelineError, match="no such row"):
            pipeline.feed("a", [CdcChange.delete(absent)]).run()
        assert rows(pipeline, "a") == [(0.0,), (2.0,), (3.0,), (4.0,)]
    assert lookups


def test_a_filter_over_rows_that_were_looked_up_is_duckdbs_own(lookups):
    initial = [{"k": k, "x": x} for k in range(3) for x in (float("nan"), 9.0)]
    with started(initial, large="SELECT k, count(*) AS n FROM a WHERE x > 5 GROUP BY k") as pipeline:
        follow(pipeline, CdcChange.insert({"k": 1, "x": 6.0}))
        assert rows(pipeline, "large") == [(0, 2), (1, 3), (2, 2)]
    assert 'hash("k")' in lookups


@pytest.mark.parametrize(
    "value",
    [
        "(['b', 'a'])[1 + k % 2]::ENUM('b', 'a')",
        "k::HUGEINT << 100",
        "{until: 'infinity'::TIMESTAMPTZ, list: [k, NULL], map: MAP {'é': k}}",
        "md5(k::VARCHAR)::UUID",
        "to_hours(k * 9000000)",
        "union_value(i := nullif(k, 1))",
        "CASE WHEN k <> 1 THEN ['x'::ENUM('x', 'y')] END",
        "[k, NULL]::BIGINT[2]",
        "'24:00:00'::TIME",
        "'23:00:00+05:30'::TIMETZ",
        "to_json({k: k})",
    ],
)
@pytest.mark.parametrize("name", ["v", "rowid"])
def test_any_column_survives(lookups, value, name):
    """The deleted row has twins, which are taken out with it and put back."""
    views = {
        "typed": f"SELECT k, {value} AS {name} FROM a",
        "most": f"SELECT k, max({name})::VARCHAR AS v, count({name}) AS n FROM typed GROUP BY k",
    }
    initial = [{"k": n % 4, "n": n} for n in range(12)]
    with started(initial, **views) as pipeline, started(initial[:5] + initial[6:], **views) as whole:
        follow(pipeline, CdcChange.delete(initial[5]))
        assert rows(pipeline, "most") == rows(whole, "most")


def test_a_star_with_an_alias_is_not_taken_for_a_filter(lookups):
    sizes = "SELECT k, count(*) AS n FROM (SELECT * AS k FROM a) GROUP BY k"
    with started([{"id": 1, "k": 2}, {"id": 2, "k": 3}], sizes=sizes) as pipeline:
        follow(pipeline, CdcChange.insert({"id": 1, "k": 5}))
        assert rows(pipeline, "sizes") == [(1, 2), (2, 1)]


def test_closing_lets_go_of_the_frozen_copies(lookups):
    def copies():
        maps = psutil.Process().memory_maps()
        return [each for each in maps if str(pipeline._state.session.scratch) in each.path]

    with started([{"n": n} for n in range(9)], sizes="SELECT n, count(*) AS c FROM a GROUP BY n") as pipeline:
        follow(pipeline, CdcChange.delete({"n": 1}))
        assert len(copies()) == 2
    assert copies() == []


def test_a_frozen_source_widens_and_is_refreshed(lookups):
    with started([{"n": n} for n in range(6)], sizes="SELECT n, count(*) AS c FROM a GROUP BY n") as pipeline:
        follow(pipeline, CdcChange.delete({"n": 2}))
        pipeline.feed("a", [CdcChange.insert({"n": 0.5})]).run()
        follow(pipeline, CdcChange.delete({"n": 3}))
        pipeline.refresh()
        follow(pipeline, CdcChange.update({"n": 4}, {"n": 5}))
        assert rows(pipeline, "sizes") == [(0, 1), (0.5, 1), (1, 1), (5, 2)]


def test_with_no_room_for_an_index_the_table_is_scanned(lookups, monkeypatch):
    def refuse(**where):
        raise OSError("No space left on device")

    monkeypatch.setattr(frozen.tempfile, "TemporaryFile", refuse)
    with started([{"n": 1}, {"n": 2}], doubled="SELECT n * 2 AS n FROM a") as pipeline:
        follow(pipeline, CdcChange.delete({"n": 1}))
        assert (rows(pipeline, "doubled"), lookups) == ([(4,)], [])


def test_a_frozen_table_can_be_emptied_and_filled(lookups):
    with started([{"n": 1}], doubled="SELECT n * 2 AS n FROM a") as pipeline:
        follow(pipeline, CdcChange.delete({"n": 1}))
        follow(pipeline, CdcChange.insert({"n": 3}))
        follow(pipeline, CdcChange.update({"n": 3}, {"n": 4}))
        assert rows(pipeline, "doubled") == [(8,)]


@pytest.mark.parametrize(
    ("value", "key"), [("shape::GEOMETRY", "v"), ("{shape: shape::GEOMETRY}", "v.shape")]
)
def test_geometries_are_joined(value, key):
    shapes = ["POINT EMPTY", "POINT (1 2)", "LINESTRING (0 0, 1 1)"]
    views = {
        "typed": f"SELECT id, {value} AS v FROM a",
        "pairs": f"SELECT x.id, y.id AS twin FROM typed x JOIN typed y ON x.{key} = y.{key}",
    }
    with started([{"id": id, "shape": shape} for id, shape in enumerate(shapes)], **views) as pipeline:
        follow(pipeline, CdcChange.insert({"id": 3, "shape": shapes[1]}))
        assert rows(pipeline, "pairs") == [(0, 0), (1, 1), (1, 3), (2, 2), (3, 1), (3, 3)]
