import pytest

from console.audit.models import AuditRecord
from console.errors import FailedPrecondition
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
