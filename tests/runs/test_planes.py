"""Which worker may take which attempt, with the test as the workers and a real broker in memory."""

import json
import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.db.models import Q
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from kombu.transport.memory import Channel

from console.accounts.actors import CLI
from console.errors import FailedPrecondition
from pipelines.spec.routing import OPERATION_CLASSES, RULES
from pipelines.spec.trains import CURRENT_TRAIN, SUPPORTED_TRAINS, TRAINS
from runs import actions, attempts, compute, dispatch, embedded, repairs, sweeps
from runs.backfills.feeding import feed_backfills
from runs.models import Attempt, Process, Queue, Run
from runs.processes import Presence
from tests.api.callers import Caller
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset
from tests.runs.backfills import daily
from tests.runs.schedules import clock
from tests.runs.triggers import senders, watchers

SPARK = {"format": "iceberg", "engine": "spark"}
OLD_TRAIN = {"format": "iceberg", "train": "2026.11"}


@pytest.fixture
def messages(settings):
    """Makes this a deployment. Takes the broker's messages, and returns their number in each queue."""
    from console.celery import app

    def take():
        with app.connection() as broker:
            counts = {name: broker.default_channel.queue_purge(name) for name in list(Channel.queues)}
        return {name: count for name, count in counts.items() if count and name != "headrace:any"}

    settings.IS_EMBEDDED = False
    take()
    yield take
    take()


def announce(name="worker", *, spark=False, train=CURRENT_TRAIN, queues=Queue.values, silent_for=timedelta()):
    seen_at, engines = timezone.now() - silent_for, ["duckdb", "spark"] if spark else ["duckdb"]
    abilities = {"engines": engines, "train": train, "queues": queues, "slots": 1}
    return Process.objects.create(role="worker", name=name, started_at=seen_at, seen_at=seen_at, **abilities)


def resend(seconds=3):
    dispatch.resend_lost_messages(timezone.now() + timedelta(seconds=seconds))


def test_a_worker_takes_only_what_it_can_and_an_attempt_in_the_old_queue_is_forwarded(shop, messages):
    shop.pipeline("plain", asset("gold.plain")).pipeline("big", asset("gold.big"), routing=SPARK)
    shop.pipeline("old", asset("gold.old"), routing=OLD_TRAIN).apply()
    plain, spark, old = announce(), announce(spark=True), announce(train="2026.11")
    runs = {name: shop.start(name) for name in ("big", "old", "plain")}
    assert messages() == {"headrace": 1, "headrace:sql:spark": 1, "headrace:sql:2026.11": 1}

    Attempt.objects.update(broker_queue="headrace")  # as the migration leaves them
    assert shop.claim(plain).task.name == "gold.plain"
    assert messages() == {"headrace:sql:spark": 1, "headrace:sql:2026.11": 1}
    assert shop.claim(announce(spark=True, train="2026.11", queues=["function", "pod"])) is None
    assert [shop.claim(old).task.name, shop.claim(spark).task.name] == ["gold.old", "gold.big"]
    assert Run.objects.get(pk=runs["old"].pk).train == "2026.11"

    messages()
    attempt = Attempt.objects.get(task__name="gold.big")
    dispatch.queue_retry(attempt.task, "user_retry", now=timezone.now())
    assert messages() == {"headrace:sql:spark": 1}


def test_routing_costs_a_task_no_query(shop):
    shop.pipeline("chain", asset("gold.a"), asset("gold.b", "FROM gold.a"), asset("gold.c", "FROM gold.b"))
    shop.apply().start("chain")
    shop.execute(shop.claim())
    queued, worker = Attempt.objects.get(status="queued"), announce()
    with CaptureQueriesContext(connection) as queries:
        assert attempts.claim(queued.pk, worker, only=Q(), now=timezone.now())
    assert len([query for query in queries if "runs_" in query["sql"]]) == 5


