"""What was loaded from a volume, and one load's files and rejected records."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from console.accounts.roles import Permission
from console.errors import NotFound, ResourceExhausted, Unavailable
from console.pages import PageRequest, render_page
from console.text import storable
from pipelines.tables.access import access_of
from runs.arrivals import load_records
from runs.arrivals.views.volumes import enter_volume
from runs.graphs import graph_of
from runs.models import Run
from runs.queries import get_run

_FILES_IN_A_PANEL = 5


@require_safe
def volume_loads(request: PageRequest, **address: str) -> HttpResponse:
    access, declared = enter_volume(request, **address)
    context: dict[str, Any] = {"volume": declared, "tab": "loads"}
    try:
        files = load_records.loaded_files(access, {"volume": declared.name}, _page(request, "page"))
    except (Unavailable, ResourceExhausted) as fault:
        context["problem"] = fault.message
    else:
        # The lake's records outlive runs.
        runs = Run.objects.filter(pk__in={row["run_id"] for row in files.rows}).select_related("pipeline")
        by_id = {str(run.pk): run for run in runs}
        for row in files.rows:
            row["run"] = by_id.get(row["run_id"])
        context["files"] = files
    return render_page(request, "arrivals/loads.html", context)


@require_safe
def load(request: PageRequest, run_id: UUID, table: str) -> HttpResponse:
    """For htmx, only the few lines that the task's panel shows."""
    run = get_run(request.actor, run_id)
    request.environment, access = run.environment, access_of(request.actor, run.environment)
    request.actor.require(Permission.QUERY, run.project)
    if not (task := run.tasks.filter(name=table).first()):
        raise NotFound(f"This run has no task {table!r}.")
    file = storable(request.GET.get("file", ""))
    context: dict[str, Any] = {
        "run": run,
        "task": task,
        "load": graph_of(run.version_id).assets[table].load,
        "file": file,
        "most_in_panel": _FILES_IN_A_PANEL,
        "is_withheld": access.to(table).limits_anything,
    }
    where = {"task_id": str(task.pk)}
    try:
        if not context["is_withheld"]:
            context["files"] = files = load_records.loaded_files(access, where, _page(request, "page"))
            context["totals"] = totals = files.rows[0] if files.rows else None
            if totals and totals["all_rejected"] and not request.htmx:
                where |= {"file": file} if file else {}
                context["rejected"] = load_records.rejected_records(access, where, _page(request, "rejects"))
    except (Unavailable, ResourceExhausted) as fault:
        context["problem"] = fault.message
    return render_page(request, f"arrivals/{'_panel' if request.htmx else 'load'}.html", context)


def _page(request: PageRequest, parameter: str) -> int:
    text = request.GET.get(parameter, "")
    return max(int(text), 1) if text.isascii() and text.isdigit() and len(text) < 10 else 1
