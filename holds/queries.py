from collections.abc import Sequence
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db.models import Q

from console.accounts.actors import Actor
from console.errors import NotFound
from holds.caps import CAP_ID_PREFIX
from holds.models import Hold, Holds
from pipelines.models import Pipeline


def visible_holds(actor: Actor) -> Holds:
    """Those of the actor's projects, and those on the whole organisation, which bear on every project."""
    holds = Hold.objects.select_related("project", "environment__project", "pipeline").order_by(
        "-placed_at", "-pk"
    )
    in_own_projects = actor.sees("project")
    return holds.filter(in_own_projects | Q(project=None)) if in_own_projects else holds


def get_hold(actor: Actor, hold_id: object) -> Hold:
    if str(hold_id).startswith(CAP_ID_PREFIX):
        raise NotFound("That is a spend cap, which is not released. Raise the pipeline's budget.monthlyUsd.")
    try:
        return visible_holds(actor).get(pk=str(hold_id))
    except (Hold.DoesNotExist, ValidationError):
        raise NotFound("There is no such hold that you can see. Check its id.") from None


def longest_holds_on(pipelines: Sequence[Pipeline], now: datetime) -> dict[int, Hold]:
    """By pipeline id. Of several holds, the one that lasts longest says best how long a run may wait."""
    holds = Hold.objects.in_force(now).order_by("expires_at", "pk")
    return {pipeline.pk: hold for hold in holds for pipeline in pipelines if hold.covers(pipeline)}
