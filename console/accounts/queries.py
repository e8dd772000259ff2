from datetime import datetime

from django.db.models import Case, F, Q, QuerySet, When

from console.accounts.actors import Actor
from console.accounts.models import RoleGrant, ServicePrincipal, Token, User
from console.accounts.roles import Permission
from console.errors import NotFound
from console.text import checked_text


def get_user(name: str) -> User:
    user = User.objects.filter(username=checked_text("name", name, longest=150)).first()
    if user is None:
        raise NotFound(f"Nobody is named {name!r}. Add them with `headrace user add`.")
    return user


def in_order(grants: QuerySet[RoleGrant]) -> QuerySet[RoleGrant]:
    """The organisation's, then each project's; within each, people's before groups'."""
    return grants.select_related("project", "user", "group").order_by(
        F("project__slug").asc(nulls_first=True), F("user__username").asc(nulls_last=True), "group__name"
    )


def grants_of(user: User) -> QuerySet[RoleGrant]:
    return in_order(user.held_grants())


def managed_grants(actor: Actor) -> QuerySet[RoleGrant]:
    return in_order(RoleGrant.objects.filter(actor.holds(Permission.MANAGE, "project")))


def managed_services(actor: Actor) -> QuerySet[ServicePrincipal]:
    managed = ServicePrincipal.objects.filter(actor.holds(Permission.MANAGE, "project"))
    return managed.select_related("project")


def lasting_tokens() -> QuerySet[Token]:
    """All but the short-lived ones, newest first."""
    tokens = Token.objects.exclude(kind=Token.Kind.EXCHANGED)
    return tokens.select_related("user", "service__project").order_by("-pk")


def visible_tokens(actor: Actor) -> QuerySet[Token]:
    if actor.can(Permission.MANAGE, None):
        return lasting_tokens()
    own = Q(user__isnull=False, user=actor.user)
    return lasting_tokens().filter(own | Q(service__in=managed_services(actor)))


def tokens_of(holder: User | ServicePrincipal, *, now: datetime) -> QuerySet[Token]:
    """Those that still work come first."""
    tokens = holder.tokens.exclude(kind=Token.Kind.EXCHANGED)
    marked = tokens.annotate(works=Case(When(is_working(now), then=True), default=False))
    return marked.order_by("-works", "-pk")


def is_working(now: datetime) -> Q:
    return Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=now))
