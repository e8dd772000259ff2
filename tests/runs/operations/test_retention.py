from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db.models import F
from django.utils import timezone

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import AlreadyExists
from runs.actions import cancel_run
from runs.alerts.models import Bookmark, Incident
from runs.models import LogLine, Run
from runs.operations import needed_runs, retention
from runs.operations.retention import apply_retention, remove_old_history
from runs.repairs import repair_run
from runs.schedules.models import Tick
from runs.spend.months import Month
from runs.triggers.models import Delivery, Endpoint
from tests.pages import read
from tests.projects import FAILING_SQL, asset
from tests.runs.backfills import daily


@pytest.fixture(autouse=True)
def small_numbers(monkeypatch):
    monkeypatch.setattr(needed_runs, "NEWEST_KEPT", 1)
    monkeypatch.setattr(retention, "_RUNS_AT_ONCE", 2)
    monkeypatch.setattr(retention, "_LINES_AT_ONCE", 2)
    monkeypatch.setattr(retention, "_SQLITE_REST_SECONDS", 0)


def in_a_year():
    return timezone.now() + timedelta(days=365)


def cancelled(shop, name, **options):
    run = cancel_run(shop.start(name, **options), actor=CLI, now=timezone.now())[0]
    assert run.is_finished
    return run


def repaired(shop, run):
    repair = repair_run(run, actor=CLI, now=timezone.now())[0]
    shop.work(repair)
    return repair


def left(name):
    return set(Run.objects.filter(pipeline__name=name))


def test_old_runs_go_and_whatever_depends_on_one_keeps_it(shop, settings):
    now = timezone.now()
    last_write = shop.pipeline("p", asset("gold.a"), asset("gold.retired")).apply().run("p")
    last_success = shop.pipeline("p", asset("gold.a")).apply().run("p")
    pipeline = shop.pipeline("p", asset("gold.a"), asset("gold.b", FAILING_SQL)).apply().get("p")
    old_root = shop.run("p")
    old_line = {old_root, repaired(shop, old_root)}
    keyed = cancelled(shop, "p", idempotency_key="once")
    ticked, delivered, reported, unread, root = (cancelled(shop, "p") for _ in range(5))
    last_failure, newest = repaired(shop, root), cancelled(shop, "p")
    for hours, run in enumerate([ticked, None]):
        at = now + timedelta(hours=hours)
        Tick.objects.create(pipeline=pipeline, scheduled_for=at, decided_at=now, outcome="started", run=run)
    endpoint = Endpoint.objects.create(pipeline=pipeline, trigger="landed", created_at=now)
    Delivery.objects.create(endpoint=endpoint, webhook_id="w", run=delivered, first_at=now, last_at=now)
    Incident.objects.create(pipeline=pipeline, link=reported.get_absolute_url(), began_at=now, last_at=now)
    Bookmark.objects.create(pipeline=pipeline, run_number=newest.number, unfinished=[unread.number])
    everything = left("p")

    remove_old_history(in_a_year())
    assert left("p") == everything, "nothing goes unless a setting says so"
    settings.RUNS_KEPT = timedelta(microseconds=1)
    remove_old_history(Month.of(last_write.finished_at).end - timedelta(microseconds=1))
    assert left("p") == everything, "this month's spend needs them"
    assert apply_retention(dry_run=True, actor=CLI, now=in_a_year()).runs == 4
    assert left("p") == everything

    assert apply_retention(dry_run=False, actor=CLI, now=in_a_year()).runs == 4
    assert everything - left("p") == {*old_line, keyed, ticked}
    assert left("p") == {last_write, last_success, delivered, reported, unread, root, last_failure, newest}
    audited = AuditRecord.objects.filter(action="retention.runs").order_by("pk")
    assert [each.detail["numbers"] for each in audited] == [[3, 4, 5], [6]]
    with pytest.raises(AlreadyExists):
        shop.start("p", idempotency_key="once")
    assert shop.start("p").number == newest.number + 1


def test_a_partition_keeps_its_result_its_backfills_run_and_whatever_came_after_its_success(shop, settings):
    settings.RUNS_KEPT = timedelta(days=1)
    daily.declare_daily(shop, fails_on="2024-01-02").apply()
    daily.start(shop, keys=["2024-01-01"])
    shop.work()
    superseded, _ = (shop.run("daily", partition_key="2024-01-01") for _ in range(2))
    cancelled(shop, "daily", partition_key="2024-01-01")
    for day in (2, 2, 3):
        shop.run("daily", partition_key=f"2024-01-0{day}")
    everything = left("daily")
    remove_old_history(in_a_year())
    assert everything - left("daily") == {superseded}


def test_a_write_is_kept_until_its_watcher_has_run_for_it(shop, settings):
    settings.RUNS_KEPT = timedelta(days=1)
    shop.pipeline("p", asset("silver.a"))
    shop.pipeline("report", asset("gold.r", "FROM silver.a"), automation={"condition": "eager"}).apply()
    first, second = shop.run("p"), shop.run("p")
    remove_old_history(in_a_year())
    assert left("p") == {first, second}
    shop.run("report")
    remove_old_history(in_a_year())
    assert left("p") == {second}


def test_the_command_removes_old_logs_and_values_or_says_what_it_would(shop, settings, viewer):
    def command(*arguments):
        call_command("retention", *arguments, stdout=(output := StringIO()))
        return output.getvalue()

    shop.pipeline("p", asset("gold.a"), parameters=[{"name": "who", "type": "string"}]).apply()
    long_running, old, recent = (shop.run("p", parameters={"who": "ada"}) for _ in range(3))
    age = timedelta(days=40)
    Run.objects.filter(pk=old.pk).update(finished_at=F("finished_at") - age)
    LogLine.objects.exclude(attempt__task__run=recent).update(at=F("at") - age)
    lines = LogLine.objects.filter(attempt__task__run=old).count()
    settings.LOGS_KEPT = timedelta(days=35)

    foretold = command("--dry-run")
    assert f"would remove {lines} line" in foretold
    assert "would remove those of 1 run and 0 backfills" in foretold
    assert command() == foretold.replace("would remove", "removed")
    assert set(LogLine.objects.values_list("attempt__task__run", flat=True)) == {long_running.pk, recent.pk}
    assert [run.parameters[0]["value"] for run in Run.objects.order_by("number")] == ["ada", None, "ada"]
    assert sum(each.detail["lines"] for each in AuditRecord.objects.filter(action="retention.logs")) == lines
    assert "logs are kept for 35 days" in read(viewer, old.get_absolute_url())
