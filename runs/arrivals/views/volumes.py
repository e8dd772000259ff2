"""The list of volumes, and one volume's files and rules."""

import os
from typing import Any
from urllib.parse import unquote_to_bytes

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST, require_safe

from console.accounts.roles import Permission
from console.errors import InvalidArgument, NotFound, Refusal, Unavailable
from console.pages import PageRequest, enter_environment, render_page, search_text
from console.templatetags.quantities import size
from pipelines.plane.loading import areas
from pipelines.tables.access import Access, access_of
from runs.arrivals import actions, listings, queries
from runs.arrivals.models import DeclaredVolume
from runs.arrivals.prospects import Prospects
from runs.arrivals.reaching import reach
from runs.arrivals.standings import rule_report

_ON_A_PAGE = 50
_CONSOLE = "The console's machine"


@require_safe
def volumes(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    access, search = (
        access_of(request.actor, enter_environment(request, slug, environment_name)),
        search_text(request),
    )
    matching = [each for each in queries.visible_volumes(access) if search.lower() in each.name]
    page = Paginator(matching, _ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "search": search, "rows": [_summary(declared) for declared in page]}
    return render_page(request, "arrivals/volumes.html", context, part="live")


def _summary(declared: DeclaredVolume) -> dict[str, Any]:
    summary = {
        "volume": declared,
        "tables": list(declared.plan.loads),
        "rules": declared.rules.order_by("name"),
    }
    try:
        with reach(declared, by=_CONSOLE) as volume:
            if volume.moves_atomically:  # one bucket that does not answer would hold up the whole list
                summary |= {
                    area: listings.count_of(volume, area) for area in (areas.INCOMING, areas.UNRESOLVED)
                }
    except Unavailable as fault:
        summary["problem"] = fault.message
    return summary


@require_safe
def volume_files(request: PageRequest, **address: str) -> HttpResponse:
    access, declared = enter_volume(request, **address)
    area, search = request.GET.get("area") or areas.INCOMING, search_text(request)
    if area not in areas.AREAS:
        raise NotFound(f"A volume has no such area. It has {', '.join(areas.AREAS)}.")
    context: dict[str, Any] = {
        "volume": declared,
        "tab": "files",
        "area": area,
        "search": search,
        "loads": Prospects(declared).loads.values(),
        "is_replayable": area in actions.REPLAYABLE,
        "largest_upload": settings.LARGEST_UPLOAD_BYTES,
        "most_listed": listings.MOST_LISTED,
    }
    try:
        with reach(declared, by=_CONSOLE) as volume:
            listing = listings.listing_of(volume, area, search)
            page = Paginator(listing.files, _ON_A_PAGE).get_page(request.GET.get("page"))
            context |= {
                "location": areas.printable(volume.location),
                "counts": [(each, listings.count_of(volume, each)) for each in areas.AREAS],
                "page": page,
                "rows": listings.described(page, volume, declared, access),
                "is_cut": listing.is_cut,
            }
    except Unavailable as fault:
        context["problem"] = fault.message
    return render_page(request, "arrivals/files.html", context, part="live")


@require_safe
def volume_rules(request: PageRequest, **address: str) -> HttpResponse:
    access, declared = enter_volume(request, **address)
    rules = [rule_report(rule, request.now) for rule in queries.visible_rules(access, declared.rules.all())]
    context = {"volume": declared, "tab": "rules", "rules": rules}
    return render_page(request, "arrivals/rules.html", context, part="live")


@require_POST
def upload(request: PageRequest, **address: str) -> HttpResponse:
    _, declared = enter_volume(request, **address)
    request.actor.require(Permission.RUN, declared.environment.project)
    file: Any = request.FILES.get("file")
    try:
        if file is None:
            raise InvalidArgument("Choose a file to upload.")
        if file.size > settings.LARGEST_UPLOAD_BYTES:
            limit = size(settings.LARGEST_UPLOAD_BYTES)
            raise InvalidArgument(
                f"An upload may be at most {limit}. Use `headrace volume put` for this file."
            )
        _announce(request, declared, actions.deliver_file(declared, file.name, file, actor=request.actor))
    except Refusal as refusal:
        messages.error(request, f"Nothing was uploaded. {refusal.message}")
    return redirect(declared)


@require_POST
def replay(request: PageRequest, **address: str) -> HttpResponse:
    _, declared = enter_volume(request, **address)
    request.actor.require(Permission.RUN, declared.environment.project)
    path = os.fsdecode(unquote_to_bytes(request.POST.get("file", "")))
    try:
        target = actions.replay_file(declared, path, actor=request.actor, now=request.now)
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect(declared)
    _announce(request, declared, target)
    return redirect(f"{declared.get_absolute_url()}?area={target.partition('/')[0]}")


def enter_volume(
    request: PageRequest, slug: str, environment_name: str, name: str
) -> tuple[Access, DeclaredVolume]:
    access = access_of(request.actor, enter_environment(request, slug, environment_name))
    return access, queries.get_volume(access, name)


def _announce(request: PageRequest, declared: DeclaredVolume, path: str) -> None:
    area, _, name = areas.printable(path).partition("/")
    prospect = Prospects(declared).of(path)
    context = {"name": name, "area": area, "prospect": prospect}
    level = messages.WARNING if prospect.is_stray else messages.SUCCESS
    messages.add_message(request, level, render_to_string("arrivals/_delivered.html", context, request))
