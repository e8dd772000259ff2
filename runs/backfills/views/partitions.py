from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from console.accounts.roles import Permission
from console.errors import InvalidArgument, Refusal
from console.pages import PageRequest, enter_environment, environment_url, render_page
from pipelines.queries import get_pipeline
from pipelines.spec.partitions import BadKey, partitions_of
from runs.backfills import actions, queries
from runs.backfills.calendars import calendar_of
from runs.backfills.forms import BackfillForm
from runs.backfills.progress_bars import bar_of
from runs.backfills.standings import standings_of, totals_of

_BACKFILLS_ON_A_PAGE = 5


@require_safe
def partitions(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    pipeline = get_pipeline(environment, name)
    backfills = queries.started_backfills(environment).filter(pipeline=pipeline)
    page = Paginator(backfills, _BACKFILLS_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "pipeline": pipeline,
        "tab": "partitions",
        "page": page,
        "backfills": [(each, counts, bar_of(counts)) for each, counts in queries.with_counts(list(page))],
    }
    if plan := pipeline.plan.partitions:
        standings, partitions = standings_of(pipeline), partitions_of(plan)
        try:
            calendar = calendar_of(plan, standings, request.GET.get("at", ""), request.now)
        except BadKey as error:
            raise InvalidArgument(str(error)) from None
        may_run = request.actor.can(Permission.RUN, environment.project)
        context |= {
            "declared": plan,
            "calendar": calendar,
            "blocks": calendar.drawn(environment_url("start", environment, name) if may_run else ""),
            "first_key": partitions.key(0),
            "totals": totals_of(standings, partitions, request.now),
        }
    return render_page(request, "backfills/partitions.html", context, part="live")


@require_http_methods(["GET", "HEAD", "POST"])
def new_backfill(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    pipeline = get_pipeline(environment, name)
    request.actor.require(Permission.BACKFILL, environment.project)
    like = queries.get_backfill(request.actor, request.GET["like"]) if request.GET.get("like") else None
    form = BackfillForm(
        pipeline, request.POST if request.method == "POST" else None, like=like, now=request.now
    )
    if form.is_valid():
        try:
            draft, _ = actions.start_backfill(
                pipeline,
                form.selection,
                parameters=form.cleaned_data["parameters"],
                max_concurrent=form.cleaned_data["maxConcurrent"],
                validate_only=True,
                actor=request.actor,
                now=request.now,
            )
            return redirect(draft)
        except Refusal as refusal:
            form.show_refusal(refusal)
    context = {"pipeline": pipeline, "declared": pipeline.plan.partitions, "form": form}
    return render_page(request, "backfills/new.html", context, status=400 if form.errors else 200)
