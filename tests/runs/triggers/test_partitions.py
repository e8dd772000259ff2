"""Which partitions an eager watcher runs."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.projects import asset
from tests.runs.triggers.watchers import look, standing

SQL = "SELECT CAST(getvariable('rl_partition_start') AS DATE) AS day"
DAILY = {"kind": "time", "granularity": "daily", "start": "2024-01-01", "column": "day"}
MONTHLY = {**DAILY, "granularity": "monthly"}


def declare(shop, upstream, downstream):
    shop.table("silver.orders", day="date").table("gold.report", day="date")
    if upstream:
        shop.pipeline("orders", asset("silver.orders", SQL), partitions=upstream)
    else:
        shop.pipeline("orders", asset("silver.orders", "SELECT current_date AS day"))
    automation = {"condition": "eager", "assets": ["silver.orders"], "debounce": "0s"}
    return shop.pipeline(
        "report", asset("gold.report", SQL), partitions=downstream, automation=automation
    ).apply()


def keys_run(shop, **later):
    keys = []
    while started := look(**later):
        keys += [run.partition_key for run in started]
        shop.work()
    return keys


@pytest.mark.parametrize(
    ("upstream", "downstream", "written", "expected"),
    [
        (DAILY, DAILY, ["2024-03-05", "2024-03-01", "2024-03-05"], ["2024-03-01", "2024-03-05"]),
        (DAILY, MONTHLY, ["2024-02-29", "2024-03-01", "2024-03-31"], ["2024-02", "2024-03"]),
        (MONTHLY, {**DAILY, "start": "2024-02-28"}, ["2024-01", "2024-02"], ["2024-02-28", "2024-02-29"]),
        (DAILY, {**DAILY, "timezone": "Europe/Oslo"}, ["2024-03-05"], ["2024-03-05", "2024-03-06"]),
    ],
)
def test_each_partition_that_overlaps_a_written_one_runs_once(shop, upstream, downstream, written, expected):
    declare(shop, upstream, downstream)
    for key in written:
        shop.run("orders", partition_key=key)
    assert keys_run(shop) == expected


def test_an_upstream_without_partitions_changes_the_last_complete_one(shop):
    cause = declare(shop, None, DAILY).run("orders")
    assert keys_run(shop) == [str(cause.created_at.date() - timedelta(days=1))]


def test_a_partition_that_has_not_ended_runs_when_it_has(shop):
    today = timezone.now().date()
    first = {"start": str(today + timedelta(days=2))}
    declare(shop, None, DAILY | first).run("orders")
    assert (look(), standing(shop)) == ([], f"Waiting for partition {first['start']} to end.")
    assert keys_run(shop, days=4) == [first["start"]]


def test_it_follows_a_backfill_without_waiting_for_other_partitions_or_filling_its_queue(shop):
    declare(shop, DAILY, DAILY)
    for key in ("2024-03-01", "2024-03-02"):
        shop.run("orders", partition_key=key)
    shop.start("orders", partition_key="2024-03-03")
    assert [run.partition_key for run in look() + look()] == ["2024-03-01"]
    shop.work()
    assert keys_run(shop) == ["2024-03-02", "2024-03-03"]


def test_a_run_that_waits_for_the_past_does_not_keep_the_past_from_running(shop):
    declare(shop, DAILY, {**DAILY, "dependsOnPast": True}).run("orders", partition_key="2024-01-02")
    (second,) = look()
    shop.run("orders", partition_key="2024-01-01")
    assert keys_run(shop) == ["2024-01-01"]
    second.refresh_from_db()
    assert second.status == "succeeded"


def test_pending_writes_follow_a_change_of_partitions(shop):
    declare(shop, DAILY, DAILY).run("orders", partition_key="2024-03-05")
    declare(shop, DAILY, MONTHLY)
    assert keys_run(shop) == ["2024-03"]
