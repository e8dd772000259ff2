import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from threading import Barrier, Event

import pytest
from django.db import connection
from pyiceberg.catalog.sql import SqlCatalog

from console.errors import InvalidArgument
from pipelines.lakes import lake_of
from pipelines.plane.runner import Runner
from runs.models import Attempt, PartitionResult
from runs.supervision import Supervision
from tests.projects import asset

DAILY = {"kind": "time", "granularity": "daily", "start": "2026-01-01", "column": "day"}
SIZE = [{"name": "size", "type": "integer", "default": 1}]
ROWS_OF_THE_DAY = (
    "SELECT getvariable('rl_partition_start') AS day, range AS n FROM range(getvariable('size'))"
)
THREE_AT_ONCE = {"cron": "@daily", "paused": True, "maxConcurrentRuns": 3}


def daily(shop, sql=ROWS_OF_THE_DAY, partitions=DAILY, **spec):
    return shop.pipeline(
        "days", asset("gold.days", sql), partitions=partitions, parameters=SIZE, **spec
    ).apply()


def start(shop, day, size=1):
    return shop.start("days", partition_key=f"2026-03-{day:02}", parameters={"size": str(size)})


def rows_by_day(shop):
    return dict(shop.rows("SELECT day(day), count(*) FROM gold.days GROUP BY ALL"))


def partitioned_table(shop, name, partition_by, **columns):
    shop.table(name, **columns)
    spec = {
        "columns": [{"name": column, "type": kind} for column, kind in columns.items()],
        "partitionBy": partition_by,
    }
    return shop.declare(f"tables/{name.replace('.', '/')}.yaml", "Table", name.rpartition(".")[2], spec)


@pytest.mark.parametrize("partition_by", [None, [], ["day"], ["month(day)"]], ids=str)
def test_a_snapshot_replaces_only_its_partition_even_with_no_rows(shop, partition_by):
    if partition_by is not None:
        partitioned_table(shop, "gold.days", partition_by, day="date", n="integer")
    # One file that holds every day, from before the pipeline had partitions.
    whole = "SELECT DATE '2026-03-01' + range::INT AS day, range AS n FROM range(5)"
    shop.pipeline("days", asset("gold.days", whole)).apply().run("days")
    daily(shop)
    seeded, expected = random.Random(1), dict.fromkeys(range(1, 6), 1)
    for _ in range(25):
        day, size = seeded.randint(1, 7), seeded.randint(0, 3)
        start(shop, day, size)
        shop.work()
        expected[day] = size
        assert rows_by_day(shop) == {day: size for day, size in expected.items() if size}
    lake = lake_of(shop.environment)
    outside = SqlCatalog(lake.catalog_name, uri=lake.catalog_url)
    assert outside.load_table("gold.days").scan().to_arrow().num_rows == sum(expected.values())
    outside.engine.dispose()


@pytest.mark.parametrize("day", ["getvariable('rl_partition_end')", "NULL::DATE"])
def test_a_row_outside_the_partition_fails_the_task_and_writes_nothing(shop, day):
    shop.work(start(daily(shop), 8, 2))
    run = start(daily(shop, f"{ROWS_OF_THE_DAY} UNION ALL SELECT {day}, 0"), 8)
    shop.work(run)
    assert (run.status, run.error_class) == ("failed", "outside_partition")
    assert "2026-03-08" in Attempt.objects.get(status="failed").message
    assert rows_by_day(shop) == {8: 2}
    assert PartitionResult.objects.get().status == "failed"


