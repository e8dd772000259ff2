"""What every page's view starts from: who is asking, where they are, and how to answer."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails

from console.accounts.actors import Actor
from console.projects.models import Environment
from console.projects.queries import get_environment


class PageRequest(HttpRequest):
    """A request once the middleware has seen it."""

    actor: Actor  # only for someone who is signed in
    now: datetime
    environment: Environment | None  # the one that the page is about, which the frame then shows
    htmx: HtmxDetails


def enter_environment(request: PageRequest, slug: str, name: str) -> Environment:
    request.environment = get_environment(request.actor, slug, name)
    return request.environment


def environment_url(route: str, environment: Environment, *arguments: object) -> str:
    return _address(route, environment.project.slug, environment.name, *map(str, arguments))


@lru_cache(maxsize=16_384)
def _address(route: str, *arguments: str) -> str:
    """A list has hundreds of links, and is asked for again every few seconds."""
    return reverse(route, args=arguments)


def render_page(
    request: PageRequest, template: str, context: dict[str, Any], *, part: str = "", status: int = 200
) -> HttpResponse:
    """The whole page, or for htmx only the partial named `part`."""
    name = f"{template}#{part}" if part and request.htmx else template
    response = render(request, name, context, status=status)
    patch_vary_headers(response, ["HX-Request"])
    patch_cache_control(response, private=True, no_cache=True)
    return response


def return_address(request: HttpRequest, fallback: str) -> str:
    """Where a form asked to go back to, if that is a page of this console."""
    address = request.POST.get("next", "")
    is_ours = address.startswith("/") and url_has_allowed_host_and_scheme(address, allowed_hosts=None)
    return address if is_ours and address.isprintable() else fallback


def search_text(request: HttpRequest) -> str:
    """What was typed into a list's filter box. PostgreSQL refuses a NUL even in a comparison."""
    return request.GET.get("q", "").replace("\0", "").strip()[:200]
