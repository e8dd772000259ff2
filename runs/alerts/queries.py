from django.db.models import Q, QuerySet

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.errors import InvalidArgument
from console.projects.queries import get_environment, get_project
from pipelines.queries import get_pipeline
from runs.alerts.models import Channel, Incident, Scope

SCOPE = ("project", "environment__project", "pipeline")


def visible_incidents(actor: Actor) -> QuerySet[Incident]:
    """Those of the actor's projects, and those of the whole organisation, which bear on every project."""
    incidents = Incident.objects.defer("outstanding")
    in_own_projects = actor.sees("project")
    return incidents.filter(in_own_projects | Q(project=None)) if in_own_projects else incidents


def open_among(incidents: QuerySet[Incident]) -> QuerySet[Incident]:
    return incidents.filter(ended_at=None).order_by("-began_at", "-pk")


def ended_among(incidents: QuerySet[Incident]) -> QuerySet[Incident]:
    return incidents.filter(ended_at__isnull=False).order_by("-ended_at", "-began_at")


def managed_channels(actor: Actor) -> QuerySet[Channel]:
    channels = Channel.objects.filter(actor.holds(Permission.MANAGE, "project"))
    return channels.select_related(*SCOPE).order_by("name", "pk")


def get_scope(actor: Actor, path: str) -> Scope:
    """From shop, shop/dev or shop/dev/orders. Empty is the whole organisation."""
    names = path.split("/") if path else []
    if len(names) > 3 or not all(names):
        raise InvalidArgument.of(
            "scope", "Give PROJECT, PROJECT/ENVIRONMENT or PROJECT/ENVIRONMENT/PIPELINE."
        )
    if len(names) < 2:
        return get_project(actor, names[0]) if names else None
    environment = get_environment(actor, names[0], names[1])
    return get_pipeline(environment, names[2]) if len(names) == 3 else environment
