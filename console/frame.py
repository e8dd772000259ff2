"""What the frame around every page needs to know."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.urls import reverse

from console import preferences
from console.accounts.roles import Permission
from console.pages import PageRequest, environment_url
from console.projects.models import Environment
from console.projects.queries import visible_environments


@dataclass(frozen=True)
class Section:
    label: str
    icon: str
    route: str
    also: tuple[str, ...] = ()  # the routes of the pages below it
    in_environment: bool = True
    needs: Permission | None = None  # in any project; without it the menu leaves the section out


ADMIN = Section("Admin", "settings", "admin", in_environment=False, needs=Permission.MANAGE)
SECTIONS = (
    Section(
        "Pipelines",
        "workflow",
        "pipelines",
        (
            *("pipeline", "pipeline-files", "pipeline-file", "pipeline-design", "pipeline-spec", "start"),
            *("pipeline-schedule", "pipeline-partitions", "new-backfill", "backfill"),
            *("pipeline-triggers", "new-endpoint", "rotate-endpoint", "delete-endpoint"),
        ),
    ),
    Section("Runs", "list-video", "runs", ("run", "repair")),
    Section("Tables", "table-2", "tables", ("table",)),
    Section("Holds", "circle-pause", "holds", ("hold", "place-hold"), in_environment=False),
    Section("Revisions", "git-commit-horizontal", "revisions"),
    ADMIN,
)


class Frame:
    """Lazy, so that a partial which shows none of it costs no query."""

    def __init__(self, request: PageRequest) -> None:
        self.request = request

    @cached_property
    def environments(self) -> list[Environment]:
        return list(visible_environments(self.request.actor))

    @cached_property
    def environment(self) -> Environment | None:
        """The page's own, or else the one seen last, or else the first."""
        if self.request.environment:
            return self.request.environment
        last = self.request.COOKIES.get(preferences.ENVIRONMENT_COOKIE)
        by_id = {str(environment.pk): environment for environment in self.environments}
        return by_id.get(last or "") or next(iter(self.environments), None)

    @cached_property
    def section(self) -> Section | None:
        if self.request.path.startswith(reverse(ADMIN.route)):
            return ADMIN
        route = self.request.resolver_match and self.request.resolver_match.url_name
        return next((section for section in SECTIONS if route in (section.route, *section.also)), None)

    def menu(self) -> Iterator[tuple[Section, str]]:
        for section in SECTIONS:
            if section.needs and not self.request.actor.can_somewhere(section.needs):
                continue
            if not section.in_environment:
                yield section, reverse(section.route)
            elif self.environment:
                yield section, environment_url(section.route, self.environment)

    def switcher(self) -> list[tuple[Environment, str]]:
        """Each environment, with the address of this same section in it."""
        route = self.section.route if self.section and self.section.in_environment else "pipelines"
        return [(environment, environment_url(route, environment)) for environment in self.environments]

    @cached_property
    def can(self) -> dict[str, bool]:
        """For templates: `frame.can.run`, `frame.can.read_file`, and so on, in the environment's project."""
        project = self.environment.project if self.environment else None
        return {
            permission.name.lower(): self.request.actor.can(permission, project) for permission in Permission
        }


def frame(request: PageRequest) -> dict[str, Any]:
    return {"frame": Frame(request), "theme": preferences.theme_of(request), "themes": preferences.THEMES}
