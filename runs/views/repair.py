"""Choosing a repair. The choices are in the URL, so that what is started is what was previewed."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from console.accounts.roles import Permission
from console.errors import Refusal
from console.forms import OnceForm
from console.pages import PageRequest, render_page
from runs import repairs
from runs.models import Run
from runs.queries import get_run
from runs.repairs import Mode, Version

_CHOSEN = "chosen"


@require_http_methods(["GET", "HEAD", "POST"])
def repair(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = get_run(request.actor, run_id)
    request.environment = run.environment
    request.actor.require(Permission.RUN, run.project)
    has_changed = run.version_id != run.pipeline.version_id
    scope = request.GET.get("scope", Mode.FAILED_AND_DOWNSTREAM)
    choices: dict[str, Any] = {
        "mode": Mode.ALL if scope == Mode.ALL else Mode.FAILED_AND_DOWNSTREAM,
        "tasks": request.GET.getlist("task") if scope == _CHOSEN else [],
        "version": Version.CURRENT if request.GET.get("version") == Version.CURRENT else Version.ORIGINAL,
    }
    form = OnceForm(request.POST if request.method == "POST" else None)
    preview, obstacle = None, ""
    if scope == _CHOSEN and not choices["tasks"]:
        obstacle = "Tick the tasks to run again."
    elif form.is_valid():
        try:
            key = form.cleaned_data["key"]
            return redirect(_start(request, run, choices, key))
        except Refusal as refusal:
            obstacle = refusal.message
    else:
        try:
            preview = repairs.preview_repair(run, actor=request.actor, **choices)
        except Refusal as refusal:
            obstacle = refusal.message
    context = {
        "run": run,
        "run_tasks": run.tasks.order_by("position"),
        "scopes": [*Mode.choices, (_CHOSEN, "Chosen tasks")],
        "scope": scope,
        "has_changed": has_changed,
        "form": form,
        "preview": preview,
        "obstacle": obstacle,
        **choices,
    }
    return render_page(
        request, "runs/repair.html", context, part="live", status=400 if form.is_bound else 200
    )


def _start(request: PageRequest, run: Run, choices: dict[str, Any], key: str) -> Run:
    return repairs.repair_run(run, idempotency_key=key, actor=request.actor, now=request.now, **choices)[0]
