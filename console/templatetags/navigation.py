from collections.abc import Iterable
from html import escape
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.pages import environment_url

register = template.Library()


@register.simple_tag(takes_context=True)
def here(context: Any, route: str, *arguments: object) -> str:
    """Like `url`, for a route inside the frame's environment."""
    return environment_url(route, context["frame"].environment, *arguments)


@register.simple_tag
def current(shown: object, own: object) -> SafeString:
    """Marks the link of a menu or a tab bar that leads to what is shown."""
    return SafeString(' aria-current="page"' if shown == own else "")


@register.simple_tag
def options(names: Iterable[str], chosen: object) -> SafeString:
    """The choices of a <select>. Over a thousand pipelines, a template would take most of the page's time."""
    return SafeString(
        "".join(f"<option{' selected' if name == chosen else ''}>{escape(name)}</option>" for name in names)
    )


@register.simple_tag
def refresh_every(interval: str) -> SafeString:
    """Makes an element live: its page's view is asked for it again, and only what differs is touched."""
    return format_html(
        'hx-get="" hx-trigger="every {}" hx-target="this" hx-swap="morph" hx-sync="this:abort"', interval
    )


@register.simple_tag
def links_swap_live() -> SafeString:
    """Makes the links inside an element update the page's live part in place, ahead of any refresh."""
    return SafeString(
        'hx-boost="true" hx-target="#live" hx-swap="morph" hx-sync="#live:replace" hx-replace-url="true"'
    )
