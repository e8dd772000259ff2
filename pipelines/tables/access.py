"""What a Layer's or a Table's `access` lets one person see. Their role must allow it as well."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from console.accounts.actors import Actor
from console.projects.models import Environment
from pipelines.plane.restrictions import UNRESTRICTED, Restriction, Restrictions
from pipelines.spec.plans import AccessPlan


@dataclass(frozen=True)
class Access:
    """For one request. It asks the database when it is first asked, and never again."""

    actor: Actor
    environment: Environment
    is_exempt: bool = False

    def may_read(self, table: str) -> bool:
        return not self.to(table).is_closed

    def hidden_columns(self, table: str) -> frozenset[str]:
        """In lower case."""
        return self.to(table).hidden_columns

    def to(self, table: str) -> Restriction:
        return self.restrictions.of(table)

    @cached_property
    def restricts_anything(self) -> bool:
        limits = self.restrictions
        return bool(limits.closed_layers) or any(each.limits_anything for each in limits.tables.values())

    @cached_property
    def restrictions(self) -> Restrictions:
        if self.is_exempt:
            return UNRESTRICTED
        layers = self.environment.layers.filter(readers__isnull=False).values_list("name", "readers")
        tables = self.environment.tables.filter(access__isnull=False).values_list("name", "access")
        return Restrictions(
            closed_layers=frozenset(name for name, readers in layers if not self._is_among(readers)),
            tables={name: self._restriction(AccessPlan.model_validate(plan)) for name, plan in tables},
        )

    @cached_property
    def _principals(self) -> frozenset[str]:
        """A service principal is none of those that a policy can name."""
        user = self.actor.user
        return frozenset([f"user:{user.username}", *map(str, user.groups.all())] if user else ())

    def _is_among(self, principals: Collection[str] | None) -> bool:
        return principals is None or not self._principals.isdisjoint(principals)

    def _restriction(self, plan: AccessPlan) -> Restriction:
        conditions = tuple(policy.where for policy in plan.rows or () if self._is_among(policy.to))
        is_every_row = plan.rows is None or any(each.strip().lower() == "true" for each in conditions)
        hidden = (name.lower() for name, viewers in plan.columns.items() if not self._is_among(viewers))
        return Restriction(
            is_closed=not self._is_among(plan.read),
            conditions=None if is_every_row else conditions,
            hidden_columns=frozenset(hidden),
        )


def access_of(actor: Actor, environment: Environment) -> Access:
    return Access(actor, environment, is_exempt=actor.kind == "system")
