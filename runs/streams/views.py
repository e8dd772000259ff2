from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from console.pages import PageRequest, enter_environment, render_page, return_address
from pipelines.disclosure import why_withheld
from pipelines.highlighting import highlighted_lines
from runs.streams import actions, queries

_ON_A_PAGE = 50


@require_safe
def streams(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    found = queries.visible_streams(request.actor).filter(environment=environment).defer("log")
    page = Paginator(found, _ON_A_PAGE).get_page(request.GET.get("page"))
    rows = [(stream, stream.progress, stream.is_unreported(request.now)) for stream in page]
    return render_page(request, "streams/streams.html", {"page": page, "rows": rows}, part="live")


@require_safe
def stream(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    stream = queries.get_stream(request.actor, name, environment)
    sql, may_see_rows = stream.definition.sql, queries.may_see_rows(stream, request.actor)
    withheld = why_withheld(sql, request.actor, environment.project)
    context = {
        "stream": stream,
        "progress": stream.progress,
        "is_unreported": stream.is_unreported(request.now),
        "remarks": queries.remarks_on(stream, request.now, quotes_rows=may_see_rows),
        "may_see_rows": may_see_rows,
        "log": queries.log_of(stream)[::-1] if may_see_rows else (),
        "has_table_page": stream.table and environment.tables.filter(name=stream.table).exists(),
        "sql_withheld": withheld,
        "sql_lines": () if withheld else highlighted_lines(sql, "sql"),
    }
    return render_page(request, "streams/stream.html", context, part="live")


@require_POST
def set_wanted(
    request: PageRequest, slug: str, environment_name: str, name: str, wanted: bool
) -> HttpResponse:
    stream = queries.get_stream(request.actor, name, enter_environment(request, slug, environment_name))
    if wanted:
        actions.start_stream(stream, actor=request.actor, now=request.now)
        messages.success(request, f"{stream} will resume from its checkpoint.")
    else:
        actions.stop_stream(stream, actor=request.actor, now=request.now)
        messages.success(request, f"{stream} will take a checkpoint, and stop.")
    return redirect(return_address(request, stream.get_absolute_url()))
