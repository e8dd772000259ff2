import shutil

import pytest

from console.audit.models import AuditRecord
from console.errors import FailedPrecondition
from pipelines.plane import lakehouse
from pipelines.tables.actions import reconcile
from tests.projects import asset


@pytest.fixture
def shop(shop):
    shop.table("gold.sales", n="integer", note="string")
    return shop.pipeline("sales", asset("gold.sales", "SELECT 1 AS n", "append")).apply()


def test_the_reconciler_creates_a_declared_table_before_any_run(shop):
    assert shop.rows("SELECT n, note FROM gold.sales") == []
    assert shop.get("sales").readiness == "ready"
    assert AuditRecord.objects.get(action="table.change").target == "shop/dev/gold.sales"


def test_an_added_column_keeps_the_rows_and_an_older_run_writes_null_to_it(shop):
    shop.run("sales")
    pinned = shop.start("sales")
    shop.table("gold.sales", n="integer", note="string", region="string")
    shop.pipeline("sales", asset("gold.sales", "SELECT 2 AS n, 'EU' AS region", "append")).apply()
    shop.work(pinned)
    shop.run("sales")
    assert shop.rows("SELECT n, region FROM gold.sales ORDER BY n") == [(1, None), (1, None), (2, "EU")]


def test_a_change_that_would_lose_data_refuses_the_commit_at_the_tables_file(shop):
    shop.run("sales")
    revision = shop.table("gold.sales", n="integer").sync()
    (finding,) = revision.findings
    assert (revision.applied, finding.file, finding.rule) == (False, "tables/gold/sales.yaml", "table-change")
    assert "note" in finding.message
    assert shop.run("sales").status == "succeeded"


def test_a_change_that_becomes_lossy_before_it_is_made_blocks_the_pipeline_until_it_is_undone(shop):
    in_flight = shop.start("sales")
    assert shop.table("gold.sales", n="integer").sync().applied
    shop.work(in_flight)
    reconcile(shop.environment)
    with pytest.raises(FailedPrecondition, match=r"gold\.sales.*note"):
        shop.start("sales")
    shop.table("gold.sales", n="integer", note="string").apply()
    assert shop.run("sales").status == "succeeded"


def test_a_removed_declaration_keeps_its_data_and_cannot_return_in_a_shape_that_loses_it(shop):
    shop.run("sales")
    (shop.path / "tables/gold/sales.yaml").unlink()
    shop.table("gold.other", n="integer").pipeline("sales", asset("gold.other")).apply()
    assert shop.rows("SELECT n FROM gold.sales") == [(1,)]
    assert not shop.table("gold.sales", n="date").sync().applied


def test_a_table_whose_folder_is_deleted_fails_its_run_and_refuses_a_change_with_the_remedy(shop, home):
    shop.run("sales")
    shutil.rmtree(home / "lake/shop/dev/tables/gold.sales")
    run = shop.run("sales")
    assert (run.status, run.error_class) == ("failed", "table_damaged")
    (finding,) = shop.table("gold.sales", n="integer", note="string", more="date").sync().findings
    assert finding.file == "tables/gold/sales.yaml"
    assert "headrace table reset gold.sales" in finding.remedy


def test_only_a_table_that_is_not_declared_takes_its_columns_from_a_run(shop):
    for folder in ("layers", "tables"):
        shutil.rmtree(shop.path / folder)
    shop.pipeline("sales", asset("gold.sales", "SELECT 1 AS m")).apply()
    assert shop.run("sales").status == "succeeded"

    pinned = shop.start("sales")
    shop.table("gold.sales", m="integer", note="string").apply()
    shop.work(pinned)
    assert pinned.status == "succeeded"
    assert shop.rows("SELECT m, note FROM gold.sales") == [(1, None)]


def test_a_table_changed_for_a_declaration_that_was_overtaken_is_pending_again(shop, monkeypatch):
    change = lakehouse.reconcile

    def change_after_another_machine_has_gone_back(lake, plan):
        monkeypatch.setattr(lakehouse, "reconcile", change)
        shop.table("gold.sales", n="integer", note="string").sync()
        shop.environment.tables.update(readiness="ready")
        return change(lake, plan)

    monkeypatch.setattr(lakehouse, "reconcile", change_after_another_machine_has_gone_back)
    shop.table("gold.sales", n="date").apply()
    assert shop.get("sales").readiness == "pending"
    reconcile(shop.environment)
    assert shop.run("sales").status == "succeeded"
