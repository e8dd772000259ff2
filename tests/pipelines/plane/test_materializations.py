import random
from collections import Counter

import pytest

from pipelines.plane import lakehouse
from pipelines.plane.orders import Lease
from pipelines.spec.plans import PartitionField


def test_a_snapshot_replaces_the_rows_even_with_none(shop):
    shop.write("SELECT 1 AS n")
    assert shop.write("VALUES (2), (3)").receipt.rows == 2
    assert shop.rows() == [(2,), (3,)]
    assert shop.write("SELECT 1 AS n WHERE false").receipt.rows == 0
    assert shop.rows() == []


def test_an_append_may_read_its_own_table(shop):
    shop.declare({"n": "integer"})
    for _ in range(3):
        shop.write("SELECT count(*) AS n FROM gold.t", "append")
    assert shop.rows() == [(0,), (1,), (2,)]


def test_a_merge_matches_null_keys(shop):
    shop.declare({"a": "string", "b": "string", "n": "integer"})
    shop.write("SELECT 'x' AS a, NULL AS b, 1 AS n")
    for _ in range(2):
        shop.write("SELECT 'x' AS a, NULL AS b, 2 AS n", "merge", key=("a", "b"))
    assert shop.rows() == [("x", None, 2)]


@pytest.mark.parametrize("before", [[], [(1, "old")]])
def test_a_merge_refuses_duplicate_keys_and_leaves_the_table_alone(shop, before):
    shop.declare({"id": "integer", "v": "string"})
    shop.write(f"SELECT 1 AS id, 'old' AS v LIMIT {len(before)}")
    outcome = shop.attempt("FROM (VALUES (1, 'a'), (1, 'b')) AS t(id, v)", "merge", key=("id",))
    assert outcome.error_class == "duplicate_key"
    assert "(id), such as (1)" in outcome.message
    assert shop.rows() == before


def test_keys_are_compared_after_the_cast(shop):
    shop.declare({"id": "integer"})
    outcome = shop.attempt("FROM (VALUES ('1'), ('01')) AS t(id)", "merge", key=("id",))
    assert outcome.error_class == "duplicate_key"


def test_a_collation_in_the_sql_does_not_make_two_keys_one(shop):
    shop.write("SELECT 'a' AS id")
    shop.write("SELECT 'A' COLLATE NOCASE AS id", "merge", key=("id",))
    assert shop.rows() == [("A",), ("a",)]


def test_a_merge_needs_its_key_in_the_result(shop):
    shop.declare({"id": "integer", "v": "string"})
    assert shop.attempt("SELECT 'a' AS v", "merge", key=("id",)).error_class == "missing_column"


def test_quick_start_takes_its_columns_from_the_result(shop):
    shop.write(
        "SELECT sum(i) AS total, 1.50 AS price, [1] AS l, {a: 'x'} AS s, uuid() AS u FROM range(3) t(i)"
    )
    assert shop.columns() == {
        "total": "integer",
        "price": "decimal(3,2)",
        "l": "list<integer>",
        "s": "struct<a string>",
        "u": "string",
    }


def test_a_quick_start_snapshot_may_change_its_columns_and_an_append_may_not(shop):
    shop.write("SELECT 1 AS a, 2 AS b")
    shop.write("SELECT 'x' AS b, 3 AS c")
    assert shop.attempt("SELECT 'y' AS b, 4 AS d", "append").error_class == "unknown_column"
    assert shop.outside().scan().to_arrow().to_pylist() == [{"b": "x", "c": 3}]


def test_quick_start_never_rounds_to_a_scale_that_nobody_declared(shop):
    shop.write("SELECT 1.5 AS price", "append")
    assert shop.attempt("SELECT 1.25::DOUBLE AS price", "append").error_class == "bad_value"


@pytest.mark.parametrize("value", ["(1, 2)", "{'a b': 1}", "union_value(a := 1)"])
def test_quick_start_names_a_column_that_no_table_could_hold(shop, value):
    outcome = shop.attempt(f"SELECT {value} AS odd")
    assert outcome.error_class == "bad_value"
    assert "odd" in outcome.message


def test_a_failed_first_task_creates_no_table(shop):
    assert shop.attempt("SELECT error('no')::INT AS n", task="failed").status == "failed"
    assert lakehouse.settle(shop.lake, "gold.t", "failed") is None
    assert lakehouse.list_tables(shop.lake) == []
    assert lakehouse.describe(shop.lake, "gold.t") is None
    assert shop.data_files() == []


