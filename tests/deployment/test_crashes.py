"""Promises 2 and 3, with real workers, schedulers, PostgreSQL and Redis."""

import os
import signal
from contextlib import contextmanager

import psycopg
import pytest

from tests.production import freeze, runners_of
from tests.projects import SLOW_SQL, asset
from tests.servers import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def production(production, folder):
    folder.table("gold.events", n="integer").table("gold.slow", total="integer")
    folder.pipeline("events", asset("gold.events", "SELECT range AS n FROM range(100)", "append"))
    folder.pipeline("slow", asset("gold.slow", SLOW_SQL))
    production.command("project", "add", folder.path)
    return production


@pytest.fixture
def worker(production):
    worker = production.serve("worker")
    wait_for(lambda: production.records("SELECT DISTINCT readiness FROM pipelines_pipeline") == [("ready",)])
    return worker


def history(production):
    return production.records("SELECT cause, status FROM runs_attempt ORDER BY id")


def rows(production):
    return production.query("SELECT count(*) AS n FROM gold.events", production.folder.parent / "shop")[0][
        "n"
    ]


@contextmanager
def locked(production, sql):
    """Hold a lock at which a process of ours will stop. Yields a function that waits until one has."""
    with psycopg.connect(production.database_url) as connection:
        connection.execute(sql)
        yield lambda: wait_for(lambda: production.records("SELECT 1 FROM pg_locks WHERE NOT granted"))


def before_the_commit(production):
    return locked(production, "SELECT 1 FROM iceberg_tables WHERE table_name = 'events' FOR UPDATE")


def deliver_again(production):
    production.python(
        "from console.celery import app; from runs.models import Attempt\n"
        "app.send_task('runs.execute_attempt', [Attempt.objects.get().pk], queue='headrace')"
    )
    with production.redis.client() as broker:
        wait_for(lambda: not broker.llen("headrace"))


def test_a_message_delivered_again_mid_run_and_after_success_writes_once(production, worker):
    production.serve("worker")
    with before_the_commit(production) as reached:
        production.start_runs("events")
        reached()
        deliver_again(production)
    assert production.wait_until_runs_end() == ["succeeded"]
    deliver_again(production)
    assert (rows(production), history(production)) == (100, [("first", "succeeded")])


def test_a_lost_message_is_sent_again_and_spends_no_attempt(production, worker):
    worker.stop()
    production.start_runs("events")
    with production.redis.client() as broker:
        assert broker.delete("headrace")
    production.serve("worker")
    production.serve("scheduler")
    assert production.wait_until_runs_end() == ["succeeded"]
    assert (rows(production), history(production)) == (100, [("first", "succeeded")])


def test_a_run_accepted_while_the_broker_is_down_ends_after_it_and_the_database_restart(production, worker):
    production.serve("scheduler")
    production.redis.stop()
    production.start_runs("events")
    production.postgresql.stop()
    production.postgresql.start()
    production.redis.start()
    assert production.wait_until_runs_end() == ["succeeded"]
    assert rows(production) == 100


def test_a_worker_frozen_past_its_lease_and_thawed_after_the_retry_adds_nothing(production, worker):
    with locked(production, "LOCK iceberg_tables") as reached:
        production.start_runs("events")
        reached()
        thaw = freeze([worker.process.pid, *runners_of(worker)])
    try:
        for role in ("scheduler", "scheduler", "worker"):
            production.serve(role)
        assert production.wait_until_runs_end() == ["succeeded"]
    finally:
        thaw()
    assert worker.stop() == 0  # it drains, so its attempt has run to its end
    assert history(production) == [("first", "failed"), ("platform_retry", "succeeded")]
    assert rows(production) == 100


def test_a_worker_killed_between_the_commit_and_the_status_has_its_commit_recognised(production, worker):
    with before_the_commit(production) as reached:
        production.start_runs("events")
        reached()
        freeze([worker.process.pid])  # its runner goes on
    wait_for(lambda: rows(production) == 100)
    worker.stop(signal.SIGKILL)
    assert history(production) == [("first", "running")]
    production.serve("scheduler")
    assert production.wait_until_runs_end() == ["succeeded"]
    assert (rows(production), history(production)) == (100, [("first", "succeeded")])


def test_a_killed_runner_costs_one_attempt_and_the_worker_goes_on(production, worker):
    production.start_runs("slow")
    wait_for(lambda: history(production) == [("first", "running")])
    (runner,) = runners_of(worker)
    os.kill(runner, signal.SIGKILL)
    production.start_runs("events")
    assert production.wait_until_runs_end() == ["failed", "succeeded"]


def test_a_worker_drains_on_sigterm_and_takes_no_more(production, worker):
    with before_the_commit(production) as reached:
        production.start_runs("events", "events")
        reached()
        for process_id in (worker.process.pid, *runners_of(worker)):  # as systemd does
            os.kill(process_id, signal.SIGTERM)
        worker.wait_for_output("Draining")
    assert worker.process.wait(timeout=60) == 0
    assert history(production) == [("first", "succeeded"), ("first", "queued")]
    assert production.records("SELECT has_left FROM runs_process") == [(True,)]


def test_a_task_that_outlasts_the_drain_is_queued_again(production):
    production.environment["HEADRACE_DRAIN_SECONDS"] = "1"
    worker = production.serve("worker")
    production.start_runs("slow")
    wait_for(lambda: history(production) == [("first", "running")])
    assert worker.stop(signal.SIGTERM) == 0
    assert history(production) == [("first", "failed"), ("platform_retry", "queued")]
