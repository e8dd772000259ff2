"""Wrong passwords lock out the guesser, and not the person whose name they used.

Each name has two counters. One is for browsers that have signed in as that person before, and one is for
strangers. Strangers can fill only their own, even when a proxy gives everyone the same address.
"""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from console.errors import ResourceExhausted

_KNOWN_BROWSER_COOKIE = "headrace_browser"
_KNOWN_FOR = timedelta(days=365)


class LockedOut(ResourceExhausted):
    def __init__(self) -> None:
        minutes = settings.AXES_COOLOFF_TIME // timedelta(minutes=1)
        super().__init__(
            f"Too many wrong passwords. Try again in {minutes} minutes, or ask an admin for a new password.",
            reason="locked_out",
        )


def counter_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    username = (credentials or {}).get("username") or ""
    return f"{_digest(username)}:{'known' if _is_known(request, username) else 'stranger'}"


def remembering_the_browser(sign_in: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Wraps the sign-in view. The cookie outlives the session, and signs nobody in."""

    @wraps(sign_in)
    def view(request: HttpRequest) -> HttpResponseBase:
        response = sign_in(request)
        if request.user.is_authenticated:
            response.set_signed_cookie(
                _KNOWN_BROWSER_COOKIE,
                _digest(request.user.get_username()),
                max_age=_KNOWN_FOR,
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
        return response

    return view


def is_locked_out(request: HttpRequest) -> bool:
    """Ask after `authenticate`."""
    return bool(getattr(request, "axes_locked_out", False))


def lift_lock_out(username: str) -> None:
    AccessAttempt.objects.filter(username__startswith=f"{_digest(username)}:").delete()


def _is_known(request: HttpRequest, username: str) -> bool:
    user = getattr(request, "user", None)
    if user and user.is_authenticated and user.get_username() == username:
        return True
    return request.get_signed_cookie(_KNOWN_BROWSER_COOKIE, "", max_age=_KNOWN_FOR) == _digest(username)


def _digest(username: str) -> str:
    # What is typed as a name is often a password, so it is not stored.
    return hashlib.sha256(username.encode(errors="replace")).hexdigest()
