from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from holds.actions import expire_holds, place_hold, release_hold
from runs import freshness, sweeps
from runs.actions import cancel_run
from runs.alerts import reading
from runs.alerts.causes import cause_of
from runs.alerts.models import Incident, Message
from runs.alerts.watching import forget_old_incidents, look_for_incidents
from runs.backfills.feeding import feed_backfills
from runs.models import Attempt, Process
from runs.schedules.models import Schedule
from tests.projects import asset
from tests.runs.alerts.outcomes import BAD, GOOD, fail, finish, succeed
from tests.runs.alerts.receivers import look, turn
from tests.runs.backfills import daily
from tests.runs.schedules import clock

FAILED = "shop/dev/orders failed"
CHECKS = "Checks failed on gold.orders in shop/dev/orders"
HOUR = timedelta(hours=1)


def resolved(title):
    return f"Resolved: {title}"


def test_failures_in_a_row_are_one_incident_which_ends_when_what_failed_succeeds(
    shop, inbox, settings, monkeypatch
):
    monkeypatch.setattr(reading, "_RUNS_AT_ONCE", 2)
    settings.PUBLIC_URL = "https://headrace.example.com"
    retries = {"maxAttempts": 2}
    shop.pipeline("orders", asset("gold.a", retries=retries), asset("gold.b")).apply()
    fail(shop, assets=["gold.b"])
    inbox.channel()
    cancel_run(shop.start("orders"), actor=CLI, now=timezone.now())
    run = fail(shop, assets=["gold.a"])
    assert inbox.news() == []  # history, a person's cancel, and a failure that will be retried

    sweeps.queue_due_retries(timezone.now() + HOUR)
    finish(shop, BAD)
    turn()
    (message,) = inbox.take()
    assert (message["title"], message["type"]) == (FAILED, "failure")
    assert message["message"].startswith("gold.a failed in run #3, after 2 attempts (sql_error).\nIt broke.")
    assert message["message"].endswith(f"\nhttps://headrace.example.com/runs/{run.pk}/")

    for _ in range(4):
        fail(shop, assets=["gold.a"])
        sweeps.queue_due_retries(timezone.now() + HOUR)
        finish(shop, BAD)
    succeed(shop, assets=["gold.b"])
    assert (inbox.news(), Incident.objects.get().occurrences) == ([], 5)

    succeed(shop)
    fail(shop, assets=["gold.b"])
    assert inbox.news() == [resolved(FAILED), FAILED]

    inbox.channel("late")
    turn()
    assert inbox.received == []
    fail(shop, assets=["gold.b"])
    assert (inbox.news(), inbox.titles("late")) == ([], [FAILED])

    forget_old_incidents(timezone.now() + timedelta(days=91))
    assert Incident.objects.get().ending == "It lapsed after 30 quiet days."


def test_an_asset_that_begins_to_fail_later_is_told_of_and_recovers_by_itself(shop, inbox):
    shop.pipeline("orders", asset("gold.a"), asset("gold.b")).apply()
    inbox.channel()
    fail(shop, assets=["gold.a"])
    assert inbox.news() == [FAILED]

    fail(shop)
    fail(shop)
    turn()
    (message,) = inbox.take()
    assert message["title"] == f"{FAILED} at gold.b"
    assert message["message"].startswith("gold.b failed in run #2")

    succeed(shop, assets=["gold.a"])
    turn()
    (message,) = inbox.take()
    assert message["title"] == resolved(FAILED)
    assert "Still failing: gold.b." in message["message"]

    succeed(shop)
    assert inbox.news() == [resolved(f"{FAILED} at gold.b")]


def test_a_backfill_is_an_incident_apart_and_an_older_partition_is_no_recovery(shop, inbox):
    daily.declare_daily(shop).apply()
    inbox.channel()
    daily.start(shop)
    for _ in range(3):
        finish(shop, BAD)
        feed_backfills(timezone.now())
    fail(shop, "daily", partition_key="2024-02-02")
    assert inbox.news() == ["A backfill of shop/dev/daily failed", "shop/dev/daily failed"]

    for key in ("2024-01-01", "2024-01-03"):
        succeed(shop, "daily", partition_key=key)
    assert inbox.news() == []

    succeed(shop, "daily", partition_key="2024-02-03")
    turn()
    (message,) = inbox.take()
    assert message["title"] == resolved("shop/dev/daily failed")
    assert "still failed: 2024-02-02, 2024-01-02." in message["message"]

    succeed(shop, "daily", partition_key="2024-01-02")
    assert inbox.news() == [resolved("A backfill of shop/dev/daily failed")]


def test_each_static_partition_fails_and_recovers_by_itself(shop, inbox):
    spec = {"columns": [{"name": "region", "type": "string"}], "partitionBy": ["region"]}
    shop.table("gold.orders", region="string").declare("tables/gold/orders.yaml", "Table", "orders", spec)
    partitions = {"kind": "static", "values": ["eu", "us"]}
    shop.pipeline("orders", asset("gold.orders"), partitions=partitions).apply()
    inbox.channel()
    fail(shop, partition_key="eu")
    succeed(shop, partition_key="us")
    fail(shop, partition_key="eu")
    fail(shop, partition_key="us")
    assert inbox.news() == [FAILED, FAILED]

    (shop.path / "pipelines/orders/pipeline.yaml").unlink()
    shop.apply()
    assert inbox.news(minutes=1) == [resolved(FAILED)] * 2


