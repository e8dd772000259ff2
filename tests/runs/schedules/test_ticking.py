import shutil
from datetime import timedelta

import pytest
from django.db import IntegrityError, OperationalError

from console.accounts.actors import CLI
from holds.actions import place_hold
from pipelines.models import Pipeline
from runs.gates import Wait
from runs.schedules import catching_up, starting, ticking
from runs.schedules.models import Schedule, delay_of
from runs.triggers import automation
from tests.projects import asset
from tests.runs.schedules.clock import apply, at, declare, last_tick, outcomes, runs, tick


def test_a_tick_starts_one_run_at_its_time_and_not_before(shop):
    orders = declare(shop)
    tick("00:59:59.999")
    assert runs(orders) == []
    tick("01:00", "01:00", "01:00:01")
    (run,) = orders.runs.all()
    assert (run.trigger_kind, run.principal) == ("schedule", "system:schedule")
    assert (last_tick(orders).run, outcomes(orders)) == (run, {"01:00": "started"})
    shop.work(run)
    assert (run.status, run.scheduled_for) == ("succeeded", at("01:00"))


def test_the_cron_is_read_in_its_zone(shop):
    orders = declare(shop, cron="0 9 * * *", timezone="Asia/Kolkata")
    tick("03:30")
    assert outcomes(orders) == {"03:30": "started"}


def test_fires_that_are_due_together_cost_the_queries_of_one(shop, django_assert_max_num_queries):
    for number in range(30):
        shop.pipeline(f"p{number}", asset(f"gold.t{number}"), schedule={"cron": "@hourly"})
    orders = declare(shop)
    ticking.read_plans_ahead(at("00:59:50"))
    with django_assert_max_num_queries(25):
        tick("01:00")
    assert orders.environment.runs.filter(status="admitted", tasks__attempts__status="queued").count() == 31


def test_the_loop_is_told_when_the_next_fire_is_due(shop):
    assert ticking.fire_due_ticks.due_at() is None
    declare(shop), declare(shop, name="sooner", cron="45 * * * *")
    assert ticking.fire_due_ticks.due_at() == at("00:45")


def test_an_idle_look_is_one_query(shop, django_assert_num_queries):
    declare(shop)
    with django_assert_num_queries(1):
        tick("00:45")


@pytest.mark.parametrize(
    ("catchup", "hours"), [("all", [4, 5, 6, 7, 8]), ("latest", [8]), ("none", [])], ids=str
)
def test_after_an_outage_catchup_decides_which_ticks_run(shop, catchup, hours):
    orders = declare(shop, catchup=catchup)
    tick("08:30")
    assert [clock for clock, _ in runs(orders)] == [f"0{hour}:00" for hour in hours]
    assert outcomes(orders) == {
        f"0{hour}:00": "started" if hour in hours else "missed" for hour in range(1, 9)
    }
    assert f"catchup: {catchup}" in orders.ticks.earliest("scheduled_for").reason
    assert shop.get("orders").schedule.next_run_at == at("09:00")


@pytest.mark.parametrize("overlap", ["skip", "queue", "cancel_previous"])
def test_catching_up_all_queues_whatever_overlap_says(shop, overlap):
    orders = declare(shop, catchup="all", overlap=overlap, maxQueuedRuns=1 if overlap == "queue" else 20)
    tick("03:30")
    assert runs(orders) == [("01:00", "admitted"), ("02:00", "queued"), ("03:00", "queued")]


def test_a_tick_seen_within_a_minute_is_not_missed(shop):
    orders = declare(shop, catchup="none")
    tick("02:00:59")
    assert outcomes(orders) == {"01:00": "missed", "02:00": "started"}
    assert last_tick(orders).reason == ""


def test_a_long_outage_is_summarised(shop):
    orders = declare(shop, cron="* * * * *")
    ticking.fire_due_ticks(at("00:00:30", day="2029-03-02"))
    assert orders.ticks.count() == catching_up.MOST_LISTED + 1
    assert "every fire back to 2026-03-02 00:31 UTC" in orders.ticks.earliest("scheduled_for").reason
    assert runs(orders) == [("00:00", "admitted")]


@pytest.mark.parametrize("edit", [{"cron": "0 */2 * * *"}, {"timezone": "Europe/Paris"}])
def test_editing_the_cron_starts_no_run_for_the_past(shop, edit):
    orders = declare(shop, catchup="all")
    declare(shop, "05:30", catchup="all", **edit)
    tick("05:31", "06:00")
    assert outcomes(orders) == {"06:00": "started"}


def test_another_edit_forgets_no_missed_tick(shop):
    orders = declare(shop)
    declare(shop, "01:30", cron="0 * * * *", overlap="queue", jitter="10s")
    tick("01:31")
    assert outcomes(orders) == {"01:00": "started"}


def test_an_edit_whose_clock_is_behind_does_not_repeat_a_tick(shop):
    orders = declare(shop)
    tick("01:00")
    declare(shop, "00:59:58", cron="0,30 * * * *")
    assert shop.get("orders").schedule.next_run_at == at("01:30")
    assert outcomes(orders) == {"01:00": "started"}


def test_a_removed_pipeline_stops_ticking_and_comes_back_with_nothing_to_make_up(shop):
    orders = declare(shop, catchup="all")
    shop.pipeline("other", asset("gold.other"))
    shutil.rmtree(shop.path / "pipelines/orders")
    apply(shop, "00:40")
    tick("01:00")
    declare(shop, "03:30", catchup="all")
    tick("04:00")
    assert outcomes(orders) == {"04:00": "started"}


