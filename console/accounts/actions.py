"""People and their roles. Nobody gives a permission that they do not hold, and one owner always remains."""

import os
import secrets
from datetime import datetime

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.models import Group, RoleGrant, User
from console.accounts.roles import PERMISSIONS, Permission, Role
from console.accounts.throttling import lift_lock_out
from console.audit.actions import record
from console.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from console.projects.models import Project

FIRST_OWNER = "admin"
_SETUP = Actor.system("setup")


def ensure_owner() -> None:
    """Create the first owner. Their password waits for a console to start, where someone will read it."""
    if not User.objects.exists():
        with transaction.atomic():
            owner = add_user(FIRST_OWNER, password=None, role=Role.OWNER, project=None, actor=_SETUP)
            if password := os.environ.get("HEADRACE_ADMIN_PASSWORD"):
                _store_password(owner, password, _SETUP)


def give_owner_a_password() -> str | None:
    """The first owner's new random password, or None if there is nothing to show."""
    owner = User.objects.filter(username=FIRST_OWNER, is_active=True).first()
    if owner is None or owner.has_usable_password():
        return None
    chosen = os.environ.get("HEADRACE_ADMIN_PASSWORD")
    password = chosen or random_password()
    _store_password(owner, password, _SETUP)
    return None if chosen else password


def random_password() -> str:
    return "-".join(secrets.token_hex(3) for _ in range(4))


@transaction.atomic
def add_user(
    username: str, *, password: str | None, role: str, project: Project | None, actor: Actor
) -> User:
    actor.require(Permission.MANAGE, None)
    user = User(username=username)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise InvalidArgument.of("username", " ".join(error.messages)) from None
    user.save()
    record(actor, "user.add", None, user.username)
    grant_role(user, role, project, actor=actor)
    if password is not None:
        set_password(user, password, actor=actor)
    return user


def require_authority_over(user: User, *, actor: Actor) -> None:
    """Whoever sets a person's password can become them, so must already hold all that they hold."""
    actor.require(Permission.MANAGE, None)
    for grant in user.grants.filter(role=Role.OWNER).select_related("project"):
        _require_owner(user, grant.project, actor)


@transaction.atomic
def disable_user(user: User, *, actor: Actor, now: datetime) -> None:
    """Their password, sessions and tokens end for good. Their roles and groups wait for their return."""
    require_authority_over(user, actor=actor)
    _require_another_owner(user)
    if user == actor.user:
        raise FailedPrecondition("You cannot disable yourself. Ask another admin.")
    if not user.is_active:
        return
    user.is_active = False
    user.set_unusable_password()  # a session is tied to the password that it began with
    user.save(update_fields=["is_active", "password"])
    user.tokens.filter(revoked_at=None).update(revoked_at=now)
    record(actor, "user.disable", None, user.username)


@transaction.atomic
def enable_user(user: User, *, password: str, actor: Actor) -> None:
    require_authority_over(user, actor=actor)
    if user.is_active:
        raise FailedPrecondition(f"{user} is already enabled.")
    user.is_active = True
    user.save(update_fields=["is_active"])
    record(actor, "user.enable", None, user.username)
    set_password(user, password, actor=actor)


@transaction.atomic
def grant_role(holder: User | Group, role: str, project: Project | None, *, actor: Actor) -> None:
    """Replaces the role that the holder had there."""
    actor.require(Permission.MANAGE, project)
    if role not in PERMISSIONS:
        raise InvalidArgument.of("role", f"Choose one of the roles {', '.join(Role.values)}.")
    actor.require_all(PERMISSIONS[role], project)
    if role == Role.OWNER and isinstance(holder, Group):
        raise InvalidArgument.of("role", "A group cannot be an owner. Make each person an owner by name.")
    if role != Role.OWNER:
        _check_loss(holder, project, actor)
    holder.grants.update_or_create(project=project, defaults={"role": role})
    record(actor, "role.grant", project, str(holder), role=role)


@transaction.atomic
def revoke_role(holder: User | Group, project: Project | None, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE, project)
    _check_loss(holder, project, actor)
    if grant := holder.grants.filter(project=project).first():
        grant.delete()
        record(actor, "role.revoke", project, str(holder), role=grant.role)


def set_password(user: User, password: str, *, actor: Actor) -> None:
    """Set someone else's password. It signs them out, and lifts any lock-out."""
    require_authority_over(user, actor=actor)
    if user == actor.user:
        raise FailedPrecondition("Change your own password on your account page.")
    if not user.is_active:
        raise FailedPrecondition(f"{user} is disabled. Enable them first.")
    _check_strength("password", user, password)
    _store_password(user, password, actor)


def change_own_password(password: str, *, actor: Actor) -> None:
    actor.require_step_up()
    assert actor.user is not None  # only a person steps up
    _check_strength("new_password", actor.user, password)
    _store_password(actor.user, password, actor)


def _check_loss(holder: User | Group, project: Project | None, actor: Actor) -> None:
    """May the holder lose the role that they have there?"""
    if isinstance(holder, User) and holder.grants.filter(project=project, role=Role.OWNER).exists():
        _require_owner(holder, project, actor)
        if project is None:
            _require_another_owner(holder)


def _require_owner(user: User, project: Project | None, actor: Actor) -> None:
    if not actor.can(Permission.MANAGE_OWNERS, project):
        raise PermissionDenied(f"{user} is an owner, so only an owner can do this.")


def _require_another_owner(user: User) -> None:
    # Locking the people as well as their roles makes two owners who remove each other take turns.
    owners = RoleGrant.objects.filter(project=None, role=Role.OWNER, user__is_active=True)
    locked = owners.select_related("user").select_for_update().order_by("pk")
    if [grant.user for grant in locked] == [user]:
        raise FailedPrecondition(f"{user} is the last owner. Make someone else an owner first.")


def _check_strength(field: str, user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InvalidArgument.of(field, " ".join(error.messages)) from None


def _store_password(user: User, password: str, actor: Actor) -> None:
    user.set_password(password)  # slow by design, so it stays outside the transaction
    with transaction.atomic():
        user.save(update_fields=["password"])
        lift_lock_out(user.username)
        record(actor, "user.set_password", None, user.username)
