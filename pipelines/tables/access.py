"""What a Layer's or a Table's `access` lets one person see."""

from dataclasses import dataclass

from console.accounts.actors import Actor
from console.projects.models import Environment


@dataclass(frozen=True)
class Access:
    def may_read(self, table: str) -> bool:
        return True

    def hidden_columns(self, table: str) -> frozenset[str]:
        return frozenset()


def access_of(actor: Actor, environment: Environment) -> Access:
    return Access()