def test_a_run_never_creates_a_declared_table(shop):
    shop.declared["gold.t"] = shop.plan({"n": "integer"})
    assert shop.attempt("SELECT 1 AS n").error_class == "table_missing"
    assert lakehouse.list_tables(shop.lake) == []


def test_what_this_worker_cannot_run_is_refused(shop):
    assert "headrace[spark]" in shop.attempt("SELECT 1", engine_pin="spark").message
    assert shop.attempt("SELECT 1", format="hudi").error_class == "not_supported"
    assert shop.attempt("SELECT 1", format="hudi", engine_pin="duckdb").error_class == "no_route"


def test_random_writes_agree_with_a_plain_model_while_the_partitioning_changes(shop):
    chance = random.Random(1)
    model = []
    for step in range(25):
        if step % 8 == 0:
            partition_by = [PartitionField(column=name) for name in chance.sample("ab", chance.randrange(3))]
            shop.declare({"a": "integer", "b": "string", "n": "integer"}, partition_by=partition_by)
        how = chance.choice(["snapshot", "append", "append", "merge", "merge", "merge"])
        rows = [
            (chance.choice([1, 2, 3, None]), chance.choice(["x", "NULL", None]), step)
            for _ in range(chance.randrange(5))
        ]
        values = ", ".join(repr(row).replace("None", "NULL") for row in [*rows, (0, "", -1)])
        outcome = shop.attempt(
            f"FROM (VALUES {values}) AS t(a, b, n) WHERE n >= 0", how, key=("a", "b") * (how == "merge")
        )

        keys = {row[:2] for row in rows}
        if how == "merge" and len(keys) < len(rows):
            assert outcome.error_class == "duplicate_key"
        else:
            assert outcome.receipt.rows == len(rows)
            kept = {"snapshot": [], "append": model, "merge": [row for row in model if row[:2] not in keys]}
            model = kept[how] + rows
        assert Counter(shop.rows()) == Counter(model)
    assert Counter(tuple(row.values()) for row in shop.outside().scan().to_arrow().to_pylist()) == Counter(
        model
    )


def test_a_merge_that_loses_a_race_merges_again_without_running_its_sql_again(shop, second_runner):
    shop.write("SELECT 1 AS id, 0.0::DOUBLE AS v")
    rival = [shop.order("SELECT unnest([1, 2]) AS id, 5 AS v", "merge", key=("id",))]

    def confirm_lease(markers):
        if rival:
            shop.execute(rival.pop(), runner=second_runner)
        return Lease(held=True)

    shop.execute(shop.order("SELECT 2 AS id, 7 AS v", "merge", key=("id",)), confirm_lease=confirm_lease)
    assert shop.rows() == [(1, 5), (2, 7)]
    assert not any("runs again" in line for line in shop.logged)
    assert len(shop.data_files()) == 3


@pytest.mark.parametrize(
    ("sql", "how", "asset", "words"),
    [
        ("SELECT 1 AS id", "merge", {"order_by": "seen"}, "seen, which is its orderBy"),
        ("SELECT 1 AS id", "scd1", {"delete_column": "gone"}, "gone, which is its deleteColumn"),
        ("SELECT 1 AS id, 7 AS gone", "scd1", {"delete_column": "gone"}, "The column gone is boolean"),
        ("SELECT 1 AS id, now() AS valid_to", "scd2", {}, "an scd2 fills in itself"),
        ("SELECT 1 AS id, 1 AS seen", "scd2", {"order_by": "seen"}, "Cast it to a date"),
        ("SELECT 1 AS id, NULL::DATE AS seen", "scd2", {"order_by": "seen"}, "has a NULL in it"),
        ("SELECT 1 AS id, 1 AS seen, unnest([1, 2]) AS v", "merge", {"order_by": "seen"}, "cannot choose"),
    ],
)
def test_a_result_that_its_materialization_cannot_use_is_refused(shop, sql, how, asset, words):
    assert words in shop.attempt(sql, how, key=("id",), asset=asset).message
    assert lakehouse.list_tables(shop.lake) == []


def test_an_scd2_may_be_ordered_by_valid_from_itself(shop):
    for value, day in [(1, 1), (1, 2), (2, 3)]:
        sql = f"SELECT 1 AS id, {value} AS v, DATE '2026-03-0{day}' AS valid_from"
        shop.write(sql, "scd2", key=("id",), asset={"order_by": "valid_from"})
    assert [(v, since.day, until and until.day) for _, v, since, until in shop.rows()] == [
        (1, 1, 3),
        (2, 3, None),
    ]
