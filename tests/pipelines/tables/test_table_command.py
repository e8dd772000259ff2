import json
import shutil

import pytest
from django.core.management import call_command

from console.audit.models import AuditRecord
from pipelines.tables.actions import reconcile
from tests.projects import asset


@pytest.fixture
def sales(shop):
    shop.table("gold.sales", n="integer", note="string")
    shop.pipeline("sales", asset("gold.sales", "SELECT 1 AS n", "append")).apply().run("sales")
    return shop


def table(*arguments):
    call_command("table", *arguments, "--project", "shop")


def listed(capsys):
    capsys.readouterr()
    table("list", "--json")
    return [
        (row["table"], row["status"], row["rows"], row["pipeline"])
        for row in json.loads(capsys.readouterr().out)
    ]


def test_a_reset_needs_confirming_and_is_audited(sales, capsys):
    with pytest.raises(SystemExit):
        table("reset", "gold.sales")
    assert "--yes" in capsys.readouterr().err
    assert listed(capsys) == [("gold.sales", "ready", 1, "sales")]
    table("reset", "gold.sales", "--yes")
    assert listed(capsys) == [("gold.sales", "ready", 0, "sales")]
    assert AuditRecord.objects.get(action="table.reset").target == "shop/dev/gold.sales"


def test_a_reset_lets_a_refused_change_through(sales):
    (finding,) = sales.table("gold.sales", n="string").sync().findings
    assert "headrace table reset gold.sales" in finding.remedy
    table("reset", "gold.sales", "--yes")
    sales.apply().run("sales")
    assert sales.rows("FROM gold.sales") == [("1",)]


def test_a_reset_unblocks_a_table_whose_folder_was_deleted(sales, home, capsys):
    sales.table("gold.sales", n="integer", note="string", more="date").sync()
    shutil.rmtree(home / "lake/shop/dev/tables/gold.sales")
    reconcile(sales.environment)
    assert sales.get("sales").readiness == "blocked"
    assert listed(capsys) == [("gold.sales", "unreadable", None, "sales")]
    table("reset", "gold.sales", "--yes")
    sales.run("sales")
    assert sales.rows("FROM gold.sales") == [(1, None, None)]


def test_after_a_reset_the_next_result_decides_a_quick_start_tables_columns(shop):
    shop.pipeline("sales", asset("gold.sales", "SELECT 1 AS n", "merge", uniqueKey=["n"])).apply().run(
        "sales"
    )
    shop.pipeline("sales", asset("gold.sales", "SELECT 'a' AS m", "merge", uniqueKey=["m"])).apply()
    assert shop.run("sales").status == "failed"
    table("reset", "gold.sales", "--yes")
    shop.run("sales")
    assert shop.rows("SELECT m FROM gold.sales") == [("a",)]
