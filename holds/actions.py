import logging
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db import DatabaseError, transaction

from console import idempotency
from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.duties import due_at
from console.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from console.projects.models import Environment, Project
from console.text import checked_text
from holds.models import Hold
from pipelines.models import Pipeline
from runs import admission
from runs.actions import cancel_run
from runs.states import WAITING, CancelClass, RunStatus

LONGEST_HOLD = timedelta(hours=72)
EXPIRY = Actor.system("hold-expiry")

Scope = Project | Environment | Pipeline | None  # None is the whole organisation

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    hold: Hold
    runs_cancelled: int = 0
    runs_not_cancelled: int = 0
    runs_not_permitted: int = 0


def draft_hold(scope: Scope) -> Hold:
    """A hold on this scope, not yet saved."""
    pipeline = scope if isinstance(scope, Pipeline) else None
    environment = pipeline.environment if pipeline else scope if isinstance(scope, Environment) else None
    project = environment.project if environment else scope if isinstance(scope, Project) else None
    return Hold(project=project, environment=environment, pipeline=pipeline)


def place_hold(
    scope: Scope,
    *,
    reason: str,
    duration: timedelta,
    cancel_active: bool = False,
    idempotency_key: str = "",
    actor: Actor,
    now: datetime,
) -> Placement:
    """No step-up: an emergency stop must be instant."""
    hold = draft_hold(scope)
    actor.require(Permission.HOLD if hold.project else Permission.HOLD_ORGANISATION, hold.project)
    if cancel_active:
        actor.require(Permission.CANCEL, hold.project)
    hold.reason = checked_text("reason", reason, shortest=3, longest=500)
    if not timedelta(seconds=1) <= duration <= LONGEST_HOLD:
        raise InvalidArgument.of("duration", "A hold lasts from 1 second to 72 hours.")
    hold.cancel_active, hold.placed_at, hold.expires_at = cancel_active, now, now + duration
    hold.placed_by, hold.placed_by_name, hold.placed_by_user = actor.principal, actor.name, actor.user

    def place() -> UUID:
        admission.suspend_admission()
        hold.save(force_insert=True)
        detail = {
            "reason": hold.reason,
            "expires_at": hold.expires_at.isoformat(),
            "cancel_active": cancel_active,
        }
        record(actor, "hold.place", hold.project, str(hold), hold=str(hold.pk), **detail)
        return hold.pk

    hold_id, _ = idempotency.once(
        place,
        actor=actor,
        project=hold.project.slug if hold.project else "",
        call="PlaceHold",
        key=idempotency_key,
        body=[hold.environment_id, hold.pipeline_id, hold.reason, duration.total_seconds(), cancel_active],
    )
    placed = Hold.objects.get(pk=hold_id)
    # A replay that comes after the hold has ended must not cancel the runs that have started since.
    counts = _cancel_runs_in_flight(placed, actor, now) if cancel_active and placed.is_in_force(now) else {}
    _look_again_at_waiting_runs(placed, now)
    return Placement(placed, **counts)


def may_release(hold: Hold, actor: Actor) -> bool:
    """Step-up aside."""
    is_own = actor.user is not None and hold.placed_by_user_id == actor.user.pk
    return actor.can(Permission.RELEASE_OWN_HOLD if is_own else Permission.RELEASE_ANY_HOLD, hold.project)


def release_hold(
    hold: Hold, *, reason: str = "", idempotency_key: str = "", actor: Actor, now: datetime
) -> Hold:
    actor.require(Permission.RELEASE_OWN_HOLD, hold.project)
    if not may_release(hold, actor):
        raise PermissionDenied(
            f"Only {hold.placed_by_name}, who placed this hold, or an admin may release it."
        )
    actor.require_step_up()
    reason = checked_text("reason", reason, longest=500) or "released early"
    with transaction.atomic():
        idempotency.reserve(
            actor=actor,
            project=hold.project.slug if hold.project else "",
            call="ReleaseHold",
            key=idempotency_key,
            body=[str(hold.pk), reason],
        )
        hold = Hold.objects.select_for_update().get(pk=hold.pk)
        if hold.released_by == actor.principal:
            return hold  # the same person's repeat
        if not hold.is_in_force(now):
            raise FailedPrecondition("This hold has already ended. Reload to see how.", reason="hold_ended")
        _end(hold, "hold.release", reason, actor, now)
    _look_again_at_waiting_runs(hold, now)
    return hold


@due_at(Hold.objects.filter(released_at=None), "expires_at")
def expire_holds(now: datetime) -> None:
    expired = Hold.objects.filter(released_at=None, expires_at__lte=now)
    for hold in expired:
        with transaction.atomic():
            if expired.select_for_update().filter(pk=hold.pk).first():
                _end(hold, "hold.expire", "expired", EXPIRY, hold.expires_at)
        _look_again_at_waiting_runs(hold, now)


def _end(hold: Hold, action: str, reason: str, actor: Actor, at: datetime) -> None:
    hold.released_at, hold.release_reason = at, reason
    hold.released_by, hold.released_by_name = actor.principal, actor.name
    hold.save()
    record(actor, action, hold.project, str(hold), hold=str(hold.pk), reason=reason)


def _look_again_at_waiting_runs(hold: Hold, now: datetime) -> None:
    waiting = hold.runs_in_scope().filter(status__in=WAITING)
    admission.admit_pipelines(waiting.values_list("pipeline", flat=True), now=now)


def _cancel_runs_in_flight(hold: Hold, actor: Actor, now: datetime) -> dict[str, int]:
    counts: Counter[str] = Counter()
    in_flight = hold.runs_in_scope().filter(status__in=[RunStatus.ADMITTED, RunStatus.RUNNING])
    for run in in_flight.select_related("project"):
        if not actor.can(Permission.CANCEL, run.project):
            counts["runs_not_permitted"] += 1
            continue
        try:
            _, stopped = cancel_run(
                run, reason=hold.reason, cancel_class=CancelClass.HOLD_EMERGENCY, actor=actor, now=now
            )
        except DatabaseError:
            logger.exception("Could not cancel run %s", run.pk)
            counts["runs_not_cancelled"] += 1
        else:
            counts["runs_cancelled"] += stopped
    return counts