def test_a_busy_or_unserved_queue_neither_blocks_nor_floods_and_its_run_says_why(shop, messages, admin):
    shop.pipeline("plain", asset("gold.a"), asset("gold.b"))
    shop.pipeline("old", *(asset(f"gold.t{n}") for n in range(3)), routing=OLD_TRAIN)
    shop.pipeline("big", asset("gold.big"), routing=SPARK).apply()
    announce("lost", spark=True, silent_for=timedelta(minutes=5))
    announce("idle")
    old = announce("old", train="2026.11")
    big, _, plain = (shop.start(name) for name in ("big", "old", "plain"))
    shop.claim(old)
    messages()
    resend()
    resend()
    assert messages() == {"headrace": 2}

    waiting = "gold.big waits for a worker that has Spark and serves the sql queue, and none is alive."
    api = Caller.with_token(admin)
    assert api.call("GetRun", runId=str(big.pk))["run"]["waitReason"].startswith(waiting)
    assert read(admin, big.get_absolute_url()).count(waiting) == 2  # above the timeline, and once in the log
    assert list(Run.objects.filter(wait__isnull=False)) == [big]
    page = read(admin, Run.objects.get(pk=big.pk).wait["link"])
    assert "1 task waiting for a worker that has Spark" in page
    assert "sql function pod duckdb spark 2026.12 0 of 1 Lost" in page

    spark = announce(spark=True)
    resend()
    assert messages() == {"headrace:sql:spark": 1}
    assert not Run.objects.filter(wait__isnull=False)

    # A claim or a cancellation ends the wait at once, with no sweep.
    Process.objects.update(is_draining=True)
    resend(60)
    assert Run.objects.filter(wait__isnull=False).count() == 3
    shop.claim(spark)
    shop.claim(old)
    actions.cancel_run(plain, actor=CLI, now=timezone.now())
    still = Run.objects.filter(wait__isnull=False).get()
    assert still.wait["reason"].startswith("gold.t2 waits for a worker that is of train 2026.11")
    assert actions.cancel_run(still, actor=CLI, now=timezone.now())[0].wait is None


def test_a_plane_is_known_for_a_day_and_with_none_known_an_ordinary_one_is_expected(shop, messages):
    shop.pipeline("plain", asset("gold.plain")).pipeline("big", asset("gold.big"), routing=SPARK).apply()

    def accepted():
        names = []
        for name in ("plain", "big"):
            with suppress(FailedPrecondition):
                names.append(shop.start(name).pipeline.name)
        return names

    assert accepted() == ["plain"]
    presence = Presence(Process.Role.WORKER, engines=["duckdb", "spark"], queues=["sql"])
    presence.announce()
    presence.withdraw()
    assert accepted() == ["plain", "big"]
    Process.objects.update(seen_at=timezone.now() - timedelta(hours=25))
    assert accepted() == ["plain"]
    announce(spark=True, queues=["pod"])
    assert accepted() == []


def test_every_door_refuses_what_no_plane_could_run_and_says_what_to_start(shop, messages, engineer):
    shop.pipeline("daily", asset("gold.days"), partitions=daily.DAILY, routing=SPARK)
    shop.pipeline("payouts", asset("gold.paid"), routing=SPARK, triggers={"webhooks": [{"name": "payout"}]})
    hourly = clock.declare(shop, name="hourly", spec={"routing": OLD_TRAIN})
    watchers.declare_report(shop, spec={"routing": SPARK}, debounce="0s").run("orders")
    spark = announce(spark=True)
    ended = actions.cancel_run(shop.start("payouts"), actor=CLI, now=timezone.now())[0]
    draft, running = daily.start(shop, validate_only=True), daily.start(shop)
    cancelled = daily.cancel(daily.start(shop, "2024-02-01", "2024-02-02"))
    spark.delete()
    announce()
    before, api, remedy = Run.objects.count(), Caller.with_token(engineer), "pip install 'headrace[spark]'"

    for call, fields in [
        ("StartRun", {"pipeline": "payouts"}),
        ("RepairRun", {"runId": str(ended.pk)}),
        ("StartBackfill", {"pipeline": "daily", "from": "2024-01-01", "to": "2024-01-02"}),
        ("ConfirmBackfill", {"backfillId": str(draft.pk), "estimateDigest": draft.digest}),
        ("ResumeBackfill", {"backfillId": str(cancelled.pk)}),
    ]:
        refusal = api.refusal(call, **fields)
        assert (refusal.code, refusal.reason) == ("failed_precondition", "no_capable_plane"), call
        assert remedy in refusal.message
    form = f"{SHOP}/pipelines/payouts/start/"
    assert remedy in read(engineer, form)
    sent = client_of(engineer).post(form)
    assert (sent.status_code, text_of(sent).count(remedy)) == (400, 1)
    assert remedy in read(engineer, f"{ended.get_absolute_url()}repair/")
    assert senders.refusal(senders.Sender(shop).send()) == (400, "no_capable_plane")
    clock.tick("01:00")
    assert clock.outcomes(hourly) == {"01:00": "refused"}
    assert "`HEADRACE_TRAIN=2026.11 headrace worker --queue sql`" in clock.last_tick(hourly).reason
    assert watchers.look() == []
    assert remedy in watchers.standing(shop)

    # A backfill that is under way waits, whether the worker is unknown or only down.
    sweeps.enforce_deadlines(timezone.now() + timedelta(hours=25))
    for words in ("none is known", "none is alive"):
        feed_backfills(timezone.now())
        assert daily.standing(running) == ("running", {"pending": 3})
        assert words in running.reason
        announce(spark=True, silent_for=timedelta(hours=1))
    assert Run.objects.count() == before


