import re

from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import AlreadyExists, InvalidArgument
from console.projects.models import Environment, Project
from console.text import checked_text

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


@transaction.atomic
def follow(
    slug: str, name: str, *, source: str, branch: str, replace: bool = False, actor: Actor
) -> Environment:
    """Make the environment follow a branch of `source`, or with no branch the folder `source`."""
    # Whoever chooses a source can run code on the workers, so a project's own admin is not enough.
    actor.require(Permission.MANAGE, None)
    _check_name("slug", slug)
    _check_name("environment", name)
    source = checked_text("source", source, shortest=1, longest=2000)
    branch = checked_text("branch", branch, longest=255)
    project, _ = Project.objects.get_or_create(slug=slug)
    environment, created = Environment.objects.get_or_create(
        project=project, name=name, defaults={"source": source, "branch": branch}
    )
    if not created:
        if (environment.source, environment.branch) == (source, branch):
            return environment
        if not replace:
            raise AlreadyExists(
                f"{environment} already follows {environment.shown_source} {environment.branch}".rstrip()
                + ". Choose another name with `headrace project add SOURCE --slug NAME`, "
                "or add --replace if the project has moved."
            )
        environment.source, environment.branch = source, branch
        environment.save()
    record(actor, "project.follow", project, str(environment), source=environment.shown_source, branch=branch)
    return environment


def _check_name(field: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidArgument.of(
            field, f"The {field} must be 1 to 63 lower-case letters, digits, hyphens or underscores."
        )
