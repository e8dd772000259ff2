"""The kinds of page that administration is made of: a tab, a form, a question and a secret."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_http_methods, require_safe

from console.accounts.roles import Permission
from console.administration.tabs import tabs_for
from console.errors import Refusal
from console.forms import ActionForm
from console.pages import PageRequest, render_page

PAGE_SIZE = 50

Row = TypeVar("Row", bound=Model)

form_view = require_http_methods(["GET", "HEAD", "POST"])


@require_safe
def first_tab(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    return redirect(tabs_for(request.actor)[0].route)


def posted(request: PageRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def paged(request: PageRequest, rows: QuerySet[Row]) -> "Page[Row]":
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


@contextmanager
def refusal_shown_on(form: ActionForm) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        form.show_refusal(refusal)


def show(request: PageRequest, name: str, *, part: str = "", **context: Any) -> HttpResponse:
    status = 400 if "form" in context and context["form"].errors else 200
    context["tabs"] = tabs_for(request.actor)
    context["owned_scopes"] = request.actor.scopes_with(Permission.MANAGE_OWNERS)
    return render_page(request, f"administration/{name}.html", context, part=part, status=status)


def ask(request: PageRequest, question: str, *, consequence: str, button: str, back: str) -> HttpResponse:
    """Before what cannot be undone. The answer is a POST to the same address."""
    return show(request, "question", question=question, consequence=consequence, button=button, back=back)


def show_once(request: PageRequest, name: str, secret: str, **context: Any) -> HttpResponse:
    """Answers the POST itself: to survive a redirect, the secret would have to be stored."""
    response = show(request, name, secret=secret, **context)
    add_never_cache_headers(response)
    return response
