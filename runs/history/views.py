from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from console.pages import PageRequest, render_page
from runs.history import declarations
from runs.history.comparisons import last_good_run, parameter_pairs, task_pairs
from runs.models import Run
from runs.queries import get_run


@require_safe
def compare(request: PageRequest, run_id: UUID) -> HttpResponse:
    run = get_run(request.actor, run_id)
    request.environment = run.environment
    good = last_good_run(run)
    context = {"run": run, "good": good, **(_differences(request, good, run) if good else {})}
    return render_page(request, "history/compare.html", context)


def _differences(request: PageRequest, good: Run, run: Run) -> dict[str, Any]:
    tasks, parameters = task_pairs(good, run), parameter_pairs(good, run)
    failed = {task.name for task in tasks if task.has_failed}
    changes = {
        "code": declarations.code_changes(
            good.plan, run.plan, first=failed, actor=request.actor, project=run.project
        ),
        "settings": declarations.declaration_changes(good.plan, run.plan),
        "files": declarations.file_changes(good.plan, run.plan),
        "changed_parameters": [pair for pair in parameters if pair.verdict == "differs"],
    }
    return {
        **changes,
        "has_changes": any(changes.values()),
        "parameters": parameters,
        "has_unknown_parameters": any(pair.verdict == "unknown" for pair in parameters),
        "other_tasks": [task for task in tasks if task.differs],
        "same_tasks": [task for task in tasks if not task.differs],
    }
