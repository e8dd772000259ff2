from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from console.accounts.roles import Permission
from console.errors import Refusal
from console.pages import PageRequest, enter_environment, render_page
from pipelines.models import Pipeline
from pipelines.queries import get_pipeline
from runs import actions
from runs.forms import StartForm, given_values
from runs.models import Run
from runs.planes import KnownPlanes
from runs.queries import get_run
from runs.states import UNFINISHED
from runs.views.curl import start_as_curl


@require_http_methods(["GET", "HEAD", "POST"])
def start(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    pipeline = get_pipeline(environment, name)
    request.actor.require(Permission.RUN, environment.project)
    like = get_run(request.actor, request.GET["like"]) if request.GET.get("like") else None
    form = StartForm(pipeline.plan, request.POST if request.method == "POST" else None, like=like)
    if pipeline.plan.partitions:
        form.ask_for_partition(pipeline.plan.partitions, request.GET.get("partition", ""), now=request.now)
    as_curl = "curl" in request.POST
    if form.is_valid() and not as_curl:
        try:
            return redirect(_start(request, pipeline, form))
        except Refusal as refusal:
            form.show_refusal(refusal)
    last = pipeline.runs.order_by("-number").first()
    assert pipeline.version_id
    context = {
        "pipeline": pipeline,
        "form": form,
        "like": like,
        "no_plane": "" if form.errors else KnownPlanes().why_none_can_run(pipeline.version_id),
        "curl": start_as_curl(request, pipeline, form.cleaned_data) if as_curl and not form.errors else "",
        "last": last if last and (last.assets or given_values(last)) else None,
        "ahead": None
        if pipeline.plan.partitions
        else pipeline.runs.filter(status__in=UNFINISHED).order_by("-number").first(),
    }
    return render_page(request, "runs/start.html", context, status=400 if form.errors else 200)


def _start(request: PageRequest, pipeline: Pipeline, form: StartForm) -> Run:
    run, replayed = actions.start_run(
        pipeline,
        parameters=form.cleaned_data["parameters"],
        assets=form.cleaned_data["assets"],
        partition_key=form.cleaned_data.get("partitionKey", ""),
        idempotency_key=form.cleaned_data["key"],
        actor=request.actor,
        now=request.now,
    )
    if replayed:
        messages.info(request, f"That form had already started run #{run.number}. No other was started.")
    return run