def test_a_removed_schedule_stops_ticking(shop):
    orders = declare(shop)
    apply(shop.pipeline("orders", asset("gold.orders")), "00:40")
    tick("01:00")
    assert outcomes(orders) == {}


def test_jitter_delays_every_start_alike_and_keeps_the_scheduled_time(shop):
    orders = declare(shop, jitter="5m", catchup="none", overlap="queue")
    delay = orders.schedule.delay
    assert catching_up.GRACE < delay <= timedelta(minutes=5)
    for count, fire in enumerate([at("01:00"), at("02:00")]):
        ticking.fire_due_ticks(fire + delay - timedelta(seconds=1))
        assert orders.runs.count() == count
        ticking.fire_due_ticks(fire + delay)
    assert runs(orders) == [("01:00", "admitted"), ("02:00", "queued")]


def test_jitter_spreads_pipelines_over_its_whole_length(shop):
    pipelines = [Pipeline(environment=shop.environment, name=f"feed-{number}") for number in range(200)]
    assert {delay_of(pipeline, timedelta(seconds=9)).seconds for pipeline in pipelines} == set(range(10))


def test_a_tick_under_a_hold_makes_a_held_run_and_links_to_the_hold(shop):
    orders = declare(shop)
    hold = place_hold(orders, reason="bad feed", duration=timedelta(hours=3), actor=CLI, now=at("00:40")).hold
    tick("01:00")
    assert runs(orders) == [("01:00", "held")]
    assert "bad feed" in last_tick(orders).reason
    assert last_tick(orders).link == hold.get_absolute_url()
    tick("02:00")
    assert last_tick(orders).reason == "Run #1 was still held, and overlap is skip."


def test_a_refused_start_is_a_tick_with_its_reason_and_cancels_nothing(shop):
    orders = declare(shop, overlap="cancel_previous")
    tick("01:00")
    Pipeline.objects.update(readiness="blocked", readiness_reason="The lake is full.")
    tick("02:00")
    assert (last_tick(orders).outcome, last_tick(orders).reason) == ("refused", "The lake is full.")
    assert runs(orders) == [("01:00", "admitted")]


def test_on_cron_skips_a_tick_for_the_reason_that_automation_gives(shop, monkeypatch):
    shop.pipeline("feed", asset("gold.feed"))
    orders = declare(shop, spec={"automation": {"condition": "on_cron", "assets": ["gold.feed"]}})
    monkeypatch.setattr(automation, "why_skip_tick", lambda pipeline: Wait("stale", "No news.", "/feed/"))
    tick("01:00")
    skipped = last_tick(orders)
    assert (skipped.outcome, skipped.reason, skipped.link, runs(orders)) == (
        "skipped",
        "No news.",
        "/feed/",
        [],
    )


def fail_after(monkeypatch, module, step, error):
    """The first call does its work and then raises."""
    original, errors = getattr(module, step), [error]

    def fail_once(*arguments, **options):
        result = original(*arguments, **options)
        if errors:
            raise errors.pop()
        return result

    monkeypatch.setattr(module, step, fail_once)


def test_a_fault_in_one_start_is_a_failed_tick_and_the_others_keep_ticking(shop, monkeypatch):
    broken, sound = declare(shop, name="broken", cron="59 * * * *"), declare(shop, name="sound")
    started = starting._started
    monkeypatch.setattr(
        starting, "_started", lambda go, now: 1 / (go.fire.pipeline != broken) and started(go, now)
    )
    tick("01:00", "01:00:01")
    assert (outcomes(broken), runs(broken)) == ({"00:59": "failed"}, [])
    assert "ZeroDivisionError" in last_tick(broken).reason
    assert outcomes(sound) == {"01:00": "started"}


def test_a_schedule_that_cannot_be_read_rests_and_the_others_keep_ticking(shop, caplog):
    broken, sound = declare(shop, name="broken"), declare(shop, name="sound")
    Schedule.objects.filter(pipeline=broken).update(timezone="Gone/Away")
    tick("01:00", "01:00:01", "01:00:02")
    assert (outcomes(sound), len(caplog.records)) == ({"01:00": "started"}, 1)
    Schedule.objects.update(timezone="UTC")
    tick("01:01")
    assert outcomes(broken) == {"01:00": "started"}


def test_a_database_failure_loses_no_tick(shop, monkeypatch):
    orders = declare(shop)
    fail_after(monkeypatch, starting, "start_or_skip", OperationalError())
    with pytest.raises(OperationalError):
        tick("01:00")
    tick("01:00:01")
    assert (outcomes(orders), runs(orders)) == ({"01:00": "started"}, [("01:00", "admitted")])


def test_the_database_refuses_a_second_tick_for_one_fire(shop):
    orders = declare(shop)
    tick("01:00")
    with pytest.raises(IntegrityError):
        orders.ticks.create(scheduled_for=at("01:00"), decided_at=at("01:01"), outcome="started")


def test_only_the_newest_ticks_are_kept(shop, monkeypatch):
    monkeypatch.setattr(ticking, "TICKS_KEPT", 3)
    orders, other = declare(shop, cron="* * * * *"), declare(shop, name="other")
    tick("01:00", "02:00", "03:00", "04:00")
    assert list(outcomes(orders)) == ["03:58", "03:59", "04:00"]
    assert other.ticks.count() == 4
