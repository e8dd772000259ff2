from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from console.audit.models import AuditRecord
from console.errors import AlreadyExists, InvalidArgument, NotFound, PermissionDenied
from pipelines.tables.actions import reconcile
from runs import actions
from runs.models import LogLine, Run
from tests.projects import asset

REGION = {"name": "region", "type": "string", "default": "EU", "maxLength": 20}


@pytest.fixture
def regions(shop):
    sql = "SELECT getvariable('region') AS region"
    return shop.pipeline("regions", asset("gold.regions", sql), parameters=[REGION]).apply()


def test_an_engineer_starts_a_run_and_a_viewer_and_an_outsider_cannot(regions, engineer, viewer, outsider):
    with pytest.raises(PermissionDenied, match=r"pipeline\.run"):
        regions.start("regions", actor=viewer)
    with pytest.raises(NotFound):
        regions.start("regions", actor=outsider)
    run = regions.run("regions", actor=engineer)
    assert (run.status, run.number, run.principal) == ("succeeded", 1, engineer.principal)
    assert AuditRecord.objects.get(action="run.start").actor_name == "an-engineer"


def test_two_concurrent_starts_with_one_key_make_one_run_and_another_value_is_refused(regions, engineer):
    pipeline = regions.get("regions")
    together = Barrier(2)

    def start(region, wait=together.wait):
        wait()
        try:
            return actions.start_run(
                pipeline,
                parameters={"region": region},
                idempotency_key="k",
                actor=engineer,
                now=timezone.now(),
            )
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        (first, first_replayed), (second, second_replayed) = pool.map(start, ["NO", "NO"])
    assert first == second
    assert sorted([first_replayed, second_replayed]) == [False, True]
    with pytest.raises(AlreadyExists):
        start("US", wait=lambda: None)
    assert Run.objects.count() == 1


def test_a_key_belongs_to_its_caller_and_a_refused_start_does_not_spend_it(regions, engineer, admin):
    with pytest.raises(InvalidArgument):
        regions.start("regions", parameters={"nope": "1"}, idempotency_key="k", actor=engineer)
    mine = regions.start("regions", idempotency_key="k", actor=engineer)
    assert regions.start("regions", idempotency_key="k", actor=admin) != mine


def test_a_bad_parameter_is_named_without_its_value_and_nothing_is_recorded(regions):
    with pytest.raises(InvalidArgument) as refusal:
        regions.start("regions", parameters={"region": "confidential" * 3})
    assert list(refusal.value.fields) == ["parameters.region"]
    assert "region" in refusal.value.message
    assert "confidential" not in refusal.value.message
    assert not Run.objects.exists()


def test_all_seven_parameter_types_reach_the_sql_as_typed_values(shop):
    given = {
        "string": "'); DROP TABLE x; --",
        "integer": "-7",
        "decimal": "0.10",
        "boolean": "false",
        "date": "2026-07-01",
        "timestamp": "2026-07-01T09:00:00-04:00",
        "enum": "NO",
    }
    declared = [{"name": f"a_{kind}", "type": kind} for kind in given]
    declared[-1]["values"] = ["NO", "SE"]
    sql = "SELECT " + ", ".join(f"getvariable('a_{kind}') AS a_{kind}" for kind in given)
    shop.pipeline("types", asset("gold.types", sql), parameters=declared).apply()
    shop.run("types", parameters={f"a_{kind}": value for kind, value in given.items()})
    at = datetime(2026, 7, 1, 13, tzinfo=UTC)
    expected = (given["string"], -7, Decimal("0.1"), False, date(2026, 7, 1), at, "NO")
    assert shop.rows("FROM gold.types") == [expected]


def test_a_value_reaches_no_error_no_log_and_no_audit_record(shop):
    sql = "SELECT getvariable('region')::INTEGER AS n"
    shop.pipeline("leaky", asset("gold.leaky", sql), parameters=[REGION]).apply()
    run = shop.run("leaky", parameters={"region": "confidential"})
    assert run.status == "failed"
    kept = [*LogLine.objects.values(), *AuditRecord.objects.values(), *run.tasks.get().attempts.values()]
    assert "confidential" not in str(kept)


def test_a_run_executes_the_sql_files_and_values_that_it_was_planned_with(shop):
    def declare(label, default):
        sql = f"SELECT '{label}' AS label, getvariable('region') AS region, n FROM read_csv('files/n.csv')"
        shop.write("pipelines/pinned/files/n.csv", f"n\n{len(label)}\n")
        shop.pipeline(
            "pinned", asset("gold.pinned", sql), parameters=[{**REGION, "default": default}]
        ).apply()

    declare("old", "EU")
    run = shop.start("pinned")
    declare("newer", "US")
    shop.work(run)
    assert shop.rows("FROM gold.pinned") == [("old", "EU", 3)]
    later = shop.run("pinned")
    assert shop.rows("FROM gold.pinned") == [("newer", "US", 5)]
    assert (run.version.generation, later.version.generation) == (1, 2)
    assert run.commit != later.commit


def test_a_subset_runs_the_assets_named_and_what_they_need(shop):
    shop.pipeline(
        "fan",
        asset("gold.leaf", "FROM gold.root"),
        asset("gold.root"),
        asset("gold.other", "FROM gold.root"),
    ).apply()
    run = shop.run("fan", assets=["gold.leaf"])
    assert list(run.tasks.order_by("position").values_list("name", "status")) == [
        ("gold.root", "succeeded"),
        ("gold.leaf", "succeeded"),
    ]
    with pytest.raises(InvalidArgument, match=r"gold\.leaf"):
        shop.start("fan", assets=["gold.laef"])


def test_a_second_run_waits_for_the_first_and_says_so(regions):
    first, second, third = (regions.start("regions") for _ in range(3))
    assert [run.status for run in (first, second, third)] == ["admitted", "queued", "queued"]
    assert second.wait["link"] == first.get_absolute_url()
    assert "#2" in third.wait["reason"]
    regions.work(first, second, third)
    assert first.finished_at <= second.started_at <= second.finished_at <= third.started_at
    assert (third.status, third.wait) == ("succeeded", None)


def test_a_run_waits_for_its_tables_to_be_created_and_says_so(shop):
    shop.table("gold.numbers", n="integer").pipeline("numbers", asset("gold.numbers")).sync()
    run = shop.start("numbers")
    assert run.status == "queued"
    assert "gold.numbers" in run.wait["reason"]
    assert run.wait["link"] == run.pipeline.get_absolute_url()
    reconcile(shop.environment)
    shop.work(run)
    assert run.status == "succeeded"


def test_platform_variables_name_the_run_and_its_environment(shop):
    sql = "SELECT " + ", ".join(
        f"getvariable('rl_{name}') AS {name}" for name in ("run_id", "environment", "scheduled_for")
    )
    run = shop.pipeline("about", asset("gold.about", sql)).apply().run("about")
    assert shop.rows("FROM gold.about") == [(str(run.pk), "dev", run.created_at)]
