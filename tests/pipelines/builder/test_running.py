import threading
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from pipelines.builder import (
    CdcChange,
    Expectation,
    ExpectationFailed,
    InvalidPipeline,
    LakeTable,
    OnViolation,
    PipelineBuilder,
    PipelineError,
    RunPolicy,
)

ORDERS = [{"id": 1, "amount": 5}, {"id": 2, "amount": -3}, {"id": 3, "amount": None}]
EMPTY = PipelineBuilder("shop")
BATCH = EMPTY.source_memory("orders", ORDERS)
CHANGING = EMPTY.source_cdc("orders", [CdcChange.insert(row) for row in ORDERS])


def ids(rows):
    return sorted(row["id"] for row in rows)


def test_a_step_leaves_its_builder_as_it_was():
    first, second = BATCH.view("a", "SELECT 1 AS id"), BATCH.view("a", "SELECT 2 AS id")
    assert (first.build().rows("a"), second.build().rows("a")) == ([{"id": 1}], [{"id": 2}])
    with pytest.raises(PipelineError, match="There is no view a"):
        BATCH.build().rows("a")


def test_the_mode_follows_from_the_sources_unless_it_is_set():
    builders = [BATCH, CHANGING, EMPTY.source("a", "SELECT 1"), BATCH.mode("ivm"), BATCH.source_cdc("b")]
    assert [builder.build().mode for builder in builders] == ["batch", "ivm", "stream", "ivm", "ivm"]


@pytest.mark.parametrize("builder", [BATCH, CHANGING], ids=["batch", "ivm"])
@pytest.mark.parametrize("materialized", [True, False])
def test_a_dropped_row_reaches_neither_its_view_nor_one_that_reads_it(builder, materialized):
    kept, onward = [], []
    pipeline = (
        builder.view("kept", "FROM orders", materialized)
        .view("onward", "SELECT id FROM kept")
        .expect(Expectation("kept", "in_credit", "amount >= 0", OnViolation.DROP))
        .sink_memory("kept", kept)
        .sink_memory("onward", onward)
        .build()
    )
    assert pipeline.run("immediate").dropped == {("kept", "in_credit"): 2}
    assert (kept, onward) == (ORDERS[:1], [{"id": 1}])

    assert pipeline.feed("orders", [{"id": 4, "amount": -1}, {"id": 5, "amount": 1}]).run().dropped_total == 1
    assert (ids(kept), ids(onward), pipeline.counters.dropped_total) == ([1, 5], [1, 5], 3)


def test_a_failed_expectation_undoes_its_tick_until_the_updates_are_discarded():
    seen, bad = [], CdcChange.update(ORDERS[0], {"id": 1, "amount": 500})
    builder = CHANGING.view("a", "FROM orders").expect("a", "small", "coalesce(amount, 0) < 100")
    pipeline = builder.sink("a", seen).build()
    pipeline.run()

    with pytest.raises(ExpectationFailed, match=r"1 row breaks the expectation small.*'amount': 500"):
        pipeline.feed("orders", [bad]).run()
    assert seen == pipeline.rows("a") == pipeline.rows("orders") == ORDERS
    assert pipeline.counters.failed_total == 1

    assert pipeline.discard() == [("orders", bad)]
    pipeline.feed("orders", [CdcChange.delete(ORDERS[0])]).run()
    assert ids(seen) == [2, 3]


@pytest.mark.parametrize(
    ("policy", "sizes"),
    [(RunPolicy.immediate(), [1, 2, 3]), (RunPolicy.coalesce(), [3]), (RunPolicy.batched(0.01), [3])],
)
def test_a_policy_decides_how_many_ticks_the_updates_make(policy, sizes):
    seen = []
    report = CHANGING.sink("orders", lambda table: seen.append(table.num_rows)).build().run(policy)
    assert (seen, report.ticks, report.updates) == (sizes, len(sizes), 3)


@pytest.mark.parametrize("policy", ["immediate", RunPolicy.coalesce(0.01), RunPolicy.batched(0.01)])
def test_a_tick_falls_due_while_an_iterator_waits(policy):
    delivered, seen = threading.Event(), []

    def batches():
        yield ORDERS[:1]
        assert delivered.wait(60)
        yield ORDERS[1:]

    def sink(table):
        seen.append(table.num_rows)
        delivered.set()

    EMPTY.source("orders", batches()).sink("orders", sink).build().run(policy)
    assert seen == [1, 3]


def test_refresh_reads_a_file_again_and_run_does_not(tmp_path):
    (file := tmp_path / "it's.csv").write_text("id\n1\n")
    pipeline = EMPTY.source("a", file).view("b", "FROM a").build()
    pipeline.run()
    file.write_text("id\n2\n")
    assert (pipeline.run().ticks, pipeline.rows("b")) == (0, [{"id": 1}])
    assert "b: whole in 1 tick (it was refreshed)" in str(pipeline.refresh())
    assert pipeline.rows("b") == [{"id": 2}]


