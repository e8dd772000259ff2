from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import InvalidArgument, NotFound, PermissionDenied
from runs import rescue
from runs.actions import cancel_run
from runs.models import Attempt
from runs.supervision import Supervision
from tests.projects import FAILING_SQL, SLOW_SQL, asset


def cancel(run, actor=CLI, **options):
    return cancel_run(run, actor=actor, now=timezone.now(), **options)[0]


@pytest.fixture
def totals(shop):
    """A table that holds 1, and a pipeline that would take hours to replace it."""
    shop.pipeline("totals", asset("gold.totals", "SELECT 1 AS total")).apply().run("totals")
    slow = asset("gold.totals", SLOW_SQL, retries={"maxAttempts": 3})
    return shop.pipeline("totals", slow, asset("gold.next", "FROM gold.totals")).apply()


def test_cancelling_stops_a_slow_query_writes_nothing_retries_nothing_and_frees_the_slot(totals, monkeypatch):
    run = totals.start("totals")
    should_stop, asked = Supervision.should_stop, []

    def cancel_once_it_is_under_way(supervision):
        asked.append(True)
        if len(asked) == 3:
            assert cancel(run).status == "cancelling"
        return should_stop(supervision)

    monkeypatch.setattr(Supervision, "should_stop", cancel_once_it_is_under_way)
    totals.work(run)
    assert (run.status, run.cancel_class) == ("cancelled", "user")
    assert list(Attempt.objects.filter(task__run=run).values_list("status", flat=True)) == ["cancelled"]
    assert totals.rows("FROM gold.totals") == [(1,)]
    assert totals.pipeline("after", asset("gold.after")).apply().run("after").status == "succeeded"


def test_a_run_whose_worker_is_dead_is_cancelled_when_its_lease_runs_out(totals):
    run = totals.start("totals")
    totals.claim()
    cancel(run)
    Attempt.objects.filter(status="running").update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    rescue.rescue_lost_attempts(timezone.now())
    totals.work(run)
    assert run.status == "cancelled"
    assert list(Attempt.objects.filter(task__run=run).values_list("status", flat=True)) == ["cancelled"]
    assert totals.rows("FROM gold.totals") == [(1,)]


def test_a_run_that_has_ended_is_returned_as_it_is(shop):
    run = shop.pipeline("quick", asset("gold.quick")).apply().run("quick")
    assert (cancel(run).status, cancel(run).finished_at) == ("succeeded", run.finished_at)
    assert not AuditRecord.objects.filter(action="run.cancel").exists()


def test_a_run_that_has_not_started_ends_at_once_and_the_next_one_goes(totals):
    admitted, queued, last = (totals.start("totals") for _ in range(3))
    assert cancel(queued).status == cancel(admitted).status == "cancelled"
    last.refresh_from_db()
    assert last.status == "admitted"
    assert totals.claim().task.run == last


def test_cancelling_ends_the_wait_for_a_retry(shop):
    run = (
        shop.pipeline("flaky", asset("gold.flaky", FAILING_SQL), retries={"maxAttempts": 2})
        .apply()
        .run("flaky")
    )
    assert cancel(run).status == "cancelled"
    assert list(run.tasks.values_list("status", "retry_at")) == [("cancelled", None)]


def test_a_write_that_lands_as_the_run_is_cancelled_is_reported_as_written(shop, monkeypatch):
    run = (
        shop.pipeline("race", asset("gold.race"), asset("gold.next", "FROM gold.race")).apply().start("race")
    )
    confirm_lease = Supervision.confirm_lease

    def cancel_just_after_confirming(supervision, markers):
        lease = confirm_lease(supervision, markers)
        cancel(run)
        return lease

    monkeypatch.setattr(Supervision, "confirm_lease", cancel_just_after_confirming)
    monkeypatch.setattr(Supervision, "should_stop", lambda supervision: False)
    shop.work(run)
    assert run.status == "cancelled"
    assert dict(run.tasks.values_list("name", "status")) == {
        "gold.race": "succeeded",
        "gold.next": "cancelled",
    }
    assert shop.rows("FROM gold.race") == [(1,)]


def test_only_those_who_may_cancel_do_and_their_reason_is_audited(totals, engineer, viewer, outsider):
    run = totals.start("totals")
    with pytest.raises(PermissionDenied):
        cancel(run, viewer)
    with pytest.raises(NotFound):
        cancel(run, outsider)
    with pytest.raises(InvalidArgument, match="500"):
        cancel(run, engineer, reason="x" * 501)
    assert cancel(run, engineer, reason="wrong day").cancelled_by == "an-engineer"
    assert AuditRecord.objects.get(action="run.cancel").detail["reason"] == "wrong day"
