"""An export is a task of its own, which nothing takes for a write to its table."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from pipelines.plane import lakehouse
from runs import repairs, rescue
from runs.history.charts import pipeline_charts, task_charts
from runs.history.grids import grid_of
from runs.models import Attempt, Materialization
from runs.overview.failures import standing_failures
from runs.supervision import order_for
from tests.api.callers import Caller
from tests.pipelines.databases import Source
from tests.projects import asset
from tests.runs.triggers.watchers import look

EXPORT = "gold.report~export"


@pytest.fixture
def outbox(shop, tmp_path):
    """Until the folder is made, the export fails."""
    shop.declare("volumes/gold/out/box.yaml", "Volume", "box", {"path": str(tmp_path / "outbox")})
    report = asset("gold.report", "SELECT getvariable('n') AS n", export={"volume": "gold.out.box"})
    parameters = [{"name": "n", "type": "integer", "default": 1}]
    shop.pipeline("reports", report, asset("gold.summary", "FROM gold.report"), parameters=parameters).apply()
    return tmp_path / "outbox"


def statuses(run):
    return dict(run.tasks.values_list("name", "status"))


def repair(shop, run, **options):
    repaired, _ = repairs.repair_run(run, actor=CLI, now=timezone.now(), **options)
    shop.work(repaired)
    return repaired


def test_its_failure_fails_only_the_run_and_a_repair_redoes_only_it(shop, outbox):
    failed = shop.run("reports")
    shop.run("reports", parameters={"n": "2"})
    outbox.mkdir()
    warnings = repairs.preview_repair(failed, actor=CLI).warnings
    repaired = repair(shop, failed)

    assert (failed.status, failed.error_class, repaired.status) == ("failed", "bad_volume", "succeeded")
    assert statuses(failed) == {"gold.report": "succeeded", EXPORT: "failed", "gold.summary": "succeeded"}
    assert statuses(repaired) == {"gold.report": "skipped", EXPORT: "succeeded", "gold.summary": "skipped"}
    assert warnings == ("gold.report is exported as it is now, and run #2 has written it since.",)
    assert (outbox / "gold.report.csv").read_text() == "n\n2\n"
    assert dict(Materialization.objects.values_list("asset", "writes")) == {
        "gold.report": 2,
        "gold.summary": 2,
    }


def test_a_run_of_one_asset_has_its_export_and_a_repair_of_another_task_does_not(shop, outbox):
    whole, one = shop.run("reports"), shop.run("reports", assets=["gold.report"])
    repaired = repair(shop, shop.run("reports"), tasks=["gold.summary"])

    assert set(statuses(one)) == {"gold.report", EXPORT}
    assert statuses(repaired) == {"gold.report": "skipped", "gold.summary": "succeeded"}
    assert (whole.is_whole, one.is_whole, repaired.is_whole) == (True, False, False)


def test_a_lost_export_is_tried_again_without_a_fence(shop, outbox, monkeypatch):
    outbox.mkdir()
    run = shop.start("reports", assets=["gold.report"])
    shop.execute(shop.claim())
    lost = shop.claim()
    monkeypatch.delattr(lakehouse, "settle")

    Attempt.objects.filter(pk=lost.pk).update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    rescue.rescue_lost_attempts(timezone.now())
    shop.work(run)

    lost.refresh_from_db()
    assert (lost.task.name, lost.error_class, run.status) == (EXPORT, "worker_lost", "succeeded")
    assert "Nothing was written" not in lost.message


def test_the_pages_and_the_api_show_it_as_a_task_of_its_table(shop, outbox, engineer, client):
    run = shop.run("reports")
    client.force_login(engineer.user)
    caller, here = Caller.with_token(engineer), "/projects/shop/dev"

    page = client.get(run.get_absolute_url(), {"task": EXPORT}).text
    [listed] = caller.call("ListRuns", view="RUN_VIEW_WITH_TASK_STATES")["runs"]

    assert f'href="{here}/tables/gold.report/"' in page
    assert f"tables/{EXPORT}" not in page
    assert "Nothing was written" not in page
    assert (listed["tasks"][1]["key"], listed["tasks"][1]["dependsOn"]) == (EXPORT, ["gold.report"])
    for path in (f"{here}/overview/", f"{here}/pipelines/reports/", f"{run.get_absolute_url()}repair/"):
        assert client.get(path).status_code == 200


def test_only_the_export_is_given_its_connections_secret(shop, monkeypatch):
    monkeypatch.setenv("HEADRACE_SECRET_PW", "hidden")
    connection = {"type": "postgres", "url": "postgresql://db/shop", "secretRef": "pw"}
    shop.declare("connections/db.yaml", "Connection", "db", connection)
    shop.pipeline("reports", asset("gold.report", export={"connection": "db", "table": "t"})).apply().start(
        "reports"
    )
    writing = shop.claim()
    shop.execute(writing)

    assert (order_for(writing).secrets, order_for(shop.claim()).secrets) == ({}, {"pw": "hidden"})


def test_an_extract_that_finds_nothing_new_is_no_write_and_starts_nothing(shop, request, tmp_path):
    db = Source("sqlite", request, tmp_path)
    db.run("CREATE TABLE t AS SELECT 1 AS id")
    shop.declare("connections/db.yaml", "Connection", "db", {"type": "sqlite", "url": db.url})
    extract = {"connection": "db", "table": "t", "cursor": "id"}
    shop.pipeline("orders", {"name": "bronze.orders", "materialization": "append", "extract": extract})
    shop.pipeline(
        "report", asset("gold.report", "FROM bronze.orders"), automation={"condition": "eager"}
    ).apply()

    first = shop.run("orders")
    [started] = look(hours=1)
    shop.work(started)
    empty = shop.run("orders")

    assert (empty.status, look(hours=1)) == ("succeeded", [])
    assert Materialization.objects.get(asset="bronze.orders").run == first


def test_its_failure_stands_on_the_overview_until_it_is_delivered(shop, outbox):
    failed = shop.run("reports")
    repair(shop, failed, tasks=["gold.summary"])
    assert [failure.run_id for failure in standing_failures(failed.environment)] == [failed.pk]

    outbox.mkdir()
    shop.run("reports", assets=["gold.report"])
    assert standing_failures(failed.environment) == []


def test_the_charts_do_not_count_its_rows_as_written(shop, outbox):
    outbox.mkdir()
    run = shop.run("reports")
    grid = grid_of(run.pipeline, [run], task_page=None)

    rows = [charts[1] for charts in (pipeline_charts(grid), task_charts(grid, EXPORT))]

    assert [(each.title, each.typical) for each in rows] == [
        ("Rows written", "2 rows"),
        ("Rows delivered", "1 row"),
    ]
