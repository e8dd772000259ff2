import json

import pytest
from django.core.management import call_command
from django.template.loader import render_to_string
from django.utils import timezone
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import FloatType, StringType

from console.audit.models import AuditRecord
from pipelines.lakes import lake_of
from pipelines.plane import lakehouse
from pipelines.tables import drift
from pipelines.tables.models import Table
from runs.models import Task
from tests.api.callers import Caller
from tests.pages import SHOP, read
from tests.projects import asset


def sales(shop, policy):
    shop.table("gold.sales", n="integer", note="string")
    writer = asset("gold.sales", "SELECT 1 AS n, 'kept' AS note", "append")
    shop.pipeline("sales", writer, driftPolicy=policy).apply().run("sales")
    lake = lake_of(shop.environment)
    return SqlCatalog(lake.catalog_name, uri=lake.catalog_url)


def schema(outside, name="gold.sales"):
    return outside.load_table(name).update_schema()


def swept(name="gold.sales"):
    for _ in range(2):
        drift.sweep_drift(timezone.now())
    return Table.objects.get(name=name)


def audited(action):
    return list(AuditRecord.objects.filter(action=action).order_by("pk").values_list("detail", flat=True))


def test_report_shows_drift_everywhere_audits_each_incident_once_and_changes_nothing(shop, viewer, capsys):
    outside = sales(shop, "report")
    assert swept().drift == []
    schema(outside).delete_column("note").commit()
    version = outside.load_table("gold.sales").metadata_location
    assert swept().drift == ["Removed the column note."]
    assert outside.load_table("gold.sales").metadata_location == version
    assert audited("table.drift") == [{"differences": ["Removed the column note."]}]

    assert "gold.sales Drifted" in read(viewer, f"{SHOP}/tables/")
    assert "gold.sales Removed the column note." in read(viewer, f"{SHOP}/pipelines/sales/")
    assert "Removed the column note." in render_to_string("tables/_drift.html", {"table": swept()})
    (shown,) = Caller.with_token(viewer).call("GetPipeline", name="sales")["drift"]
    assert "sales has driftPolicy: report" in shown["reason"]
    call_command("table", "list", "--json", "--project", "shop")
    assert json.loads(capsys.readouterr().out)[0]["status"] == "drifted"
    with pytest.raises(SystemExit):
        call_command("table", "check", "--project", "shop")
    assert "gold.sales has drifted. Removed the column note." in capsys.readouterr().out

    schema(outside).add_column("note", StringType()).commit()
    call_command("table", "check", "gold.sales", "--project", "shop")
    assert "none drifted" in capsys.readouterr().out
    schema(outside).add_column("extra", StringType()).commit()
    assert (swept().drift, len(audited("table.drift"))) == (["Added the column extra (string)."], 2)
    shop.table("gold.sales", n="integer", note="string", extra="string").apply()
    assert Table.objects.get().drift == swept().drift == []


def test_correct_undoes_what_loses_nothing_and_reports_the_rest(shop):
    outside = sales(shop, "correct")
    schema(outside).delete_column("note").commit()
    assert (swept().drift, shop.rows("FROM gold.sales")) == ([], [(1, None)])
    assert audited("table.correct") == [{"changes": ["gold.sales: added the column note (string)."]}]

    schema(outside).add_column("extra", StringType()).commit()
    outside.load_table("gold.sales").update_spec().add_identity("n").commit()
    table = swept()
    assert table.drift == ["Added the column extra (string)."]
    assert "extra from gold.sales would lose its values" in table.drift_reason
    assert outside.load_table("gold.sales").spec().is_unpartitioned()
    assert shop.rows("FROM gold.sales") == [(1, None, None)]
    assert (len(audited("table.drift")), len(audited("table.correct"))) == (2, 2)


def test_correct_leaves_a_column_that_was_renamed_retyped_or_made_unreadable(shop, capsys):
    outside = sales(shop, "correct")
    schema(outside).rename_column("note", "memo").commit()
    assert "note may have been renamed" in swept().drift_reason
    assert shop.rows("FROM gold.sales") == [(1, "kept")]

    schema(outside).rename_column("memo", "note").delete_column("n").commit()
    schema(outside).add_column("n", StringType()).move_first("n").commit()
    assert swept().drift == ["Changed n from integer to string."]
    assert "cannot be read as integer" in swept().drift_reason

    schema(outside).add_column("ratio", FloatType()).commit()
    assert "not supported" in swept().drift[0]
    assert audited("table.correct") == []
    call_command("table", "list", "--project", "shop")
    assert "not supported" in capsys.readouterr().err
    (finding,) = shop.table("gold.sales", n="string").sync().findings
    assert (finding.rule, finding.file) == ("table-change", "tables/gold/sales.yaml")


def test_correct_keeps_the_rows_when_a_partition_column_was_dropped(shop):
    columns = [{"name": "n", "type": "integer"}, {"name": "note", "type": "string"}]
    outside = sales(shop, "correct")
    shop.declare("tables/gold/sales.yaml", "Table", "sales", {"columns": columns, "partitionBy": ["note"]})
    shop.apply()
    outside.load_table("gold.sales").update_spec().remove_field("note").commit()
    schema(outside).delete_column("note").commit()
    assert "would lose its rows" in swept().drift_reason
    assert shop.rows("SELECT n FROM gold.sales") == [(1,)]


def test_a_dropped_table_is_created_again_only_once_its_files_are_gone(shop, home):
    sales(shop, "correct").drop_table("gold.sales")
    table = swept()
    assert (table.drift, "files are still in the lake" in table.drift_reason) == (
        ["Dropped the table."],
        True,
    )
    for file in (home / "lake").rglob("*.parquet"):
        file.unlink()
    assert (swept().drift, shop.rows("FROM gold.sales"), Task.objects.get().was_reset) == ([], [], True)
    assert shop.run("sales").status == "succeeded"


def test_a_table_with_no_writer_is_only_reported_and_a_lake_that_is_down_is_not_drift(shop, monkeypatch):
    outside = sales(shop.table("gold.costs", n="integer"), "correct")
    schema(outside, "gold.costs").add_column("extra", StringType()).commit()
    assert "no pipeline writes it" in swept("gold.costs").drift_reason

    def unavailable(*arguments):
        raise lakehouse.LakeUnavailable("The catalog is locked.")

    monkeypatch.setattr(lakehouse, "format_of", unavailable)
    assert (swept("gold.costs").drift, swept().drift) == (["Added the column extra (string)."], [])
