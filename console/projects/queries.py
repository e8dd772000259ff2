from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.errors import InvalidArgument, NotFound
from console.projects.models import Environment, Project


def visible_environments(actor: Actor) -> QuerySet[Environment]:
    environments = Environment.objects.select_related("project").order_by("project__slug", "name")
    return environments.filter(actor.sees("project"))


def projects_where(actor: Actor, permission: Permission) -> QuerySet[Project]:
    return Project.objects.filter(actor.holds(permission, "pk"))


def get_project(actor: Actor, slug: str) -> Project:
    project = Project.objects.filter(actor.sees("pk"), slug=slug).first()
    if project is None:
        raise NotFound(f"There is no project {slug!r} that you can see.")
    return project


def get_environment(actor: Actor, slug: str, name: str = "") -> Environment:
    """The name may be left out when the project has one environment."""
    environments = list(visible_environments(actor).filter(project__slug=slug))
    if not environments:
        raise NotFound(f"There is no project {slug!r} that you can see.")
    names = ", ".join(environment.name for environment in environments)
    if not name and len(environments) > 1:
        raise InvalidArgument.of("environment", f"Name one of the environments of {slug}: {names}.")
    for environment in environments:
        if name in ("", environment.name):
            return environment
    raise NotFound(f"Project {slug} has no environment {name!r}. It has {names}.")
