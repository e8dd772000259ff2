"""The project or environment that a request names, once the caller is known to hold a permission there."""

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.errors import InvalidArgument
from console.projects.models import Environment, Project
from console.projects.queries import get_environment, get_project


def named_project(slug: str, permission: Permission, actor: Actor) -> Project:
    if not slug:
        raise InvalidArgument.of("project", "The request needs project, the project's slug.")
    project = get_project(actor, slug)
    actor.require(permission, project)
    return project


def named_environment(slug: str, name: str, permission: Permission, actor: Actor) -> Environment:
    return get_environment(actor, named_project(slug, permission, actor).slug, name)
