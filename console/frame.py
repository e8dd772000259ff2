"""What the frame around every page needs to know."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urljoin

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
    also: tuple[str, ...] = ()  # where else its pages are, apart from under its own address
    in_environment: bool = True
    needs: Permission | None = (
        None  # in the page's project, or else in any; without it the menu leaves the section out
    )
    on_tab_bar: bool = False  # a phone has room for four, and keeps the rest under More


SECTIONS = (
    Section("Overview", "layout-dashboard", "overview", on_tab_bar=True),
    Section("Pipelines", "workflow", "pipelines", ("/backfills/",), on_tab_bar=True),
    Section("Runs", "list-video", "runs", ("/runs/",), on_tab_bar=True),
    Section("Streams", "waves-horizontal", "streams"),
    Section("Logs", "text-search", "log-search"),
    Section("Tables", "table-2", "tables"),
    Section("Volumes", "hard-drive", "volumes"),
    Section("Lineage", "waypoints", "lineage"),
    Section("Query", "square-terminal", "query", needs=Permission.QUERY),
    Section("Holds", "circle-pause", "holds", ("hold/",), in_environment=False, on_tab_bar=True),
    Section("Alerts", "bell", "incidents", in_environment=False),
    Section("Revisions", "git-commit-horizontal", "revisions"),
    Section("Admin", "settings", "admin", in_environment=False, needs=Permission.MANAGE),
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
        home = environment_url("environment", self.environment) if self.environment else "/"
        for section, address in self.menu:
            if self.request.path.startswith((address, *(urljoin(home, other) for other in section.also))):
                return section
        return None

    @cached_property
    def menu(self) -> list[tuple[Section, str]]:
        return [
            (section, address)
            for section in SECTIONS
            if (address := self._address_of(section, self.environment))
        ]

    def _address_of(self, section: Section, environment: Environment | None) -> str:
        """Empty if there is no such page for this person."""
        actor, needs = self.request.actor, section.needs
        if not section.in_environment:
            return reverse(section.route) if not needs or actor.can_somewhere(needs) else ""
        if environment and (not needs or actor.can(needs, environment.project)):
            return environment_url(section.route, environment)
        return ""

    def switcher(self) -> list[tuple[Environment, str]]:
        """Each environment, with the address of this same section in it."""
        section = self.section if self.section and self.section.in_environment else SECTIONS[0]
        return [
            (
                environment,
                self._address_of(section, environment) or self._address_of(SECTIONS[0], environment),
            )
            for environment in self.environments
        ]

    @cached_property
    def can(self) -> dict[str, bool]:
        """For templates: `frame.can.run`, `frame.can.read_file`, and so on, in the environment's project."""
        project = self.environment.project if self.environment else None
        return {
            permission.name.lower(): self.request.actor.can(permission, project) for permission in Permission
        }


def frame(request: PageRequest) -> dict[str, Any]:
    return {"frame": Frame(request), "theme": preferences.theme_of(request), "themes": preferences.THEMES}