def test_a_failed_check_is_told_under_a_green_run_and_only_once_under_a_red_one(shop, inbox):
    def run(rows, policy="publish_all_and_alert"):
        checks = [{"type": "range", "column": "n", "min": 0}, {"type": "unique", "column": "n"}]
        sql = f"SELECT unnest({rows}) AS n, 'private' AS note"
        shop.pipeline("orders", asset("gold.orders", sql, checks=checks), onQualityFailure=policy).apply()
        return shop.run("orders").status

    inbox.channel()
    assert (run([1, -777135791]), shop.run("orders").status) == ("succeeded", "succeeded")
    turn()
    (message,) = inbox.take()
    assert message["title"] == CHECKS
    assert "published all the same in run #1.\nrange(n) (error): 1 of 2 rows fails." in message["message"]
    assert "777135791" not in str(message)
    assert "private" not in str(message)

    run([-1, -1])  # another check, which the first must not hide
    assert inbox.news() == [CHECKS]
    run([1])
    assert inbox.news() == [resolved(CHECKS)] * 2

    inbox.channel("quality", kinds=["check_failed"])
    assert run([-1], "block_all") == "failed"
    assert (inbox.news(), inbox.titles("quality")) == ([FAILED], [CHECKS])


def test_an_error_goes_out_without_the_values_that_it_quotes(shop):
    text = "'O''Private) \"x\".' || chr(10) || 'private 777135791'"
    shop.table("gold.cast", n="int").table("gold.fit", n="int").table("gold.keys", n="string")
    shop.table("gold.name", n="int").pipeline(
        "orders",
        asset("gold.cast", f"SELECT ({text})::INT AS n"),
        asset("gold.fit", f"SELECT {text} AS n"),
        asset("gold.keys", f"SELECT {text} AS n FROM range(2)", "merge", uniqueKey=["n"]),
        asset("gold.name", "SELECT missing AS n"),
    ).apply().run("orders")

    attempts = list(Attempt.objects.order_by("task__name"))
    assert all("private" in attempt.message for attempt in attempts[:3])
    outside = "In one row region is private, outside partition eu."
    record = "CSV Error on Line: 777135791\nOriginal Line: private,1"
    attempts += [Attempt(message=each) for each in (outside, record, "ValueError: bad {private: 1}")]
    causes = [cause_of(attempt) for attempt in attempts]
    assert [cause for cause in causes if "private" in cause.lower() or "777135791" in cause] == []
    assert causes[0] == "Conversion Error: Could not convert string '…' to INT32"
    assert "value (…) that does not fit" in causes[1]
    assert "of the key (n), such as (…). Name" in causes[2]
    assert '"missing"' in causes[3]


def test_ticks_that_start_nothing_are_one_incident_until_a_scheduled_run_misses_none(shop, inbox):
    title = "A scheduled run of shop/dev/orders never started"
    clock.declare(shop, overlap="skip", spec={"queueTimeout": "30m"})
    inbox.channel(now=clock.at("00:40"))

    def news(at):
        return inbox.news(now=clock.at(at))

    clock.tick("01:00", "02:00")
    finish(shop, GOOD)
    clock.tick("03:00", "04:00")
    turn(clock.at("04:00"))
    (message,) = inbox.take()
    assert message["title"] == title
    assert "2026-03-02 02:00 UTC started no run (skipped). Run #1 was still" in message["message"]
    finish(shop, GOOD)
    clock.tick("05:00")
    assert news("05:00") == []
    finish(shop, GOOD)
    assert news("05:01") == [resolved(title)]

    # A scheduler that has just come back has time to fire the tick. One that stays silent does not.
    assert (news("06:10"), news("06:11")) == ([], [title])
    Schedule.objects.update(next_fire_at=None, due_at=None, paused_override=True)
    assert (news("06:12"), news("06:13")) == ([resolved(title)], [])


