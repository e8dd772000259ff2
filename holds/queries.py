from django.core.exceptions import ValidationError
from django.db.models import Q

from console.accounts.actors import Actor
from console.errors import NotFound
from holds.models import Hold, Holds


def visible_holds(actor: Actor) -> Holds:
    """Those of the actor's projects, and those on the whole organisation, which bear on every project."""
    holds = Hold.objects.select_related("project", "environment__project", "pipeline").order_by(
        "-placed_at", "-pk"
    )
    in_own_projects = actor.sees("project")
    return holds.filter(in_own_projects | Q(project=None)) if in_own_projects else holds


def get_hold(actor: Actor, hold_id: object) -> Hold:
    try:
        return visible_holds(actor).get(pk=str(hold_id))
    except (Hold.DoesNotExist, ValidationError):
        raise NotFound("There is no such hold that you can see. Check its id.") from None
