import os
import secrets

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.models import RoleGrant, User
from console.accounts.roles import Permission, Role
from console.audit.actions import record
from console.errors import InvalidArgument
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
    owner = User.objects.filter(username=FIRST_OWNER).first()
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


@transaction.atomic
def grant_role(user: User, role: str, project: Project | None, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE, project)
    if role == Role.OWNER or user.grants.filter(project=project, role=Role.OWNER).exists():
        actor.require(Permission.MANAGE_OWNERS, project)
    RoleGrant.objects.update_or_create(user=user, project=project, defaults={"role": role})
    record(actor, "role.grant", project, user.username, role=role)


def set_password(user: User, password: str, *, actor: Actor) -> None:
    is_owner = user.grants.filter(role=Role.OWNER).exists()
    actor.require(Permission.MANAGE_OWNERS if is_owner else Permission.MANAGE, None)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InvalidArgument.of("password", " ".join(error.messages)) from None
    _store_password(user, password, actor)


def _store_password(user: User, password: str, actor: Actor) -> None:
    user.set_password(password)  # slow by design, so it stays outside the transaction
    with transaction.atomic():
        user.save(update_fields=["password"])
        record(actor, "user.set_password", None, user.username)
