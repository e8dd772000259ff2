"""The pages of the Admin section, and who may open each."""

from dataclasses import dataclass

from console.accounts.actors import Actor
from console.accounts.roles import Permission


@dataclass(frozen=True)
class Tab:
    label: str
    route: str
    permission: Permission = Permission.MANAGE
    whole_organisation: bool = False  # otherwise the permission in one project is enough

    def is_open_to(self, actor: Actor) -> bool:
        if self.whole_organisation:
            return actor.can(self.permission, None)
        return actor.can_somewhere(self.permission)


TABS = (
    Tab("People", "people", whole_organisation=True),
    Tab("Groups", "groups", whole_organisation=True),
    Tab("Roles", "roles"),
    Tab("Service principals", "services"),
    Tab("Projects", "projects"),
    Tab("Workers", "processes"),
    Tab("Alert channels", "channels"),
    Tab("Rates", "rates", whole_organisation=True),
    Tab("Audit log", "audit", Permission.READ_AUDIT),
)


def tabs_for(actor: Actor) -> list[Tab]:
    return [tab for tab in TABS if tab.is_open_to(actor)]
