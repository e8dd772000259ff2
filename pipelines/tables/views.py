"""The catalog, and a table's tabs. Only those that show rows wait for a reader."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.views.decorators.http import require_safe

from console.errors import NotFound, ResourceExhausted, Unavailable
from console.pages import PageRequest, enter_environment, render_page, search_text
from pipelines.spec.names import layer_of, quarantine_of
from pipelines.tables import previews, profiles, readers
from pipelines.tables.access import access_of
from pipelines.tables.models import Table
from pipelines.tables.queries import get_table, in_flow_order, tables_with_users

_PAGE_SIZE = 50
_COMMITS_ON_A_PAGE = 50

Context = dict[str, Any]


@require_safe
def tables(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    access, search = access_of(request.actor, environment), search_text(request)
    matching = in_flow_order(tables_with_users(environment).filter(name__icontains=search))
    page = Paginator(matching, _PAGE_SIZE).get_page(request.GET.get("page"))
    descriptions = dict(environment.layers.values_list("name", "description"))
    rows = []
    for table in page:
        plan, limit, layer = table.plan, access.to(table.name), layer_of(table.name)
        rows.append(
            {
                "table": table,
                "description": plan.description if plan else "",
                "columns": sum(not limit.hides(column.name) for column in plan.columns) if plan else 0,
                "limit": limit,
                "layer": layer,
                "layer_description": descriptions.get(layer, ""),
            }
        )
    return render_page(
        request, "tables/list.html", {"page": page, "rows": rows, "search": search}, part="live"
    )


def _tab(name: str) -> Callable[[Callable[[PageRequest, Table, Context], None]], Callable[..., HttpResponse]]:
    """Makes a view of a function that adds its tab's part to the context."""

    def decorate(fill: Callable[[PageRequest, Table, Context], None]) -> Callable[..., HttpResponse]:
        @require_safe
        def view(request: PageRequest, slug: str, environment_name: str, **address: str) -> HttpResponse:
            environment = enter_environment(request, slug, environment_name)
            table, access = get_table(environment, address["name"]), access_of(request.actor, environment)
            context: Context = {
                "tab": name,
                "table": table,
                "plan": table.plan,
                "limit": access.to(table.name),
                "withheld": readers.why_not_readable(access, table.name),
            }
            try:
                context["state"] = previews.state_of(table)
                fill(request, table, context)
            except (Unavailable, ResourceExhausted) as refusal:
                # What is wrong with a table may name any of its columns, and a reader's error names none.
                is_telling = "state" not in context and context["limit"].limits_anything
                context["problem"] = "The table cannot be read just now." if is_telling else refusal.message
            return render_page(request, f"tables/{name}.html", context, part="live" if name == "rows" else "")

        return view

    return decorate


@_tab("table")
def table(request: PageRequest, table: Table, context: Context) -> None:
    state, plan, limit = context["state"], context["plan"], context["limit"]
    columns = state.columns if state else plan.columns if plan else ()
    context["columns"] = [column for column in columns if not limit.hides(column.name)]
    if state and not limit.limits_rows:
        context["quarantine"] = previews.quarantine_state_of(table)


@_tab("rows")
def rows(request: PageRequest, table: Table, context: Context) -> None:
    state = context["state"]
    if commit_id := request.GET.get("commit", ""):
        context["commit"] = next((each for each in previews.commits_of(table) if each.id == commit_id), None)
        if not context["commit"]:
            raise NotFound(
                f"{table} keeps no such commit. It may have expired: its Commits tab has the rest."
            )
    if state and not context["withheld"] and (state.rows or commit_id or context["limit"].limits_rows):
        context["preview"] = previews.first_rows(table, state, actor=request.actor, commit_id=commit_id)


@_tab("profile")
def profile(request: PageRequest, table: Table, context: Context) -> None:
    if context["state"] and not context["withheld"]:
        context["profile"] = found = profiles.profile_in_console(table, actor=request.actor)
        context["columns"] = [profiles.figures_of(column, found.rows) for column in found.columns]
        context["is_approximate"] = any(column.approximate for column in found.columns)


@_tab("commits")
def commits(request: PageRequest, table: Table, context: Context) -> None:
    paginator = Paginator(previews.commits_of(table), _COMMITS_ON_A_PAGE)
    context["page"] = page = paginator.get_page(request.GET.get("page"))
    context["has_totals"] = any(commit.total_rows is not None for commit in page)


@_tab("checks")
def checks(request: PageRequest, table: Table, context: Context) -> None:
    """Its template asks `runs` for the history."""


@_tab("quarantine")
def quarantine(request: PageRequest, table: Table, context: Context) -> None:
    context["quarantine_name"] = quarantine_of(table.name)
    context["quarantine"] = state = previews.quarantine_state_of(table)
    if state and state.rows and not context["withheld"]:
        context["preview"] = previews.quarantined_rows(table, state, actor=request.actor)
