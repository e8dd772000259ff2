"""The API's calls about emergency holds."""

from datetime import datetime, timedelta

from django.db.models import Q

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import require_fields, timestamp
from console.api.paging import Pager
from console.api.targets import named_environment, named_project
from console.errors import InvalidArgument, NotFound
from console.projects.models import Environment, Project
from console.projects.queries import get_environment
from holds import actions, queries
from holds.models import Hold, Holds
from pipelines.queries import get_pipeline


def place_hold(
    request: messages.PlaceHoldRequest, *, actor: Actor, now: datetime
) -> messages.PlaceHoldResponse:
    try:
        placement = actions.place_hold(
            _scope(request, actor),
            reason=request.reason,
            duration=timedelta(seconds=request.expires_in_seconds),
            cancel_active=request.cancel_active,
            idempotency_key=request.idempotency_key,
            actor=actor,
            now=now,
        )
    except InvalidArgument as refusal:
        if "duration" in refusal.fields:
            refusal.fields["expiresInSeconds"] = refusal.fields.pop("duration")
        raise
    return placement_message(placement, now=now)


def list_holds(
    request: messages.ListHoldsRequest, *, actor: Actor, now: datetime
) -> messages.ListHoldsResponse:
    project = named_project(request.project, Permission.READ, actor)
    environment = get_environment(actor, project.slug, request.environment) if request.environment else None
    holds = bearing_on(queries.visible_holds(actor), project, environment)
    if request.active_only:
        holds = holds.in_force(now)
    pager = Pager(request)
    if pager.after:
        placed_at, hold_id = pager.after
        holds = holds.filter(placed_at__lte=placed_at).exclude(placed_at=placed_at, pk__gte=hold_id)
    page, token = pager.page(holds, lambda hold: [hold.placed_at.isoformat(), hold.pk.hex])
    return messages.ListHoldsResponse(
        holds=[hold_message(hold, now=now) for hold in page], next_page_token=token
    )


def release_hold(
    request: messages.ReleaseHoldRequest, *, actor: Actor, now: datetime
) -> messages.ReleaseHoldResponse:
    project = named_project(request.project, Permission.RELEASE_OWN_HOLD, actor) if request.project else None
    require_fields(request, "hold_id", "idempotency_key")
    hold = queries.get_hold(actor, request.hold_id)
    if hold.project != project:
        raise NotFound("The hold is not there. Name its own project, or none if it is on the organisation.")
    hold = actions.release_hold(
        hold, reason=request.reason, idempotency_key=request.idempotency_key, actor=actor, now=now
    )
    return messages.ReleaseHoldResponse(hold=hold_message(hold, now=now))


def bearing_on(holds: Holds, project: Project, environment: Environment | None) -> Holds:
    """Those that cover any part of the project, or of this environment of it."""
    holds = holds.filter(Q(project=None) | Q(project=project))
    return holds.filter(Q(environment=None) | Q(environment=environment)) if environment else holds


def placement_message(placement: actions.Placement, *, now: datetime) -> messages.PlaceHoldResponse:
    return messages.PlaceHoldResponse(
        hold=hold_message(placement.hold, now=now),
        runs_cancelled=placement.runs_cancelled,
        runs_not_cancelled=placement.runs_not_cancelled,
        runs_not_permitted=placement.runs_not_permitted,
    )


def hold_message(hold: Hold, *, now: datetime) -> messages.Hold:
    return messages.Hold(
        id=str(hold.pk),
        kind="emergency",
        reason=hold.reason,
        scope=hold.scope,
        project=hold.project.slug if hold.project else "",
        environment=hold.environment.name if hold.environment else "",
        pipeline=hold.pipeline.name if hold.pipeline else "",
        placed_by=hold.placed_by,
        placed_at=timestamp(hold.placed_at),
        expires_at=timestamp(hold.expires_at),
        cancel_active=hold.cancel_active,
        active=hold.is_in_force(now),
        released_at=timestamp(hold.released_at),
        released_by=hold.released_by,
        release_reason=hold.release_reason,
    )


def _scope(request: messages.PlaceHoldRequest, actor: Actor) -> actions.Scope:
    if request.environment or request.pipeline:
        # Refuses a request with no project, which must not widen into a hold on everything.
        environment = named_environment(request.project, request.environment, Permission.HOLD, actor)
        return get_pipeline(environment, request.pipeline) if request.pipeline else environment
    return named_project(request.project, Permission.HOLD, actor) if request.project else None


CALLS = {"PlaceHold": place_hold, "ListHolds": list_holds, "ReleaseHold": release_hold}
