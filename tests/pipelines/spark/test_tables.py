"""Spark and DuckDB on the same Iceberg tables."""

import math
import time
from datetime import date

import pyarrow.parquet
import pytest
from pyiceberg.expressions import EqualTo

from pipelines.plane.formats import open_catalog
from pipelines.plane.storage import open_storage
from pipelines.spec.plans import CheckPlan, PartitionField
from tests.pipelines.plane.test_iceberg import delete_first_row_as_spark_would

pytestmark = [pytest.mark.slow, pytest.mark.spark]


def test_spark_merges_into_an_evolved_table_that_duckdb_wrote_and_reads_back(shop):
    shop.declare({"id": "integer!", "price": "decimal(5,2)", "_file": "struct<a list<integer>>"})
    for rows in ("(1, 1.5, {a: [1]}), (2, 2.5, {a: [2]})", "(3, 3.5, NULL)"):
        shop.write(f'FROM (VALUES {rows}) t(id, price, "_file")', "append", engine_pin="duckdb")
    evolved = {
        "note": "string",
        "_file": "struct<a list<integer>>",
        "price": "decimal(30,2)",
        "id": "integer!",
    }
    shop.declare(evolved)

    outcome = shop.write(
        "SELECT id, price * 100000 AS price, 'x' AS note FROM gold.t WHERE id = 1", "merge", key=("id",)
    )

    expected = [("x", None, 150000, 1), (None, {"a": [2]}, 2.5, 2), (None, None, 3.5, 3)]
    by_pyiceberg = shop.outside().scan().to_arrow().sort_by("id").to_pylist()
    assert shop.rows() == [tuple(row.values()) for row in by_pyiceberg] == expected
    assert (outcome.engine, outcome.cpu_core_seconds > 0.1) == ("spark", True)
    assert list((shop.folder / "tables").rglob(".*")) == []


def test_a_row_that_another_tool_deleted_stays_deleted(shop):
    shop.write("SELECT i AS n FROM range(2) t(i)", engine_pin="duckdb")
    delete_first_row_as_spark_would(shop.outside())
    shop.write("SELECT n + 1 AS n FROM gold.t", "append")
    assert shop.rows() == [(1,), (2,)]


def test_files_are_partitioned_and_sorted_as_duckdbs_are(shop):
    columns = {"n": "integer", "day": "date", "at": "timestamptz", "kind": "string", "x": "double"}
    by = [("day", "month"), ("at", "hour"), ("kind", "identity")]
    sql = """SELECT nullif(9 - i, 4) AS n, DATE '1969-12-31' + CAST(i % 2 AS INT) AS day,
        TIMESTAMPTZ '1969-12-31 23:30:00Z' AS "at", CASE WHEN i % 2 = 0 THEN repeat('a/b ', 99) END AS kind,
        CASE WHEN i = 0 THEN 'nan'::DOUBLE ELSE i END AS x FROM range(6) t(i)"""
    found = []
    for name, engine in (("gold.a", "duckdb"), ("gold.b", "spark")):
        fields = [PartitionField(column=column, transform=transform) for column, transform in by]
        shop.declare(columns, name, partition_by=fields, sort_by=["n"])
        shop.write(sql, name=name, engine_pin=engine)
        files = open_catalog(shop.lake, "iceberg").load(name).files()
        found.append(
            {file.partition: pyarrow.parquet.read_table(file.url[7:])["n"].to_pylist() for file in files}
        )

    assert found[1] == found[0] == {(-1, -1, "a/b " * 99): [5, 7, 9], (0, -1, None): [6, 8, None]}
    assert [row[1] for row in shop.rows("gold.b") if math.isnan(row[4])] == [date(1969, 12, 31)]
    assert shop.outside("gold.b").scan(EqualTo("x", 4.0)).to_arrow()["n"].to_pylist() == [5]


def test_the_rows_that_were_checked_are_those_that_are_published(shop):
    check = CheckPlan(name="low", type="expression", sql="x < 0.5")
    outcome = shop.write(
        "SELECT id, rand() + unix_micros(now()) % 1000 / 1e4 AS x FROM range(300)",
        asset={"checks": [check], "dialect": "spark"},
        on_quality_failure="publish_passing_quarantine_failing",
    )
    passed, failed = shop.rows(), [row[3:] for row in shop.rows("gold._quarantine_t")]
    assert sorted(number for number, _ in passed + failed) == list(range(300))
    assert max(x for _, x in passed) < 0.5 <= min(x for _, x in failed)
    assert outcome.checks[0].figure == len(failed)


def test_only_a_temporary_folder_that_was_abandoned_long_ago_is_removed(shop):
    from pipelines.plane.engines.spark import scratch

    storage = open_storage(shop.lake)
    shop.write("SELECT 1 AS n", engine_pin="duckdb")
    storage.write(f"{scratch.Scratch(storage).new_folder()}/left.parquet", b"")
    for age, files in ((0, 2), (scratch.ABANDONED_AFTER_SECONDS + 9, 1)):
        scratch.remove_abandoned(storage, now=time.time() + age)
        assert len(shop.data_files()) == files
