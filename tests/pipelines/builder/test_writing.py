"""A written folder is a normal project, and runs to the rows that the builder has."""

import subprocess
import sys
from collections import Counter
from datetime import date

import pytest

from pipelines.builder import CdcChange, LakeTable, PipelineBuilder, PipelineError
from pipelines.folders import read_folder
from pipelines.lakes import lake_of
from pipelines.plane.formats import format_of
from pipelines.validation import compile_tree
from tests.projects import asset

ORDERS = [{"id": n, "customer": n % 3, "amount": n * 10 - 25, "day": date(2026, 1, n)} for n in range(1, 8)]
SMALL = PipelineBuilder("sales").source_memory("orders", ORDERS).view("big", "FROM orders WHERE amount > 0")

SCRIPT = """
import sys
from pipelines.builder import LakeTable, PipelineBuilder

builder = PipelineBuilder("plain").source("a", [{"n": 41}]).view("b", "SELECT n + 1 AS n FROM a")
builder.sink("b", LakeTable("gold.b", "lake")).build().run()
PipelineBuilder("reader").source("b", LakeTable("gold.b", "lake")).show()
builder.write("project")
assert not {"django", "celery"} & set(sys.modules)
"""


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_plain_script_runs_and_writes_a_pipeline_without_django(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env={}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "42" in result.stdout
    assert compile_tree(read_folder(tmp_path / "project")).findings == ()


@pytest.mark.parametrize("has_layers", [False, True], ids=["quick start", "declared tables"])
def test_a_written_pipeline_runs_to_the_same_rows(shop, tmp_path, has_layers):
    if has_layers:
        shop.table("silver.bonus", bonus="integer")
    shop.pipeline("bonus", asset("silver.bonus", "SELECT 7 AS bonus")).apply().run("bonus")
    (tmp_path / "customers.csv").write_text("id,code\n0,007\n1,010\n")
    changes = [CdcChange.delete(ORDERS[6]), CdcChange.update(ORDERS[3], ORDERS[3] | {"amount": 1})]
    lake = lake_of(shop.environment)
    builder = (
        PipelineBuilder("sales")
        .source_cdc("orders", changes, initial=ORDERS)
        .source("customers", tmp_path / "customers.csv")
        .source("bonus", LakeTable("silver.bonus", lake))
        .source("waits", "SELECT 2 AS days;")
        .temp_view("order", "SELECT o.*, code FROM orders o LEFT JOIN customers c ON customer = c.id; -- all")
        .expect("order", "in_credit", "amount > 0 -- not refunds", "drop")
        .view("enriched", "SELECT *, to_days(days) AS wait, 'a\n\tb: ' AS note FROM \"order\", waits")
        .view("totals", "SELECT code, sum(amount) AS total, max(day + wait) AS due FROM enriched GROUP BY 1")
        .expect("totals", "positive", "total > 0")
        .flow("mixed", "SELECT total AS n FROM totals ORDER BY 1 DESC LIMIT 2")
        .flow("mixed", "SELECT bonus FROM bonus")
        .expect("mixed", "not_the_top", "n < max(n) OVER ()", "drop")
    )
    builder.sink("mixed", LakeTable("gold.one", lake)).sink("mixed", LakeTable("gold.two", lake)).write(
        shop.path
    )

    assert shop.apply().run("sales").status == "succeeded"
    pipeline = builder.build()
    for view, table, columns in [
        ("enriched", "enriched", ["id", "amount", "day", "code", "note"]),
        ("totals", "totals", ["code", "total", "due"]),
        ("mixed", "one", ["n"]),
        ("mixed", "two", ["n"]),
    ]:
        expected = Counter(tuple(row[column] for column in columns) for row in pipeline.rows(view))
        assert len(expected) > 1
        assert Counter(shop.rows(f"SELECT {', '.join(columns)} FROM gold.{table}")) == expected


def test_an_expectation_that_fails_is_a_check_that_blocks_its_table(shop):
    SMALL.expect("big", "modest", "amount < 30").write(shop.path)
    assert shop.apply().run("sales").status == "failed"
    SMALL.expect("big", "modest", "amount < 300").write(shop.path, replace=True)
    assert shop.apply().run("sales").status == "succeeded"


def test_a_table_that_is_declared_already_is_kept_as_it_is(folder):
    before = files_in(folder.table("gold.big", id="integer", note="string").path)
    SMALL.write(folder.path, replace=True)
    assert before.items() < files_in(folder.path).items()


def test_a_sink_that_a_project_cannot_hold_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="is not written. Its rows go to the table gold.big"):
        SMALL.sink("big", tmp_path / "big.csv").write(tmp_path)


@pytest.mark.parametrize(
    ("builder", "options", "says"),
    [
        (SMALL, {"replace": False}, "Pass replace=True"),
        (SMALL, {"layer": "../Gold"}, "not a table's name"),
        (SMALL, {"layer": "main"}, "name-reserved"),
        (SMALL.view("taken", "SELECT 1 AS n"), {}, "table-two-writers"),
        (SMALL.view("a", "SELECT nothing FROM big"), {}, "nothing"),
        (SMALL.view("a", "SELECT '1'::BIT AS flag"), {}, "No table can hold its column flag"),
        (SMALL.source("live", iter([ORDERS])), {}, "An iterator cannot be written"),
        (PipelineBuilder("../up").view("a", "SELECT 1 AS n"), {}, "not a valid name"),
        (PipelineBuilder("bare").source("orders", ORDERS), {}, "Add a materialized view"),
    ],
)
def test_what_cannot_be_written_says_why_and_leaves_the_project_as_it_was(folder, builder, options, says):
    SMALL.write(folder.pipeline("other", asset("gold.taken")).path)
    before = files_in(folder.path)
    with pytest.raises(PipelineError, match=says):
        builder.write(folder.path, **{"replace": True, **options})
    assert files_in(folder.path) == before


def test_a_ducklake_sink_declares_ducklake_tables_in_a_project_with_layers(shop, tmp_path):
    shop.table("silver.bonus", bonus="integer").apply()
    SMALL.sink("big", LakeTable("gold.big", tmp_path / "elsewhere", format="ducklake")).write(shop.path)

    assert shop.apply().run("sales").status == "succeeded"
    assert format_of(lake_of(shop.environment), "gold.big") == "ducklake"
    assert shop.rows("SELECT count(*) FROM gold.big") == [(5,)]
