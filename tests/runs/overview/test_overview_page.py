import re
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts.actors import CLI
from holds.actions import place_hold
from runs.freshness import Freshness
from runs.models import Materialization, Run
from runs.overview import activity
from runs.overview.attention import Attention
from runs.repairs import repair_run
from runs.schedules.models import Schedule
from runs.schedules.ticking import fire_due_ticks
from tests.pages import SHOP, client_of, read
from tests.projects import FAILING_SQL, asset
from tests.runs.test_run_pages import add_runs

OVERVIEW = f"{SHOP}/overview/"
HOUR = timedelta(hours=1)
FAILS_IF_ASKED = (
    "SELECT CASE WHEN getvariable('fail') THEN error('no oil' || chr(10) || 'at all') ELSE 1 END AS n"
)
FAIL = [{"name": "fail", "type": "boolean", "default": False}]
WARNED = asset(
    "gold.warned", "SELECT NULL::int AS n", checks=[{"type": "not_null", "column": "n", "severity": "warn"}]
)


def concerns(shop, kind, later=timedelta()):
    groups = Attention(shop.environment, timezone.now() + later).groups(kind)
    return [concern for group in groups for concern in group.concerns]


def failed(shop):
    return [concern.name for concern in concerns(shop, "failed")]


def test_a_failure_stands_until_the_tables_that_it_missed_are_written(shop, viewer):
    both = asset("gold.a", FAILS_IF_ASKED), asset("gold.b", FAILS_IF_ASKED)
    shop.pipeline("daily", *both, parameters=FAIL).apply()
    assert "Nothing needs attention" in read(viewer, OVERVIEW)
    run = shop.run("daily", parameters={"fail": "true"})
    (concern,) = concerns(shop, "failed")
    assert (concern.link, concern.reason[:7], concern.reason[-6:]) == (
        run.get_absolute_url(),
        "gold.a:",
        "no oil",
    )
    shop.run("daily", assets=["gold.a"], parameters={"fail": "true"})
    assert failed(shop) == ["daily #2"]
    shop.run("daily", assets=["gold.a"])
    assert failed(shop) == ["daily #1"]
    shop.run("daily", assets=["gold.b"])
    assert failed(shop) == []
    shop.run("daily", parameters={"fail": "true"})
    assert failed(shop) == ["daily #5"]
    shop.run("daily")
    assert failed(shop) == []


def test_a_failed_partition_stands_until_it_is_repaired_whatever_other_partitions_do(shop):
    def declare(failing):
        sql = f"SELECT getvariable('rl_partition_start') AS day WHERE if(day < '{failing}', error('x'), true)"
        days = {"kind": "time", "granularity": "daily", "start": "2024-01-01", "column": "day"}
        shop.pipeline("daily", asset("gold.n", sql), partitions=days).apply()

    declare("2024-01-03")
    _, second, _ = (shop.run("daily", partition_key=f"2024-01-0{day}") for day in (1, 2, 3))
    assert [(each.tag, each.aside) for each in concerns(shop, "failed")] == [
        ("2024-01-02", "1 other partition failed too")
    ]
    declare("2024-01-01")
    repair_run(second, version="current", actor=CLI, now=timezone.now())
    assert concerns(shop, "failed")[0].aside == "Repair #4 is admitted"
    shop.work()
    assert [(each.tag, each.aside) for each in concerns(shop, "failed")] == [("2024-01-01", "")]


def test_a_schedule_is_late_when_nobody_serves_it_or_its_tick_started_nothing(shop):
    shop.pipeline("hourly", asset("gold.n"), schedule={"cron": "0 * * * *", "overlap": "skip"}).apply()
    assert concerns(shop, "late") == []
    assert "no scheduler has started it" in concerns(shop, "late", later=2 * HOUR)[0].reason
    due = shop.get("hourly").schedule.next_fire_at
    fire_due_ticks(due)
    assert concerns(shop, "late") == []
    fire_due_ticks(due + HOUR)
    assert "started no run. Run #1 was still admitted" in concerns(shop, "late")[0].reason
    add_runs(shop.get("hourly"), ["succeeded"], at=due + 1.1 * HOUR)
    assert concerns(shop, "late") == []


