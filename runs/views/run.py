from typing import Any
from uuid import UUID

import yaml
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from console.accounts.roles import Permission
from console.errors import NotFound
from console.pages import PageRequest, render_page
from pipelines.disclosure import why_withheld
from pipelines.highlighting import highlighted_lines
from pipelines.spec.bodies import Body, body_of
from pipelines.spec.plans import AssetPlan
from runs import actions
from runs.graphs import graph_of
from runs.models import Run
from runs.quality import published_despite_checks
from runs.queries import get_run
from runs.states import IN_FLIGHT
from runs.timelines import Row, Timeline, timeline_of

_TASKS_ON_A_PAGE = 200
_NEWEST_LOG_LINES = 300


@require_safe
def run(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = get_run(request.actor, run_id)
    request.environment = run.environment
    timeline = timeline_of(run, now=request.now)
    selected = _selected_row(timeline, request.GET.get("task", ""))
    own_page = timeline.rows.index(selected) // _TASKS_ON_A_PAGE + 1
    context = {
        "run": run,
        "timeline": timeline,
        "repairs": run.repairs.order_by("-number")[:3] if run.is_finished else (),
        "page": Paginator(timeline.rows, _TASKS_ON_A_PAGE).get_page(request.GET.get("page") or own_page),
        "elapsed": (run.finished_at or request.now) - run.started_at if run.started_at else None,
        "waited": (run.started_at or run.finished_at or request.now) - run.created_at,
        "failure": _failure(request, run, timeline.failures[0]) if timeline.failures else None,
        "flawed": published_despite_checks(run, timeline),
        "interval": "500ms" if run.status in IN_FLIGHT and run.task_count <= 50 else "2s",
        **_task_panel(request, run, selected),
    }
    return render_page(request, "runs/run.html", context, part="live")


@require_POST
def cancel(request: PageRequest, run_id: UUID) -> HttpResponse:
    run, stopped = actions.cancel_run(get_run(request.actor, run_id), actor=request.actor, now=request.now)
    if not stopped:
        messages.info(request, "The run had already stopped.")
    return redirect(run)


def _selected_row(timeline: Timeline, name: str) -> Row:
    if not name:
        # A repair skips what was done before, and a skipped task has nothing to show.
        ran = (row for row in timeline.rows if row.attempts)
        return timeline.most_urgent or next(ran, timeline.rows[0])
    for row in timeline.rows:
        if row.task.name == name:
            return row
    raise NotFound(f"This run has no task {name!r}.")


def _task_panel(request: PageRequest, run: Run, row: Row) -> dict[str, Any]:
    asset = graph_of(run.version_id).assets[row.task.name]
    asked_for = (attempt for attempt in row.attempts if str(attempt.number) == request.GET.get("attempt"))
    attempt = next(asked_for, row.last_attempt)
    log = list(attempt.log.order_by("-pk")[: _NEWEST_LOG_LINES + 1]) if attempt else []
    body = _body_of(asset)
    withheld = why_withheld(body.text, request.actor, run.project, is_script=bool(asset.code))
    checks = list(attempt.check_results.all()) if attempt and asset.checks else []
    kept = settings.LOGS_KEPT
    has_outlived_log = kept and run.finished_at and run.finished_at < request.now - kept
    return {
        "logs_kept": kept if has_outlived_log and attempt and not log else None,
        "checks": sorted(checks, key=lambda check: (check.passed, check.severity)),
        "checks_passed": sum(check.passed for check in checks),
        "may_see_rows": bool(checks) and request.actor.can(Permission.QUERY, run.project),
        "body": body,
        "selected": row,
        "asset": asset,
        "attempt": attempt,
        "log": log[:_NEWEST_LOG_LINES][::-1],
        "log_is_cut": len(log) > _NEWEST_LOG_LINES,
        "sql_withheld": withheld,
        "sql_lines": () if withheld else highlighted_lines(body.text, body.extension),
    }


def _body_of(asset: AssetPlan) -> Body:
    if asset.export:
        declared = yaml.safe_dump(
            asset.export.model_dump(exclude_defaults=True), sort_keys=False, allow_unicode=True
        )
        return Body("Export", "yaml", "", declared)
    return body_of(asset)


def _failure(request: PageRequest, run: Run, row: Row) -> dict[str, Any]:
    """The engine's message, and the lines around the one that it blames."""
    asset, attempt = graph_of(run.version_id).assets[row.task.name], row.last_attempt
    body, excerpt = _body_of(asset), []
    if attempt and attempt.sql_line and not why_withheld(body.text, request.actor, run.project):
        lines = list(enumerate(highlighted_lines(body.text, body.extension), start=1))
        excerpt = lines[max(attempt.sql_line - 2, 0) : attempt.sql_line + 1]
    return {
        "task": row.task,
        "attempt": attempt,
        "file": body.file,
        "excerpt": excerpt,
        "export": asset.export,
    }