@pytest.mark.parametrize(
    ("has_pyspark", "java", "url", "train", "remedy"),
    [
        (False, "17.0.2", "", "", r"pip install 'headrace\[spark\]'"),
        (True, None, "", "", "Install Java 17"),
        (True, "1.8.0_402", "", "", "Install Java 17"),
        (True, "21", "", "2026.10", "Train 2026.10 does not run Spark"),
        (True, "21", "", "", None),
        (True, None, "sc://spark", "2026.11", None),
    ],
)
def test_an_embedded_home_has_spark_only_if_its_machine_and_its_train_do(
    shop, settings, monkeypatch, tmp_path, has_pyspark, java, url, train, remedy
):
    if java:
        shop.write("../jdk/release", f'JAVA_VERSION="{java}"\n').write("../jdk/bin/java", "")
        (tmp_path / "jdk/bin/java").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "jdk"))
    monkeypatch.setattr(compute, "_has_java", compute._has_java.__wrapped__)
    monkeypatch.setattr(compute, "_has_pyspark", lambda: has_pyspark)
    settings.SPARK_URL, settings.TRAIN = url, train
    shop.pipeline("big", asset("gold.big"), routing=SPARK).apply()
    assert compute.compute_here().has_spark == ("spark" in compute.engines_here()) == (remedy is None)
    if remedy:
        with pytest.raises(FailedPrecondition, match=remedy):
            shop.start("big")
    else:
        assert shop.start("big").status == "admitted"


def test_in_an_embedded_home_the_worker_of_up_decides_while_it_lives(shop, home):
    shop.pipeline("old", asset("gold.old"), routing=OLD_TRAIN).apply()
    (home / "executor.lock").write_text(json.dumps({"pid": 0, "bell": str(home / "bell")}))
    up = announce(train="2026.11")
    assert shop.start("old").status == "admitted"
    up.delete()
    with pytest.raises(FailedPrecondition, match=r"Start Headrace again with HEADRACE_TRAIN=2026\.11"):
        shop.start("old")


def test_a_python_step_needs_its_queue_and_no_spark_and_only_the_chosen_assets_count(shop, messages):
    shop.write("pipelines/mixed/python/heavy.py", "def run(ctx):\n    return []\n")
    heavy = {"name": "gold.heavy", "pythonFile": "python/heavy.py", "materialization": "append"}
    shop.pipeline("mixed", heavy | {"code": {"runtime": "pod"}}, asset("gold.big"), routing=SPARK).apply()
    pod = announce(queues=["pod"])
    with pytest.raises(FailedPrecondition, match=r"gold\.big needs a worker that has Spark"):
        shop.start("mixed")
    shop.start("mixed", assets=["gold.heavy"])
    assert messages() == {"headrace:pod": 1}
    assert shop.claim(announce(spark=True, queues=["sql", "function"])) is None
    assert shop.claim(pod).task.name == "gold.heavy"


def test_a_command_does_not_wait_behind_a_run_that_it_cannot_execute(shop, settings):
    settings.TRAIN = "2026.11"
    first = shop.pipeline("old", asset("gold.old"), routing=OLD_TRAIN).apply().start("old")
    settings.TRAIN = ""
    second = shop.pipeline("old", asset("gold.old")).apply().start("old")
    with pytest.raises(FailedPrecondition, match=r"HEADRACE_TRAIN=2026\.11.* cancel run #1"):
        embedded.executing_only(second).__enter__()
    first, _ = actions.cancel_run(first, actor=CLI, now=timezone.now())
    # A repair needs the plane of the revision that it runs.
    assert repairs.preview_repair(first, version="current", actor=CLI).rerun == ("gold.old",)
    with pytest.raises(FailedPrecondition, match=r"is of train 2026\.11"):
        repairs.preview_repair(first, actor=CLI)
    settings.TRAIN = "2031.01"
    with pytest.raises(FailedPrecondition, match=r"HEADRACE_TRAIN must be one of 2026\.12"):
        shop.start("old")


def test_the_manual_has_the_routers_table_and_the_trains():
    manual = (Path(__file__).parents[2] / "docs/routing.md").read_text()

    def rows_under(heading):
        table = manual.partition(f"\n| {heading} |")[2].partition("\n\n")[0]
        return [re.sub("`", "", line).strip("| ").split(" | ") for line in table.splitlines()[2:]]

    assert rows_under("Rule") == [
        [
            rule.name,
            rule.format,
            "All" if rule.operation_classes == OPERATION_CLASSES else ", ".join(rule.operation_classes),
            ", ".join(rule.engines),
        ]
        for rule in RULES
    ]
    assert rows_under("Train") == [
        [train, ", ".join(engines), "Yes" if train in SUPPORTED_TRAINS else "No"]
        for train, engines in TRAINS.items()
    ]
