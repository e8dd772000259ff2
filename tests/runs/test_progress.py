"""Failures, retries and timeouts."""

from datetime import timedelta

import pytest
from django.utils import timezone

from runs import sweeps
from runs.models import Attempt, Run, Task
from runs.states import FINISHED, NEXT_RUN_STATUS, RunStatus
from tests.projects import FAILING_SQL, SLOW_SQL, asset


def statuses(run):
    return dict(run.tasks.values_list("name", "status"))


def test_a_failure_stops_what_depends_on_it_and_nothing_else(shop):
    shop.pipeline(
        "mixed",
        asset("gold.broken", FAILING_SQL),
        asset("gold.child", "FROM gold.broken"),
        asset("gold.fine"),
        asset("gold.join", "FROM gold.child UNION ALL FROM gold.fine"),
    ).apply()
    run = shop.run("mixed")
    assert statuses(run) == {
        "gold.broken": "failed",
        "gold.child": "upstream_failed",
        "gold.fine": "succeeded",
        "gold.join": "upstream_failed",
    }
    failed = Attempt.objects.get(status="failed")
    assert (run.status, run.error_class) == ("failed", failed.error_class)
    assert "out of chain oil" in failed.message
    assert failed.log.filter(level="error", text__contains="out of chain oil").count() == 1


def test_failing_sql_leaves_the_table_as_it_was(shop):
    shop.pipeline("numbers", asset("gold.numbers", "SELECT 7 AS n")).apply().run("numbers")
    late_failure = "SELECT CASE WHEN range < 500000 THEN range ELSE error('late') END AS n FROM range(500001)"
    run = shop.pipeline("numbers", asset("gold.numbers", late_failure)).apply().run("numbers")
    assert run.status == "failed"
    assert shop.rows("FROM gold.numbers") == [(7,)]


def test_a_task_is_queued_only_when_all_that_it_needs_has_succeeded(shop):
    join = asset("gold.join", "FROM gold.a UNION ALL FROM gold.b", dependsOn=["gold.a"])
    run = shop.pipeline("join", asset("gold.a"), asset("gold.b"), join).apply().start("join")
    first, second = shop.claim(), shop.claim()
    shop.execute(first)
    assert statuses(run)["gold.join"] == "pending"
    shop.execute(second)
    assert statuses(run)["gold.join"] == "queued"


def test_an_attempt_records_its_rows_engine_and_resources(shop):
    shop.pipeline("rows", asset("gold.rows", "FROM range(1000)")).apply().run("rows")
    attempt = Attempt.objects.get()
    assert (attempt.rows, attempt.engine, attempt.cause) == (1000, "duckdb", "first")
    assert "iceberg-replace" in attempt.engine_reason
    assert min(attempt.bytes_written, attempt.cpu_core_seconds, attempt.peak_memory_bytes) > 0
    assert attempt.log.exists()


def test_retries_wait_longer_each_time_up_to_the_cap(shop):
    retries = {"maxAttempts": 7, "initialInterval": "30s", "multiplier": 2, "maxInterval": "10m", "jitter": 0}
    run = shop.pipeline("flaky", asset("gold.flaky", FAILING_SQL), retries=retries).apply().run("flaky")
    waits = []
    while (task := Task.objects.get()).status == "retrying":
        waits.append((task.retry_at - task.attempts.latest("number").finished_at).total_seconds())
        sweeps.queue_due_retries(task.retry_at - timedelta(seconds=1))
        assert shop.claim() is None
        sweeps.queue_due_retries(task.retry_at)
        sweeps.queue_due_retries(task.retry_at)
        shop.work(run)
    assert waits == [30, 60, 120, 240, 480, 600]
    assert run.status == "failed"
    assert (
        list(task.attempts.order_by("number").values_list("cause", flat=True))
        == ["first"] + ["user_retry"] * 6
    )


def test_an_assets_empty_retries_replace_the_pipelines(shop):
    once = asset("gold.once", FAILING_SQL, retries={})
    run = shop.pipeline("once", once, retries={"maxAttempts": 5}).apply().run("once")
    assert (run.status, Attempt.objects.count()) == ("failed", 1)


@pytest.mark.parametrize(("retry_on_timeout", "status"), [(False, "timed_out"), (True, "retrying")])
def test_an_attempt_past_its_timeout_is_stopped_and_retried_only_if_asked(shop, retry_on_timeout, status):
    retries = {"maxAttempts": 2, "retryOnTimeout": retry_on_timeout}
    run = (
        shop.pipeline("slow", asset("gold.slow", SLOW_SQL, timeout="1s", retries=retries)).apply().run("slow")
    )
    assert list(Attempt.objects.values_list("status", "error_class")) == [("timed_out", "timeout")]
    assert statuses(run) == {"gold.slow": status}


def test_a_run_past_its_timeout_ends_timed_out_once_its_attempt_has_stopped(shop):
    assets = asset("gold.slow", SLOW_SQL), asset("gold.next", "FROM gold.slow")
    run = shop.pipeline("slow", *assets, runTimeout="2h").apply().start("slow")
    attempt = shop.claim()
    sweeps.enforce_deadlines(timezone.now() + timedelta(minutes=119))
    assert not Attempt.objects.get().stop
    sweeps.enforce_deadlines(timezone.now() + timedelta(minutes=121))
    assert Run.objects.get().status == "running"
    shop.execute(attempt)
    run.refresh_from_db()
    assert (run.status, run.error_class) == ("timed_out", "run_timeout")
    assert statuses(run) == {"gold.slow": "timed_out", "gold.next": "cancelled"}


def test_a_run_that_waits_past_its_queue_timeout_is_cancelled(shop):
    shop.pipeline("busy", asset("gold.busy"), queueTimeout="1h").apply()
    running, queued = shop.start("busy"), shop.start("busy")
    attempt = shop.claim()
    sweeps.enforce_deadlines(timezone.now() + timedelta(minutes=61))
    shop.execute(attempt)
    shop.work(running, queued)
    assert (running.status, queued.status, queued.cancel_class) == ("succeeded", "cancelled", "queue_timeout")


def test_parameter_values_are_cleared_after_thirty_days(shop):
    parameters = [{"name": "who", "type": "string"}]
    run = shop.pipeline("p", asset("gold.p"), parameters=parameters).apply().run("p", parameters={"who": "x"})
    sweeps.clear_old_parameter_values(run.finished_at + timedelta(days=29))
    assert Run.objects.get().parameters[0]["value"] == "x"
    sweeps.clear_old_parameter_values(run.finished_at + timedelta(days=31))
    assert Run.objects.get().parameters == [
        {"name": "who", "type": "string", "value": None, "source": "given"}
    ]


def test_a_finished_run_never_changes_status():
    assert (
        set(FINISHED)
        == set(RunStatus) - set(NEXT_RUN_STATUS)
        == {"succeeded", "failed", "cancelled", "timed_out"}
    )
    with pytest.raises(ValueError, match="cannot become"):
        Run(status=RunStatus.CANCELLED).change(status=RunStatus.RUNNING)
