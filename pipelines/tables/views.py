from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.errors import Unavailable
from console.pages import PageRequest, enter_environment, render_page, search_text
from pipelines.spec.names import layer_of, quarantine_of
from pipelines.tables import previews
from pipelines.tables.queries import get_table, tables_with_users

_PAGE_SIZE = 100


@require_safe
def tables(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    search = search_text(request)
    matching = tables_with_users(environment).filter(name__icontains=search)
    page = Paginator(matching, _PAGE_SIZE).get_page(request.GET.get("page"))
    rows = [{"table": table, "plan": table.plan, "layer": layer_of(table.name)} for table in page]
    # The usual layers go in the order that data flows through them; any other follows by name.
    flow = {"bronze": 0, "silver": 1, "gold": 2}
    rows.sort(key=lambda row: flow.get(str(row["layer"]), len(flow)))
    return render_page(
        request, "tables/list.html", {"page": page, "rows": rows, "search": search}, part="live"
    )


@require_safe
def table(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    table = get_table(environment, name)
    plan = table.plan
    context: dict[str, Any] = {"table": table, "plan": plan, "columns": plan.columns if plan else ()}
    may_read = request.actor.can(Permission.QUERY, environment.project)
    try:
        if state := previews.state_of(table):
            context |= {"state": state, "columns": state.columns}
            if state.rows and may_read:
                context["preview"] = previews.first_rows(table, state, actor=request.actor)
            if quarantine := previews.quarantine_state_of(table):
                context |= {"quarantine": quarantine, "quarantine_name": quarantine_of(table.name)}
                if quarantine.rows and may_read:
                    context["quarantined"] = previews.quarantined_rows(table, quarantine, actor=request.actor)
    except Unavailable as refusal:
        context["refusal"] = refusal
    return render_page(request, "tables/table.html", context)
