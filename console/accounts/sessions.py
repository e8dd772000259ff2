"""The person behind a console request, and their step-up."""

from datetime import datetime, timedelta

from django.contrib.auth import authenticate
from django.http import HttpRequest

from console.accounts.actors import Actor
from console.accounts.models import User
from console.accounts.throttling import LockedOut, is_locked_out
from console.audit.actions import record
from console.errors import InvalidArgument

STEP_UP_LASTS = timedelta(minutes=5)
_STEP_UP_KEY = "stepped_up_until"


def actor_of(request: HttpRequest, *, now: datetime) -> Actor:
    assert isinstance(request.user, User)
    return Actor.of_user(request.user, stepped_up=now.timestamp() < request.session.get(_STEP_UP_KEY, 0))


def step_up(request: HttpRequest, password: str, *, now: datetime) -> Actor:
    """Check the signed-in person's password again. Signing in does not count."""
    actor = actor_of(request, now=now)
    if authenticate(request, username=actor.name, password=password) is None:
        if is_locked_out(request):
            raise LockedOut
        raise InvalidArgument.of("password", "That is not your password. Try again.")
    record(actor, "user.step_up", None, actor.name)
    request.session[_STEP_UP_KEY] = (now + STEP_UP_LASTS).timestamp()
    return actor_of(request, now=now)
