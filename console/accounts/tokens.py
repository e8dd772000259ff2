"""Bearer credentials: people's tokens, and service principals with their secrets."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction

from console.accounts.actions import require_authority_over
from console.accounts.actors import Actor
from console.accounts.models import ServicePrincipal, Token, User
from console.accounts.names import check_name
from console.accounts.roles import SERVICE_PERMISSIONS, Permission
from console.audit.actions import record
from console.errors import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    PermissionDenied,
    Unauthenticated,
)
from console.projects.models import Project
from console.text import checked_text

LONGEST_LIFETIME = timedelta(days=3650)
EXCHANGED_LIFETIME = timedelta(hours=1)
LAST_USE_PRECISION = timedelta(minutes=5)

# A fixed prefix lets a secret scanner find a token that was committed by mistake.
_PREFIXES = {
    Token.Kind.PERSONAL: "hrp",
    Token.Kind.AGENT: "hra",
    Token.Kind.SECRET: "hrs",
    Token.Kind.EXCHANGED: "hrx",
}
_SHAPE = re.compile(r"hr[a-z]_[0-9a-f]{64}")


def actor_for_bearer(secret: str, *, now: datetime) -> Actor:
    """Raises Unauthenticated. No bearer is ever stepped up."""
    token = _working_token(secret, now)
    _note_use(token, now)
    holder = token.holder
    if isinstance(holder, ServicePrincipal):
        return Actor.of_service(holder)
    kind = "agent" if token.kind == Token.Kind.AGENT else "token"
    return replace(Actor.of_user(holder), principal=f"{kind}:{token.pk}")


@transaction.atomic
def create_token(
    user: User,
    *,
    name: str,
    agent: bool = False,
    lifetime: timedelta | None = None,
    actor: Actor,
    now: datetime,
) -> tuple[Token, str]:
    """With no lifetime it never expires."""
    # An admin's token for someone else would act in that person's name, with any role they gain later.
    # A token that made tokens would outlive its own expiry.
    if actor.kind != "system" and actor.principal != f"user:{user.pk}":
        raise PermissionDenied("People create their own tokens, signed in to the console.")
    if not user.is_active:
        raise FailedPrecondition(f"{user} is disabled. Enable them first.")
    name = checked_text("name", name, shortest=1, longest=100)
    kind = Token.Kind.AGENT if agent else Token.Kind.PERSONAL
    token = Token(kind=kind, name=name, user=user, expires_at=_expiry(lifetime, now))
    secret = _issue(token, now)
    _record(actor, "token.create", token)
    return token, secret


@transaction.atomic
def revoke_token(token: Token, *, actor: Actor, now: datetime) -> None:
    holder = token.holder
    if isinstance(holder, ServicePrincipal):
        actor.require(Permission.MANAGE, holder.project)
    elif holder != actor.user:
        require_authority_over(holder, actor=actor)
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=now):
        _record(actor, "token.revoke", token)


@transaction.atomic
def create_service_principal(
    name: str,
    *,
    project: Project | None,
    permissions: Iterable[str],
    lifetime: timedelta | None = None,
    actor: Actor,
    now: datetime,
) -> tuple[ServicePrincipal, str]:
    """Returns it with its first secret, which `lifetime` limits."""
    actor.require(Permission.MANAGE, project)
    check_name(name)
    granted = sorted(map(str, set(permissions)))
    if not granted or not set(granted) <= set(SERVICE_PERMISSIONS):
        raise InvalidArgument.of(
            "permissions", f"A service principal holds one or more of {', '.join(SERVICE_PERMISSIONS)}."
        )
    service, created = ServicePrincipal.objects.get_or_create(
        name=name,
        defaults={"project": project, "permissions": granted, "created_at": now, "created_by": actor.name},
    )
    if not created:
        raise AlreadyExists(f"There is already a service principal named {name}. Choose another name.")
    record(actor, "service.create", project, str(service), permissions=granted)
    return service, create_secret(service, lifetime=lifetime, actor=actor, now=now)[1]


@transaction.atomic
def create_secret(
    service: ServicePrincipal, *, lifetime: timedelta | None = None, actor: Actor, now: datetime
) -> tuple[Token, str]:
    """The other secrets keep working, so that one can be replaced without a gap."""
    actor.require(Permission.MANAGE, service.project)
    actor.require_all(map(Permission, service.permissions), service.project)
    token = Token(kind=Token.Kind.SECRET, service=service, expires_at=_expiry(lifetime, now))
    secret = _issue(token, now)
    _record(actor, "token.create", token)
    return token, secret


@transaction.atomic
def delete_service_principal(service: ServicePrincipal, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE, service.project)
    record(actor, "service.delete", service.project, str(service))
    service.delete()


@transaction.atomic
def exchange_secret(name: str, secret: str, *, now: datetime) -> tuple[Token, str]:
    """A short-lived token for the service principal `name`. It works only while the secret does."""
    presented = _working_token(secret, now)
    service = presented.service
    if service is None or service.name != name or presented.kind != Token.Kind.SECRET:
        raise Unauthenticated("Send a service principal's name and one of its secrets.")
    _note_use(presented, now)
    # Only an exchange adds these rows, so removing the old ones here bounds their number.
    Token.objects.filter(kind=Token.Kind.EXCHANGED, expires_at__lte=now).delete()
    expires_at = min(now + EXCHANGED_LIFETIME, presented.expires_at or now + EXCHANGED_LIFETIME)
    token = Token(kind=Token.Kind.EXCHANGED, service=service, exchanged_for=presented, expires_at=expires_at)
    exchanged = _issue(token, now)
    _record(Actor.of_service(service), "token.exchange", presented)
    return token, exchanged


def _working_token(secret: str, now: datetime) -> Token:
    tokens = Token.objects.select_related("user", "service", "exchanged_for")
    token = tokens.filter(digest=_digest(secret)).first() if _SHAPE.fullmatch(secret) else None
    if token is None:
        raise Unauthenticated("This token is not known here. Check that all of it was copied.")
    for link in filter(None, (token, token.exchanged_for)):
        if link.state(now) == "revoked":
            raise Unauthenticated("This token was revoked. Create a new one.")
        if link.state(now) == "expired":
            raise Unauthenticated("This token has expired. Create a new one.")
    if token.user and not token.user.is_active:
        raise Unauthenticated("This token's person is disabled. Ask an admin.")
    return token


def _note_use(token: Token, now: datetime) -> None:
    # A write on every call would queue readers behind SQLite's one write lock.
    if token.last_used_at is None or now - token.last_used_at >= LAST_USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)


def _issue(token: Token, now: datetime) -> str:
    secret = f"{_PREFIXES[Token.Kind(token.kind)]}_{secrets.token_hex(32)}"
    token.digest, token.ending, token.created_at = _digest(secret), secret[-4:], now
    token.save()
    return secret


def _digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add only latency.
    return hashlib.sha256(secret.encode()).hexdigest()


def _expiry(lifetime: timedelta | None, now: datetime) -> datetime | None:
    if lifetime is None:
        return None
    if not timedelta() < lifetime <= LONGEST_LIFETIME:
        raise InvalidArgument.of(
            "lifetime", f"A token's lifetime must be more than 0 and at most {LONGEST_LIFETIME.days} days."
        )
    return now + lifetime


def _record(actor: Actor, action: str, token: Token) -> None:
    project = token.service.project if token.service else None
    named = {"name": token.name} if token.name else {}
    record(actor, action, project, str(token.holder), token=token.pk, kind=token.kind, **named)