@pytest.mark.parametrize("format", ["iceberg", "ducklake"])
def test_a_view_goes_to_each_of_its_sinks_and_comes_back_as_a_source(tmp_path, format):
    table = LakeTable("gold.orders", tmp_path / "lake/shop/dev", format)
    files = [tmp_path / "out" / f"orders.{suffix}" for suffix in ("parquet", "csv", "json", "ndjson")]
    builder = CHANGING.view("a", "FROM orders")
    for target in (table, *files):
        builder = builder.sink("a", target)
    pipeline = builder.build()
    pipeline.run()
    pipeline.feed("orders", [CdcChange.delete(ORDERS[0])]).run()
    for target in (table, *files):
        assert EMPTY.source("a", target).view("b", "FROM a ORDER BY id").build().rows("b") == ORDERS[1:]


def test_a_sink_that_failed_is_given_its_rows_by_the_next_run(tmp_path):
    (tmp_path / "out").write_text("in the way")
    pipeline = BATCH.sink("orders", tmp_path / "out/a.csv").build()
    with pytest.raises(PipelineError, match=r"sink .*a\.csv of orders"):
        pipeline.run()
    (tmp_path / "out").unlink()
    pipeline.run()
    assert duckdb.read_csv(tmp_path / "out/a.csv").shape == (3, 2)


def test_a_row_of_any_type_is_found_again_by_a_delete():
    row = {"day": date(2026, 1, 2), "price": Decimal("1.50"), "tags": ["a"], "at": {"x": 0.1}, "raw": b"\0"}
    other = row | {"tags": []}
    pipeline = (
        EMPTY.source_cdc("a", initial=pa.Table.from_pylist([row, row, other])).view("b", "FROM a").build()
    )
    pipeline.run()
    report = pipeline.feed("a", [CdcChange.delete(row), CdcChange.delete(other)]).run()
    assert (pipeline.rows("b"), report.views["b"].incremental_ticks) == ([row], 1)


def test_a_later_row_widens_an_inferred_type_and_is_refused_by_a_declared_one():
    late = [{"id": 4, "amount": 1.5}]
    pipeline = CHANGING.view("total", "SELECT sum(amount) AS n FROM orders").build()
    pipeline.run()
    pipeline.feed("orders", late).run()
    assert pipeline.rows("total") == [{"n": 3.5}]
    declared = EMPTY.source_cdc("orders", columns={"id": "integer", "amount": "integer"}).build()
    with pytest.raises(PipelineError, match=r"source orders: .*amount.*1\.5"):
        declared.feed("orders", late).run()


@pytest.mark.parametrize(
    ("builder", "change", "says"),
    [
        (CHANGING, CdcChange.delete({"id": 1, "amount": 6}), "no such row"),
        (CHANGING, CdcChange.insert({"id": 1, "amuont": 6}), "Did you mean amount"),
        (BATCH, CdcChange.delete(ORDERS[0]), "the mode batch cannot apply"),
    ],
)
def test_a_change_that_cannot_be_applied_says_why_and_changes_nothing(builder, change, says):
    pipeline = builder.build()
    pipeline.run()
    with pytest.raises(PipelineError, match=says):
        pipeline.feed("orders", [CdcChange.insert({"id": 9}), change]).run()
    assert pipeline.rows("orders") == ORDERS


@pytest.mark.parametrize(
    ("builder", "says"),
    [
        (BATCH.view("a", "FROM ordres"), "Did you mean orders"),
        (BATCH.view("a", "SELEC 1"), "does not parse"),
        (BATCH.view("a", "SELECT nothing FROM orders"), "nothing"),
        (BATCH.view("a", "DROP TABLE orders"), "not a plain SELECT"),
        (BATCH.view("a", "FROM read_csv('a.csv')"), "Add the file with source"),
        (BATCH.view("a", "FROM b").view("b", "FROM a"), "read each other"),
        (BATCH.view("Orders", "SELECT 1"), "2 sources or views are named orders"),
        (BATCH.flow("a", "FROM orders").flow("a", "SELECT amount, id FROM orders"), "in the same order"),
        (BATCH.view("a", "FROM orders").expect("a", "e", "price > 0"), "price"),
        (BATCH.sink("orders", "orders.avro"), "No format of that name"),
        (BATCH.sink("missing", []), "There is no view missing"),
        (EMPTY.source("a", "absent.csv"), "There is no file"),
        (CHANGING.mode("batch"), "Remove mode()"),
    ],
)
def test_validate_names_the_mistake_that_would_stop_a_run(builder, says):
    [error] = builder.build().validate()
    assert says in str(error)
    with pytest.raises(PipelineError) as raised:
        builder.build().run()
    assert says in str(raised.value)


def test_validate_lists_every_mistake_and_none_in_a_sound_pipeline():
    assert CHANGING.view("a", "SELECT id FROM orders").build().validate() == []
    with pytest.raises(InvalidPipeline) as raised:
        BATCH.view("a", "FROM x").view("b", "FROM y").build().run()
    assert [error.subject for error in raised.value.errors] == ["view a, line 1", "view b, line 1"]


def test_show_prints_the_last_view_and_feeds_no_sink(capsys):
    rows = []
    BATCH.view("a", "SELECT sum(amount) + 4000 AS total FROM orders").sink("a", rows).show()
    assert "4002" in capsys.readouterr().out
    assert rows == []
