"""A write lands once, whichever step its worker was lost at."""

import errno
import threading
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import OperationalError
from django.db.models import Q
from django.utils import timezone

from pipelines.plane.attempts import Attempts
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage.folder import FolderStorage
from pipelines.plane.writing import Supervisor
from runs import attempts, rescue
from runs.models import Attempt, Process
from runs.supervision import Supervision
from tests.pages import read
from tests.projects import asset


@pytest.fixture
def run(shop):
    shop.table("gold.events", n="integer")
    return shop.pipeline("events", asset("gold.events", materialization="append")).apply().start("events")


def lose_worker():
    Attempt.objects.filter(status="running").update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    rescue.rescue_lost_attempts(timezone.now())


def history():
    return list(Attempt.objects.order_by("number").values_list("cause", "status"))


def test_an_attempt_is_claimed_once(shop, run):
    attempt = shop.claim()
    assert attempts.claim(attempt.pk, Process(name="other"), only=Q(), now=timezone.now()) is None


def test_only_the_markers_of_finished_tasks_may_be_dropped(shop, run):
    attempt, removed = shop.claim(), str(uuid4())
    lease = attempts.confirm_lease(attempt, [str(attempt.task_id), removed, "a-stream-7"])
    assert (lease.held, lease.finished_tasks) == (True, (removed,))


def test_a_live_lease_is_left_alone(shop, run):
    shop.claim()
    rescue.rescue_lost_attempts(timezone.now())
    assert history() == [("first", "running")]


def test_a_commit_whose_status_was_never_written_is_recognised(shop, run):
    supervision = Supervision(shop.claim(), threading.Event())
    shop.runner.execute(
        supervision.order, confirm_lease=supervision.confirm_lease, log=supervision.log, should_stop=bool
    )
    lose_worker()
    shop.work(run)
    assert (run.status, history(), Attempt.objects.get().rows) == ("succeeded", [("first", "succeeded")], 1)
    assert shop.rows("FROM gold.events") == [(1,)]


def test_a_writer_that_stalls_after_its_lease_was_confirmed_cannot_commit(shop, run, monkeypatch):
    confirm_lease = Supervision.confirm_lease

    def stall_after_confirming(supervision, markers):
        lease = confirm_lease(supervision, markers)
        lose_worker()
        return lease

    with monkeypatch.context() as patched:
        patched.setattr(Supervision, "confirm_lease", stall_after_confirming)
        patched.setattr(Supervision, "should_stop", lambda supervision: False)
        shop.execute(shop.claim())
    assert shop.rows("FROM gold.events") == []
    shop.work(run)
    assert history() == [("first", "failed"), ("platform_retry", "succeeded")]
    assert shop.rows("FROM gold.events") == [(1,)]


def test_lost_workers_spend_none_of_the_users_attempts_but_are_forgiven_only_three_times(shop, run):
    while shop.claim():
        lose_worker()
    run.refresh_from_db()
    assert history() == [("first", "failed")] + [("platform_retry", "failed")] * 3
    assert (run.status, run.error_class) == ("failed", "worker_lost")


def test_a_database_outage_at_the_moment_of_committing_spends_no_attempt(shop, run, monkeypatch):
    def unanswered(*arguments):
        raise OperationalError

    with monkeypatch.context() as patched:
        patched.setattr(attempts, "confirm_lease", unanswered)
        shop.execute(shop.claim())
    shop.work(run)
    assert history() == [("first", "failed"), ("platform_retry", "succeeded")]


@pytest.fixture
def unreachable_lake(home, run):
    """Returns the function that brings it back."""
    tables = home / "lake/shop/dev/tables"
    moved = tables.rename(tables.with_name("away"))
    tables.write_text("not a folder")
    return lambda: (tables.unlink(), moved.rename(tables))


def test_a_task_that_cannot_write_to_the_lake_fails_at_once_with_the_cause(shop, run, unreachable_lake):
    shop.work(run)
    assert (run.status, history()) == ("failed", [("first", "failed")])
    assert run.error_class != "worker_lost"


def test_a_disk_that_fills_at_the_commit_fails_the_task_though_no_fence_can_be_written(
    shop, run, tmp_path, monkeypatch
):
    def fill(storage, url, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    def execute_here(order, *, confirm_lease, log, should_stop):
        return Attempts(tmp_path).run(order, Supervisor(confirm_lease, log, StopSignal()))

    monkeypatch.setattr(FolderStorage, "write_lazily", fill)
    monkeypatch.setattr(shop.runner, "execute", execute_here)
    shop.work(run)
    assert (run.status, run.error_class) == ("failed", "io_error")
    assert "disk is full, so nothing was written" in Attempt.objects.get().message
    assert shop.rows("FROM gold.events") == []
    assert list(tmp_path.glob("home/lake/**/*.parquet")) == []


def test_a_lost_attempt_waits_for_an_unreachable_lake_and_says_so(shop, run, unreachable_lake, engineer):
    shop.claim()
    lose_worker()
    lose_worker()
    assert history() == [("first", "running")]
    assert Attempt.objects.get().log.count() == 1
    assert "waits for the lake" in read(engineer, run.get_absolute_url())
    unreachable_lake()
    lose_worker()
    shop.work(run)
    assert run.status == "succeeded"
