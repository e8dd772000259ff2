from uuid import uuid4

import pytest

from console.accounts.actors import CLI
from runs.actions import start_run
from runs.planning import Trigger
from tests.projects import asset
from tests.runs.schedules.clock import apply, at, declare, last_tick, outcomes, runs, tick


@pytest.fixture(autouse=True)
def _same_day(monkeypatch):
    """A run that ends admits the next by the clock, by which these runs must not be past queueTimeout."""
    monkeypatch.setattr("django.utils.timezone.now", lambda: at("03:00"))


def declare_partitioned(shop, granularity="hourly", start="2026-03-01", **schedule):
    shop.table("gold.orders", at="timestamp")
    shop.pipeline(
        "orders",
        asset("gold.orders", "SELECT getvariable('rl_partition_start') AS at"),
        partitions={"kind": "time", "granularity": granularity, "start": start, "column": "at"},
        schedule={"cron": "@hourly", **schedule},
    )
    apply(shop, "00:30")
    return shop.get("orders")


def test_skip_records_the_run_that_was_in_the_way(shop):
    orders = declare(shop)
    by_hand = shop.start("orders")
    tick("01:00")
    skipped = last_tick(orders)
    assert (skipped.blocking_run, skipped.link) == (by_hand, by_hand.get_absolute_url())
    shop.work()
    tick("02:00")
    assert outcomes(orders) == {"01:00": "skipped", "02:00": "started"}


def test_queue_waits_up_to_its_limit(shop):
    orders = declare(shop, overlap="queue", maxQueuedRuns=2)
    tick("01:00", "02:00", "03:00", "04:00")
    assert runs(orders) == [("01:00", "admitted"), ("02:00", "queued"), ("03:00", "queued")]
    assert last_tick(orders).outcome == "skipped"
    assert "maxQueuedRuns is 2" in last_tick(orders).reason


def test_cancel_previous_supersedes_the_active_runs(shop):
    orders = declare(shop, overlap="cancel_previous")
    shop.start("orders"), shop.start("orders")
    tick("01:00")
    assert runs(orders) == [(None, "cancelled"), (None, "cancelled"), ("01:00", "admitted")]
    assert orders.runs.filter(cancel_class="superseded", cancelled_by="system:schedule").count() == 2
    assert last_tick(orders).reason == "Cancelled #1, #2, because overlap is cancel_previous."


def test_the_new_run_waits_until_the_superseded_one_has_stopped(shop):
    orders = declare(shop, overlap="cancel_previous")
    tick("01:00")
    attempt = shop.claim()
    tick("02:00")
    assert runs(orders) == [("01:00", "cancelling"), ("02:00", "queued")]
    shop.execute(attempt)
    assert runs(orders) == [("01:00", "cancelled"), ("02:00", "admitted")]


def test_overlap_applies_once_the_limit_of_runs_is_active(shop):
    orders = declare_partitioned(shop, maxConcurrentRuns=2)
    tick("01:00", "02:00", "03:00")
    assert outcomes(orders) == {"01:00": "started", "02:00": "started", "03:00": "skipped"}
    assert sorted(run.partition_key for run in orders.runs.all()) == ["2026-03-02T00", "2026-03-02T01"]


def test_overlap_applies_below_the_limit_to_the_same_partition(shop):
    orders = declare_partitioned(shop, "daily", maxConcurrentRuns=3)
    tick("01:00", "02:00")
    assert outcomes(orders) == {"01:00": "started", "02:00": "skipped"}


def test_cancel_previous_cancels_only_the_oldest_that_fill_the_limit(shop):
    orders = declare_partitioned(shop, maxConcurrentRuns=2, overlap="cancel_previous")
    tick("01:00", "02:00", "03:00")
    assert runs(orders) == [("01:00", "cancelled"), ("02:00", "admitted"), ("03:00", "admitted")]


def test_a_backfills_run_is_never_in_the_way(shop):
    orders = declare_partitioned(shop)
    trigger = Trigger("backfill", backfill_id=uuid4())
    start_run(orders, partition_key="2026-03-01T05", trigger=trigger, actor=CLI, now=at("00:40"))
    tick("01:00")
    assert runs(orders) == [(None, "admitted"), ("01:00", "admitted")]


def test_a_tick_before_the_first_partition_has_ended_is_refused(shop):
    orders = declare_partitioned(shop, "daily", start="2026-03-02")
    tick("01:00")
    assert last_tick(orders).outcome == "refused"
    assert "No partition is complete yet" in last_tick(orders).reason
