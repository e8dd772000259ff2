from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, StepUpRequired
from holds.actions import expire_holds, place_hold, release_hold
from holds.models import Hold
from pipelines import actions as sources
from pipelines.queries import get_pipeline
from runs import sweeps
from runs.actions import start_run
from runs.models import Run
from tests.projects import asset

HOUR = timedelta(hours=1)


@pytest.fixture
def shop(shop):
    return shop.pipeline("orders", asset("gold.orders")).pipeline("stock", asset("gold.stock")).apply()


def place(scope, actor=CLI, reason="bad prices upstream", duration=HOUR, **options):
    return place_hold(scope, reason=reason, duration=duration, actor=actor, now=timezone.now(), **options)


def release(hold, actor=CLI, **options):
    return release_hold(hold, actor=replace(actor, stepped_up=True), now=timezone.now(), **options)


def status(run):
    run.refresh_from_db()
    return run.status


@pytest.mark.parametrize(("scope", "held"), [("pipeline", 1), ("environment", 2), ("project", 3), ("org", 4)])
def test_a_hold_holds_every_start_in_its_scope_and_no_other(shop, scope, held):
    pipelines = [shop.get("orders"), shop.get("stock")]
    for slug, name in [("shop", "staging"), ("depot", "dev")]:
        environment = sources.add_project(str(shop.path), slug=slug, name=name, actor=CLI)
        sources.sync(environment, actor=CLI, now=timezone.now())
        pipelines.append(get_pipeline(environment, "orders"))
    scopes = {"pipeline": pipelines[0], "environment": shop.environment, "project": shop.project, "org": None}
    assert place(scopes[scope]).hold.scope == scope
    runs = [start_run(pipeline, actor=CLI, now=timezone.now())[0] for pipeline in pipelines]
    sweeps.admit_waiting_runs(timezone.now())
    assert [status(run) for run in runs] == ["held"] * held + ["admitted"] * (4 - held)


def test_a_running_run_goes_on_and_the_one_queued_behind_it_is_held_with_the_reason(shop, engineer):
    running, queued = shop.start("orders"), shop.start("orders")
    attempt = shop.claim()
    hold = place(shop.project, engineer).hold
    assert status(queued) == "held"
    shop.execute(attempt)
    shop.work(running, queued)
    assert (running.status, queued.status) == ("succeeded", "held")
    assert queued.wait["reason"] == "an-engineer placed a hold on shop: bad prices upstream"
    assert queued.wait["link"] == hold.get_absolute_url()


def test_release_resumes_held_runs_oldest_first_one_at_a_time(shop):
    hold = place(None).hold
    runs = [shop.start("stock"), shop.start("orders"), shop.start("orders")]
    assert release(hold).release_reason == "released early"
    assert [status(run) for run in runs] == ["admitted", "admitted", "queued"]
    shop.work()
    assert list(Run.objects.filter(status="succeeded").order_by("started_at")) == runs


def test_a_run_under_two_holds_waits_for_both(shop):
    longer, shorter = place(None, duration=2 * HOUR).hold, place(shop.environment).hold
    run = shop.start("orders")
    release(longer)
    assert (status(run), run.hold_id) == ("held", str(shorter.pk))
    release(shorter)
    assert (status(run), run.hold_id) == ("admitted", "")


def test_expiry_resumes_held_runs_and_is_recorded_once(shop):
    hold = place(shop.project).hold
    run = shop.start("orders")
    expire_holds(hold.expires_at - timedelta(seconds=1))
    assert status(run) == "held"
    expire_holds(hold.expires_at)
    expire_holds(hold.expires_at)
    assert (status(run), Hold.objects.get().released_by) == ("admitted", "system:hold-expiry")
    assert AuditRecord.objects.filter(action="hold.expire").count() == 1
    with pytest.raises(FailedPrecondition):
        release(hold)


def test_a_held_run_past_its_queue_timeout_never_runs(shop):
    shop.pipeline("orders", asset("gold.orders"), queueTimeout="30m").apply()
    hold = place(shop.project).hold
    run = shop.start("orders")
    expire_holds(hold.expires_at)
    assert shop.claim() is None
    sweeps.enforce_deadlines(hold.expires_at)
    assert (status(run), run.cancel_class) == ("cancelled", "queue_timeout")


def test_cancel_active_cancels_runs_in_flight_and_holds_those_that_wait(shop):
    running, queued = shop.start("orders"), shop.start("orders")
    attempt = shop.claim()
    admitted = shop.start("stock")
    assert place(shop.environment, cancel_active=True).runs_cancelled == 2
    shop.execute(attempt)
    assert [status(run) for run in (running, admitted, queued)] == ["cancelled", "cancelled", "held"]
    assert running.cancel_class == "hold_emergency"


def test_a_repeated_request_places_one_hold_and_cancels_nothing_after_it_has_ended(shop):
    hold = place(None, cancel_active=True, idempotency_key="k").hold
    release(hold)
    run = shop.start("orders")
    assert place(None, cancel_active=True, idempotency_key="k").hold == hold
    assert status(run) == "admitted"


def test_who_may_place_a_hold(shop, engineer, viewer, outsider, admin, person):
    for actor, scope, refusal in [
        (viewer, shop.project, PermissionDenied),
        (outsider, shop.project, NotFound),
        (outsider, None, PermissionDenied),
        (person("everywhere", "engineer"), None, PermissionDenied),
    ]:
        with pytest.raises(refusal):
            place(scope, actor)
    place(shop.project, engineer)
    place(None, admin)
    placed = AuditRecord.objects.filter(action="hold.place").order_by("pk")
    assert [record.actor_name for record in placed] == ["an-engineer", "an-admin"]


def test_release_needs_step_up_and_an_engineer_releases_only_their_own(shop, engineer, admin, person):
    own, other = place(shop.project, engineer).hold, place(shop.project, engineer).hold
    with pytest.raises(StepUpRequired):
        release_hold(own, actor=engineer, now=timezone.now())
    with pytest.raises(PermissionDenied, match="an-engineer"):
        release(own, person("a-colleague", "engineer", shop.project))
    assert release(own, engineer).released_at == release(own, engineer).released_at
    with pytest.raises(FailedPrecondition):
        release(own, admin)
    assert release(other, admin, reason="fixed").release_reason == "fixed"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("reason", " a "),
        ("reason", "x" * 501),
        ("reason", "a\0b"),
        ("duration", HOUR * 0),
        ("duration", HOUR * 73),
    ],
)
def test_a_bad_reason_or_duration_is_named(home, field, value):
    with pytest.raises(InvalidArgument) as refusal:
        place(None, **{field: value})
    assert list(refusal.value.fields) == [field]
    assert not Hold.objects.exists()