def test_every_other_concern_is_told_with_its_reason(shop, viewer, monkeypatch):
    now = timezone.now()
    shop.pipeline("checked", WARNED).pipeline("slow", asset("gold.slow"), schedule={"cron": "@daily"})
    shop.apply().run("checked")
    add_runs(shop.get("slow"), ["succeeded"], at=now - HOUR)
    Run.objects.filter(pk=shop.start("slow").pk).update(admitted_at=now - HOUR)
    shop.start("slow")
    shop.environment.tables.filter(name="gold.slow").update(drift=["It has a column x."], drifted_at=now)
    shop.environment.pipelines.filter(name="checked").update(readiness="blocked", readiness_reason="No lake.")
    stale = Freshness(shop.environment, "gold.slow", None, "the board", HOUR, None, now)
    monkeypatch.setattr("runs.overview.attention.stale_tables", lambda environment, now: [stale])
    shop.write("pipelines/broken/pipeline.yaml", "kind: [").sync()
    page = read(viewer, OVERVIEW)
    for expected in (
        r"Needs attention 6 Not applied 1 Commit \w{8} was refused pipelines/broken/pipeline.yaml:1: ",
        "Held or waiting 1 slow #3 Waiting for run #2",
        "Published with failing checks 1 gold.warned checked #1 ",
        "Stale tables 1 gold.slow Never written, and the board needs it within 1 h",
        "Not ready 1 checked No lake",
        "Drifted tables 1 gold.slow It has a column x",
        "Running now 1 slow #2 0 of 1 task · 1 h, but usually 1.0 s",
        "Next up slow Every day at 00:00",
        "2 succeeded 0 failed 4 runs in all",
    ):
        assert re.search(expected, page), (expected, page)
    assert "shows one of: failed" in read(viewer, f"{OVERVIEW}?only=odd", 400)


def test_a_write_whose_checks_pass_clears_the_warning(shop):
    shop.pipeline("checked", WARNED).apply().run("checked")
    assert len(concerns(shop, "checks")) == 1
    shop.pipeline("checked", WARNED | {"sql": "SELECT 1 AS n"}).apply().run("checked")
    assert concerns(shop, "checks") == []


def test_an_upgrade_keeps_the_flawed_writes_and_idle_schedules_that_there_were(shop):
    shop.pipeline("daily", WARNED, asset("gold.sound"), schedule={"cron": "@hourly", "catchup": "none"})
    shop.apply().run("daily")
    fire_due_ticks(timezone.now().replace(minute=30) + HOUR)
    (reason,) = Schedule.objects.values_list("idle_reason", flat=True)
    Schedule.objects.update(idle_reason="")
    Materialization.objects.update(is_flawed=False)
    import_module("runs.migrations.0008_flawed_writes").mark_flawed_writes(apps, None)
    import_module("runs.schedules.migrations.0002_idle_reason").copy_reasons_of_last_ticks(apps, None)
    assert [concern.name for concern in concerns(shop, "checks")] == ["gold.warned"]
    assert Schedule.objects.get().idle_reason == reason != ""


def test_the_day_counts_every_run_and_admits_to_those_that_it_does_not_draw(shop):
    now, pipeline = timezone.now(), shop.pipeline("busy", asset("gold.n")).apply().get("busy")
    add_runs(pipeline, ["failed"], at=now - 25 * HOUR)
    add_runs(pipeline, ["succeeded"] * 150, at=now - 12 * HOUR)
    add_runs(pipeline, ["timed_out"], at=now - 6 * HOUR)
    day = activity.Day(shop.environment, [], now)
    (lane,) = day.lanes
    assert day.totals == {"good": 150, "bad": 1}
    assert {bar.tone: bar.height for bar in day.columns()} == {"good": 80, "bad": 5}
    assert (len(lane.bars), lane.undrawn_until, lane.bars[-1].tone) == (100, 50, "bad")
    assert lane.bars[-1].x == pytest.approx(75, abs=0.1)


def test_the_overview_search_and_logs_cost_the_same_queries_at_any_size(shop, engineer):
    client = client_of(engineer)

    def costs_with(names):
        for name in names:
            flawed = WARNED | {"name": f"silver.{name}"}
            shop.pipeline(name, flawed, asset(f"gold.{name}", FAILING_SQL), schedule={"cron": "@daily"})
        shop.apply()
        shop.work(*map(shop.start, names))
        for name in names * 2:
            shop.start(name)
        for address in (OVERVIEW, "/search/?q=p", "/search/?q=%231", f"{SHOP}/logs/?q=oil"):
            client.get(address)
            with CaptureQueriesContext(connection) as queries:
                assert client.get(address).status_code == 200
            yield len(queries)

    place_hold(
        shop.pipeline("held", asset("gold.n")).apply().get("held"),
        reason="Why not",
        duration=HOUR,
        actor=CLI,
        now=timezone.now(),
    )
    assert (
        list(costs_with(["p0"]))
        == list(costs_with([f"p{count}" for count in range(1, 8)]))
        == [37, 12, 13, 18]
    )
    assert "Failed 8 Show all" in read(engineer, OVERVIEW)
    assert len(re.findall("out of chain oil", read(engineer, f"{OVERVIEW}?only=failed"))) == 8
