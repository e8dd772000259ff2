"""Whoever is asking: every action takes an Actor and checks it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db.models import Q

from console.accounts.models import ServicePrincipal, User
from console.accounts.roles import PERMISSIONS, Permission
from console.errors import NotFound, PermissionDenied, StepUpRequired
from console.projects.models import Project


@dataclass(frozen=True)
class Actor:
    principal: str  # <kind>:<id>
    name: str
    permissions: Mapping[int | None, frozenset[Permission]]  # by project id; None is the organisation
    user: User | None = None
    stepped_up: bool = False

    @classmethod
    def of_user(cls, user: User, *, stepped_up: bool = False) -> "Actor":
        permissions: dict[int | None, frozenset[Permission]] = {}
        for grant in user.held_grants():
            permissions[grant.project_id] = PERMISSIONS[grant.role].union(
                permissions.get(grant.project_id, ())
            )
        return cls(f"user:{user.pk}", user.username, permissions, user, stepped_up)

    @classmethod
    def of_service(cls, service: ServicePrincipal) -> "Actor":
        permissions = {service.project_id: frozenset(map(Permission, service.permissions))}
        return cls(f"service:{service.pk}", str(service), permissions)

    @classmethod
    def system(cls, name: str) -> "Actor":
        return cls(f"system:{name}", f"system:{name}", {None: frozenset(Permission)})

    @property
    def kind(self) -> str:
        return self.principal.partition(":")[0]

    def can(self, permission: Permission, project: Project | None) -> bool:
        scopes = (None, project.pk) if project else (None,)
        return any(permission in self.permissions.get(scope, ()) for scope in scopes)

    def can_somewhere(self, permission: Permission) -> bool:
        return bool(self.scopes_with(permission))

    def scopes_with(self, permission: Permission) -> list[int | None]:
        return [scope for scope, held in self.permissions.items() if permission in held]

    def holds(self, permission: Permission, project_field: str) -> Q:
        """A filter for the rows of those projects where the actor holds this permission."""
        scopes = self.scopes_with(permission)
        return Q() if None in scopes else Q(**{f"{project_field}__in": scopes})

    def sees(self, project_field: str) -> Q:
        """A filter for the rows of those projects where the actor holds anything at all."""
        return Q() if None in self.permissions else Q(**{f"{project_field}__in": list(self.permissions)})

    def require(self, permission: Permission, project: Project | None) -> None:
        if self.can(permission, project):
            return
        if project and None not in self.permissions and project.pk not in self.permissions:
            raise NotFound(f"There is no project {project.slug!r} that you can see.")
        where = f"project {project.slug}" if project else "the organisation"
        raise PermissionDenied(f"You need {permission} in {where}. Ask an admin for a role that has it.")

    def require_somewhere(self, permission: Permission) -> None:
        if not self.can_somewhere(permission):
            raise PermissionDenied(f"You need {permission}. Ask an admin for a role that has it.")

    def require_all(self, permissions: Iterable[Permission], project: Project | None) -> None:
        """Called before giving permissions away: nobody gives what they do not hold."""
        for permission in sorted(permissions):
            self.require(permission, project)

    def require_step_up(self) -> None:
        if not self.stepped_up:
            raise StepUpRequired


CLI = Actor.system("cli")
