"""What a browser remembers, in cookies: its theme, its time zone and the environment it saw last."""

from datetime import timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.http import HttpRequest
from django.http.response import HttpResponseBase

THEME_COOKIE = "headrace_theme"
ENVIRONMENT_COOKIE = "headrace_environment"
ZONE_COOKIE = "headrace_zone"  # console.js writes it

THEMES = {"system": "monitor", "light": "sun", "dark": "moon"}  # each with its icon


def remember(response: HttpResponseBase, cookie: str, value: str) -> None:
    response.set_cookie(cookie, value, max_age=timedelta(days=365), httponly=True, samesite="Lax")


def theme_of(request: HttpRequest) -> str:
    theme = request.COOKIES.get(THEME_COOKIE, "")
    return theme if theme in THEMES else "system"


def zone_named(name: str) -> ZoneInfo:
    """UTC, unless the name is a zone's."""
    return ZoneInfo(name if name in _zone_names() else "UTC")


@cache
def _zone_names() -> set[str]:
    return available_timezones()
