from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from console.accounts.roles import Permission
from console.errors import InvalidArgument
from console.pages import PageRequest, enter_environment, environment_url, render_page, return_address
from console.templatetags.quantities import counted
from runs import actions
from runs.models import Run
from runs.paging import page_of
from runs.queries import get_run
from runs.states import UNFINISHED, RunStatus

PAGE_SIZE = 50
_STATUS_FILTERS = {
    "active": UNFINISHED,
    "held": (RunStatus.HELD,),
    "failed": (RunStatus.FAILED, RunStatus.TIMED_OUT),
    "succeeded": (RunStatus.SUCCEEDED,),
    "cancelled": (RunStatus.CANCELLED,),
}


@require_safe
def runs(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    status, pipeline_name = request.GET.get("status", ""), request.GET.get("pipeline", "")
    pipeline_ids = dict(environment.pipelines.order_by("name").values_list("name", "pk"))
    matching = environment.runs.all()
    if pipeline_name:
        if pipeline_name not in pipeline_ids:
            raise InvalidArgument(f"{environment} has no pipeline {pipeline_name!r} to filter by.")
        matching = Run.objects.filter(pipeline=pipeline_ids[pipeline_name])
    if status and status not in _STATUS_FILTERS:
        raise InvalidArgument(f"Filter by one of these statuses: {', '.join(_STATUS_FILTERS)}.")
    page = page_of(
        matching.select_related("pipeline"),
        before=request.GET.get("before", ""),
        size=PAGE_SIZE,
        among=[Q(status=each) for each in _STATUS_FILTERS.get(status, ())],
    )
    may_cancel = request.actor.can(Permission.CANCEL, environment.project)
    may_repair = request.actor.can(Permission.RUN, environment.project)
    context = {
        "page": page,
        "status": status,
        "statuses": _STATUS_FILTERS,
        "pipeline_name": pipeline_name,
        "pipeline_names": pipeline_ids,
        "selectable": any(
            (may_cancel and run.can_be_cancelled) or (may_repair and run.ended_short) for run in page.runs
        ),
    }
    return render_page(request, "runs/list.html", context, part="live")


@require_POST
def cancel_several(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    request.actor.require(Permission.CANCEL, environment.project)
    chosen = [get_run(request.actor, run_id) for run_id in dict.fromkeys(request.POST.getlist("run"))]
    # Newest first: cancelling an older run would admit the one that waits behind it.
    chosen.sort(key=lambda run: run.created_at, reverse=True)
    stopped = sum(actions.cancel_run(run, actor=request.actor, now=request.now)[1] for run in chosen)
    if not chosen:
        messages.info(request, "Tick the runs to cancel first.")
    elif stopped == len(chosen):
        messages.success(request, f"Cancelled {counted(stopped, 'run')}.")
    else:
        messages.info(
            request, f"Cancelled {stopped} of {counted(len(chosen), 'run')}. The rest had already stopped."
        )
    return redirect(return_address(request, environment_url("runs", environment)))
