from functools import partial
from typing import Any

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_safe

from console.errors import InvalidArgument
from console.frame import Frame
from console.pages import PageRequest, enter_environment, render_page, search_text
from runs.models import Run
from runs.overview import activity, logs
from runs.overview.attention import Attention
from runs.overview.search import find
from runs.withholding import Discretion

_MATCHES_IN_BRIEF = 6
_MATCHES_ON_THE_PAGE = 50
_RUNS_READ_UNASKED = 10_000  # a browser takes further steps by itself until it has read this many


@require_safe
def overview(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    only = request.GET.get("only", "")
    groups = Attention(environment, request.now, request.actor).groups(only, request.GET.get("page"))
    context: dict[str, Any] = {
        "only": only,
        "groups": groups,
        "concern_count": sum(group.page.paginator.count for group in groups),
    }
    if not only:
        running, running_count = activity.running_now(environment, request.now)
        troubled = [
            concern.pipeline_id for group in groups for concern in group.concerns if concern.pipeline_id
        ]
        busy = [progress.run.pipeline_id for progress in running]
        context |= {
            "running": running,
            "running_count": running_count,
            "next_up": activity.next_up(environment, request.now),
            "day": activity.Day(environment, [*troubled, *busy], request.now),
            "has_content": bool(groups) or environment.pipelines.filter(removed_at=None).exists(),
        }
    return render_page(request, "overview/overview.html", context, part="live")


@require_safe
def search(request: PageRequest) -> HttpResponse:
    text, frame = search_text(request), Frame(request)
    is_brief = request.htmx.target == "palette-results"
    most = _MATCHES_IN_BRIEF if is_brief else _MATCHES_ON_THE_PAGE
    kinds = find(text, actor=request.actor, near=frame.environment, most=most) if text else []
    context = {"search": text, "kinds": kinds, "is_brief": is_brief, "frame": frame}
    return render_page(request, "overview/search.html", context, part="results")


class _LogFilters(forms.Form):
    pipeline = forms.CharField(required=False)
    level = forms.ChoiceField(
        choices=[("", "Any level"), ("warning", "Warnings and errors"), ("error", "Errors")], required=False
    )
    since = forms.DateTimeField(required=False, widget=forms.DateTimeInput({"type": "datetime-local"}))
    until = forms.DateTimeField(required=False, widget=forms.DateTimeInput({"type": "datetime-local"}))
    # What the steps before this one came to.
    read = forms.IntegerField(required=False, min_value=0)
    found = forms.IntegerField(required=False, min_value=0)


@require_safe
def log_search(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    form, text = _LogFilters(request.GET), search_text(request)
    for name, problems in form.errors.items():
        raise InvalidArgument(f"The filter {name} cannot be used. {problems[0]}")
    chosen = form.cleaned_data
    pipeline_ids = dict(environment.pipelines.order_by("name").values_list("name", "pk"))
    runs = environment.runs.all()
    if name := chosen["pipeline"]:
        if name not in pipeline_ids:
            raise InvalidArgument(f"{environment} has no pipeline {name!r} to filter by.")
        runs = Run.objects.filter(pipeline=pipeline_ids[name])
    if chosen["since"] and chosen["until"] and chosen["since"] > chosen["until"]:
        raise InvalidArgument("The period ends before it begins. Swap its two times.")
    period = {"created_at__gte": chosen["since"], "created_at__lt": chosen["until"]}
    runs = runs.filter(**{lookup: moment for lookup, moment in period.items() if moment})

    withheld = partial(Discretion(request.actor).withheld_tasks, environment, path="attempt__task")
    step = logs.search_logs(
        runs, withheld=withheld, text=text, level=chosen["level"], before=request.GET.get("before", "")
    )
    read, found = (chosen["read"] or 0) + step.runs_read, (chosen["found"] or 0) + len(step.hits)
    context = {
        "form": form,
        "search": text,
        "pipeline_name": name,
        "pipeline_names": pipeline_ids,
        "step": step,
        "read": read,
        "found": found,
        "goes_on": found < logs.MOST_HITS // 2 and read < _RUNS_READ_UNASKED,
    }
    return render_page(request, "overview/logs.html", context, part="step")
