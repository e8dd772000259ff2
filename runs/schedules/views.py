from datetime import datetime
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from console.pages import PageRequest, enter_environment, environment_url, render_page
from pipelines.queries import get_pipeline
from pipelines.spec.plans import SchedulePlan
from runs.schedules import actions, queries, wording
from runs.schedules.catching_up import GRACE
from runs.schedules.models import Schedule

_TICKS_ON_A_PAGE = 25


@require_safe
def schedule(request: PageRequest, slug: str, environment_name: str, name: str) -> HttpResponse:
    pipeline = get_pipeline(enter_environment(request, slug, environment_name), name)
    page = Paginator(queries.ticks_of(pipeline), _TICKS_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"pipeline": pipeline, "tab": "schedule", "page": page}
    if (declared := queries.schedule_of(pipeline)) and (plan := pipeline.plan.schedule):
        context |= _described(declared, plan, request.now)
    return render_page(request, "schedules/schedule.html", context, part="live")


@require_POST
def set_paused(
    request: PageRequest, slug: str, environment_name: str, name: str, paused: bool
) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    actions.set_paused(get_pipeline(environment, name), paused, actor=request.actor, now=request.now)
    if paused:
        messages.success(request, "Paused. Runs already started go on, and you can still start one by hand.")
    else:
        messages.success(request, "Resumed. The time spent paused is not made up.")
    return redirect(environment_url("pipeline-schedule", environment, name))


def _described(schedule: Schedule, plan: SchedulePlan, now: datetime) -> dict[str, Any]:
    return {
        "schedule": schedule,
        "words": wording.cron_in_words(schedule.cron),
        "day_rule": wording.day_rule(schedule.cron),
        "why": wording.why_in_its_state(schedule),
        "catchup": wording.catchup_in_words(plan),
        "overlap": wording.overlap_in_words(plan),
        "is_overdue": schedule.next_run_at and schedule.next_run_at + GRACE < now,
        "fires": queries.next_fires(schedule, now),
        "own_zone": timezone.get_current_timezone_name(),
        "zones": list(dict.fromkeys([schedule.timezone, timezone.get_current_timezone_name(), "UTC"])),
    }
