from decimal import Decimal

import pytest

from pipelines.plane import lakehouse
from pipelines.spec.plans import PartitionField
from tests.pipelines.ducklakes import format_of, in_both_formats, rows_outside, shop_format  # noqa: F401

COLUMNS = {"id": "integer!", "price": "decimal(5,2)", "note": "string", "tags": "list<struct<a integer>>"}
ROW = "SELECT 1 AS id, 1.5 AS price, [{a: 1}] AS tags"


def test_reconciling_twice_commits_once(shop):
    settings = {"description": "Sales.", "partition_by": [PartitionField(column="id")], "sort_by": ["note"]}
    assert shop.declare(COLUMNS, **settings) == ("Created gold.t.",)
    location = shop.outside().metadata_location
    assert shop.declare(COLUMNS, **settings) == ()
    assert shop.outside().metadata_location == location


@in_both_formats
def test_added_columns_and_widened_types_keep_the_rows_for_every_reader(shop):
    shop.declare(COLUMNS)
    shop.write(ROW)
    changes = shop.declare(
        {
            "new": "date",
            "price": "decimal(30,2)!",
            "id": "integer",
            "note": "string",
            "tags": "list<struct<b string,a integer>>",
        }
    )
    assert changes == (
        "gold.t: added the column new (date).",
        "gold.t: changed price from decimal(5,2) to decimal(30,2).",
        "gold.t: made price required.",
        "gold.t: made id optional.",
        "gold.t: changed tags from list<struct<a integer>> to list<struct<b string,a integer>>.",
        "gold.t: reordered the columns.",
    )
    shop.write("SELECT 2 AS id, 12345678.5 AS price, [{a: 2, b: 'x'}] AS tags", "append")
    expected = [
        (None, Decimal("1.50"), 1, None, [{"b": None, "a": 1}]),
        (None, Decimal("12345678.50"), 2, None, [{"b": "x", "a": 2}]),
    ]
    assert shop.rows() == expected
    assert rows_outside(shop, "new, price, id, note, tags") == expected
    assert lakehouse.differences(shop.lake, shop.declared["gold.t"]) == ()


@pytest.mark.parametrize(
    "change",
    [
        {"note": None},
        {"note": "string!"},
        {"new": "date!"},
        {"id": "double!"},
        {"price": "decimal(4,2)"},
        {"price": "decimal(9,3)"},
        {"tags": "list<struct<b integer>>"},
    ],
)
def test_a_change_that_would_lose_data_is_refused_until_the_table_is_empty(shop, change):
    shop.declare(COLUMNS)
    shop.write(ROW)
    before = lakehouse.describe(shop.lake, "gold.t")
    plan = shop.plan({name: kind for name, kind in (COLUMNS | change).items() if kind})

    for refusing in (lakehouse.check_change, lakehouse.reconcile):
        with pytest.raises(lakehouse.ChangeRefused) as refusal:
            refusing(shop.lake, plan)
        assert f"column {next(iter(change))}" in refusal.value.message
        assert refusal.value.remedy
    assert lakehouse.describe(shop.lake, "gold.t") == before

    shop.write(f"{ROW} WHERE false")
    lakehouse.reconcile(shop.lake, plan)
    assert lakehouse.describe(shop.lake, "gold.t").columns == plan.columns


@in_both_formats
def test_an_emptied_table_may_lose_its_partition_column_and_keeps_its_markers(shop):
    shop.declare({"a": "integer"}, partition_by=[PartitionField(column="a")], sort_by=["a"])
    shop.write("SELECT 1 AS a")
    receipt = shop.write("SELECT 1 AS a WHERE false", task="emptying").receipt
    shop.declare({"a": "string"}, partition_by=[PartitionField(column="a")])
    shop.write("SELECT 'x' AS a", "append")
    assert rows_outside(shop, where="a = 'x'") == [("x",)]
    assert lakehouse.settle(shop.lake, "gold.t", "emptying", format_of(shop)) == receipt


def test_checking_a_change_changes_nothing(shop):
    lakehouse.check_change(shop.lake, shop.plan(COLUMNS))
    assert lakehouse.list_tables(shop.lake) == []


def test_a_run_pinned_to_an_older_revision_writes_null_to_added_columns(shop):
    shop.declare({"id": "integer"})
    pinned = shop.order("SELECT 1 AS id", "append")
    pinned_and_wrong = shop.order("SELECT 1 AS id, 'x' AS added", "append")
    shop.declare({"added": "string", "id": "integer"})
    assert shop.execute(pinned).status == "succeeded"
    assert shop.execute(pinned_and_wrong).error_class == "unknown_column"
    assert shop.rows() == [(None, 1)]


def test_a_column_that_the_table_does_not_have_yet_is_not_silently_dropped(shop):
    shop.declare({"id": "integer"})
    shop.declared["gold.t"] = shop.plan({"id": "integer", "added": "string"})
    assert shop.attempt("SELECT 1 AS id, 'x' AS added").error_class == "unknown_column"


@in_both_formats
def test_a_quick_start_table_can_be_declared_later(shop):
    shop.write("SELECT 1 AS ID")
    assert shop.declare({"id": "integer!"}) == ("gold.t: renamed ID to id.", "gold.t: made id required.")
    assert shop.rows() == [(1,)]


@in_both_formats
@pytest.mark.parametrize(
    ("columns", "first_row"),
    [
        ({"n": "integer", "price": "decimal(5,2)"}, (0, Decimal("1.50"))),
        ({"price": "decimal(5,2)", "n": "integer"}, (Decimal("1.50"), 0)),
        ({"n": "integer", "price": "decimal(30,2)"}, (0, Decimal("1.50"))),
        ({"n": "integer", "new": "date", "price": "decimal(5,2)"}, (0, None, Decimal("1.50"))),
    ],
)
def test_a_large_table_of_one_file_reads_in_its_present_shape(shop, columns, first_row):
    shop.declare({"n": "integer", "price": "decimal(5,2)"})
    shop.write("SELECT i AS n, 1.5 AS price FROM range(130000) t(i)")
    shop.declare(columns)
    shop.write("FROM gold.t WHERE n = 0", name="gold.copy")
    assert list(shop.columns("gold.copy").items()) == list(columns.items())
    assert shop.rows("gold.copy") == [first_row]
