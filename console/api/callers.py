"""Who is calling: the holder of a bearer token, or a person signed in to the console."""

from datetime import datetime

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_protect

from console.accounts.actors import Actor
from console.accounts.sessions import actor_of
from console.accounts.tokens import actor_for_bearer
from console.errors import PermissionDenied, Unauthenticated


def caller_of(request: HttpRequest, *, now: datetime) -> Actor:
    # A header that is wrong never falls back on the cookie: the call would act as someone else.
    if "Authorization" in request.headers:
        scheme, _, secret = request.headers["Authorization"].strip().partition(" ")
        if scheme.lower() == "bearer":
            return actor_for_bearer(secret.strip(), now=now)
    elif request.user.is_authenticated:
        _check_csrf(request)
        return actor_of(request, now=now)
    raise Unauthenticated("Send `Authorization: Bearer TOKEN`. `headrace token create` makes a token.")


def _check_csrf(request: HttpRequest) -> None:
    """A browser sends its cookie with another site's request too. It never adds a bearer token."""
    passed = HttpResponse()
    if csrf_protect(lambda request: passed)(request) is not passed:
        raise PermissionDenied(
            "A call with a session cookie needs the CSRF cookie's value in X-CSRFToken.", reason="csrf_failed"
        )