def test_holds_and_caps_are_told_and_so_is_a_run_that_waited_them_out(shop, inbox):
    def declare(cap):
        shop.pipeline("orders", asset("gold.orders"), budget={"monthlyUsd": cap}, queueTimeout="1m").apply()

    declare(0)
    before = place_hold(None, reason="History", duration=HOUR, actor=CLI, now=timezone.now()).hold
    inbox.channel()
    assert inbox.news() == []
    stepped_up = replace(CLI, stepped_up=True)
    release_hold(before, actor=stepped_up, now=timezone.now())
    brief = place_hold(shop.project, reason="Oops", duration=HOUR, actor=CLI, now=timezone.now()).hold
    release_hold(brief, actor=stepped_up, now=timezone.now())
    assert inbox.news() == ["A hold was placed on shop", resolved("A hold was placed on shop")]

    capped, never = "shop/dev/orders has reached its spend cap", "A run of shop/dev/orders never started"
    shop.start("orders")
    assert inbox.news() == [capped]
    sweeps.enforce_deadlines(timezone.now() + timedelta(minutes=2))
    assert inbox.news() == [never]
    declare(5)
    succeed(shop)
    assert inbox.news() == [resolved(never), resolved(capped)]

    placed, expiring = "A hold was placed on shop/dev", "The hold on shop/dev is about to expire"
    inbox.channel("expiry", kinds=["hold_expiring"])
    hold = place_hold(shop.environment, reason="Bad feed", duration=HOUR, actor=CLI, now=timezone.now()).hold
    assert [inbox.news(minutes=minutes) for minutes in (44, 46, 47)] == [[placed], [expiring], []]
    expire_holds(hold.expires_at)
    assert inbox.news(minutes=61) == [resolved(placed)]
    assert inbox.titles("expiry") == [expiring, resolved(expiring)]


def test_a_missing_worker_is_told_after_the_time_that_a_restart_takes(shop, inbox):
    def ago(seconds):
        return timezone.now() - timedelta(seconds=seconds)

    shop.pipeline("orders", asset("gold.orders")).apply().start("orders")
    inbox.channel()
    Process.objects.create(role="scheduler", started_at=ago(600), seen_at=ago(-600))
    workers = Process.objects.filter(role="worker")
    workers.create(role="worker", started_at=ago(600), seen_at=ago(30))
    assert inbox.news() == []
    workers.update(seen_at=ago(90))
    Attempt.objects.update(is_stranded=True, queued_at=ago(90))
    assert inbox.news() == ["No worker is alive"]
    Process.objects.filter(role="scheduler").update(started_at=ago(0))
    assert inbox.news() == []

    workers.update(seen_at=ago(-600))
    unable = "No live worker can take a task of shop/dev"
    assert inbox.news() == [unable, resolved("No worker is alive")]
    finish(shop, GOOD)
    assert inbox.news() == [resolved(unable)]


def test_a_stale_table_is_told_and_a_source_that_breaks_ends_nothing(shop, inbox, monkeypatch):
    routing = {"format": "iceberg", "consumers": [{"name": "board", "freshness": "2h"}]}
    shop.pipeline("orders", asset("gold.orders"), routing=routing).apply()
    inbox.channel(owner="data@example.com")
    title = "gold.orders is stale in shop/dev"
    assert [inbox.news(hours=hours) for hours in (1, 3, 4)] == [[], [title], []]
    assert "never been written, and board needs it no older than 2h" in Incident.objects.get().detail
    with monkeypatch.context() as broken:
        broken.delattr(freshness, "stale_tables")
        assert inbox.news(hours=5) == []
    succeed(shop)
    assert inbox.news(hours=1) == [resolved(title)]


def test_an_incident_reaches_the_channels_whose_scope_owner_and_kinds_it_meets(shop, inbox, outsider):
    shop.pipeline("orders", asset("gold.orders")).pipeline("pay", asset("gold.pay"), owner="Finance").apply()
    inbox.channel("everyone")
    inbox.channel("project", scope=shop.project)
    inbox.channel("holds", scope=shop.environment, kinds=["hold_placed"])
    inbox.channel("orders", scope=shop.get("orders"))
    inbox.channel("finance", owner="finance")
    inbox.channel("elsewhere", scope=outsider.user.grants.get().project)

    def told():
        Message.objects.all().delete()
        look()
        return " ".join(sorted(Message.objects.values_list("channel__name", flat=True)))

    def hold(scope):
        place_hold(scope, reason="Bad feed", duration=HOUR, actor=CLI, now=timezone.now())
        return told()

    fail(shop, "orders")
    assert told() == "everyone orders project"
    fail(shop, "pay")
    assert told() == "everyone finance project"
    assert hold(shop.get("orders")) == "everyone holds orders project"
    assert hold(shop.project) == "everyone finance holds orders project"
    assert hold(None) == "elsewhere everyone finance holds orders project"


@pytest.mark.parametrize("pipelines", [1, 8])
def test_with_no_channel_a_scheduler_looks_once_a_minute_at_a_flat_cost(
    pipelines, shop, django_assert_num_queries
):
    for number in range(pipelines):
        shop.pipeline(f"p{number}", asset(f"gold.t{number}"))
    shop.apply()
    now = look()
    with django_assert_num_queries(1):
        look_for_incidents(now + timedelta(seconds=55))
    with django_assert_num_queries(22):
        look_for_incidents(now + timedelta(seconds=60))


def test_a_check_that_fails_during_another_failure_is_told_and_so_is_what_was_given_up(shop, inbox):
    inbox.channel()
    shop.pipeline("orders", asset("gold.orders", checks=[{"type": "range", "column": "n", "min": 5}])).apply()
    fail(shop)
    assert inbox.news() == [FAILED]
    shop.run("orders")
    assert inbox.news() == [CHECKS]

    Message.objects.filter(title=FAILED).update(status="expired")
    shop.run("orders")
    assert inbox.news() == [FAILED]