@pytest.mark.parametrize(
    ("kind", "start_bound", "end_bound"),
    [
        ("date", date(2026, 3, 8), date(2026, 3, 9)),
        ("timestamp", datetime.fromisoformat("2026-03-08"), datetime.fromisoformat("2026-03-09")),
        ("timestamptz", datetime(2026, 3, 8, 6, tzinfo=UTC), datetime(2026, 3, 9, 5, tzinfo=UTC)),
    ],
)
def test_the_bounds_have_the_columns_own_type_and_the_partitions_zone(shop, kind, start_bound, end_bound):
    shop.table("gold.days", day=kind, until=kind, key="string")
    names = {"start": "day", "end": "until", "key": "key"}
    sql = "SELECT " + ", ".join(
        f"getvariable('rl_partition_{name}') AS {column}" for name, column in names.items()
    )
    daily(shop, sql, {**DAILY, "timezone": "America/Chicago"})
    shop.work(start(shop, 8), start(shop, 8))
    assert shop.rows("FROM gold.days") == [(start_bound, end_bound, "2026-03-08")]


def test_a_static_partition_needs_its_key_and_replaces_the_rows_that_hold_it(shop):
    partitioned_table(shop, "gold.days", ["region"], region="string", n="integer")
    sql = "SELECT getvariable('rl_partition_key') AS region, getvariable('size') AS n"
    daily(shop, sql, {"kind": "static", "values": ["NO", "Côte d'Ivoire"]})
    for key in ("", "no"):
        with pytest.raises(InvalidArgument, match="NO"):
            shop.start("days", partition_key=key)
    for size, key in enumerate(["NO", "Côte d'Ivoire", "NO"]):
        shop.run("days", partition_key=key, parameters={"size": str(size)})
    assert shop.rows("FROM gold.days ORDER BY n") == [("Côte d'Ivoire", 1), ("NO", 2)]


def test_three_partitions_of_one_table_commit_side_by_side_with_one_attempt_each(shop):
    daily(shop.table("gold.days", day="date", n="integer"), schedule=THREE_AT_ONCE)
    runs = [start(shop, day, 100) for day in (1, 2, 3)]
    all_staged, runners = Barrier(3), [shop.runner, Runner(), Runner()]

    def execute(attempt, runner):
        supervision = Supervision(attempt, Event())
        confirm, waits = supervision.confirm_lease, [all_staged.wait]

        def confirm_together(markers):
            if waits:
                waits.pop()(60)
            return confirm(markers)

        supervision.confirm_lease = confirm_together
        supervision.run_on(runner)
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(execute, [shop.claim() for _ in runs], runners))
    for runner in runners[1:]:
        runner.close()
    assert list(Attempt.objects.values_list("status", flat=True)) == ["succeeded"] * 3
    assert rows_by_day(shop) == {1: 100, 2: 100, 3: 100}


def test_partitions_run_together_up_to_the_limit_but_never_two_runs_of_one(shop):
    daily(shop, schedule=THREE_AT_ONCE)
    runs = [start(shop, day) for day in (1, 1, 2, 3, 4)]
    assert [run.status for run in runs] == ["admitted", "queued", "admitted", "admitted", "queued"]
    assert "partition 2026-03-01 runs once at a time" in runs[1].wait["reason"]
    assert "at most 3" in runs[4].wait["reason"]


def test_a_month_waits_for_a_day_that_was_started_before_the_declaration_changed(shop):
    start(daily(shop, schedule=THREE_AT_ONCE), 1)
    daily(shop, partitions={**DAILY, "granularity": "monthly"}, schedule=THREE_AT_ONCE)
    assert shop.start("days", partition_key="2026-03").status == "queued"


def test_depends_on_past_waits_for_the_previous_partition_to_succeed_and_says_so(shop):
    sql = f"{ROWS_OF_THE_DAY} WHERE getvariable('size') < 5 OR error('too many')"
    daily(shop, sql, {**DAILY, "start": "2026-03-01", "dependsOnPast": True})
    second = start(shop, 2)
    assert "2026-03-01" in second.wait["reason"]
    failed = start(shop, 1, size=9)
    shop.work(second)
    assert (second.status, second.wait["link"]) == ("queued", failed.get_absolute_url())
    start(shop, 1)
    shop.work(second)
    assert second.status == "succeeded"


def test_a_key_is_refused_where_there_are_no_partitions(shop):
    with pytest.raises(InvalidArgument, match="no partitions"):
        shop.pipeline("plain", asset("gold.plain")).apply().start("plain", partition_key="2026-03-01")
