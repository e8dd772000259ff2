"""A task's log, a page at a time."""

from datetime import datetime

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import require_fields, timestamp
from console.api.paging import Pager
from console.errors import NotFound, PermissionDenied
from runs.models import LogLine
from runs.rpc.one_run import named_run
from runs.withholding import Discretion


def get_task_log(
    request: messages.GetTaskLogRequest, *, actor: Actor, now: datetime
) -> messages.GetTaskLogResponse:
    run = named_run(request.project, request.run_id, Permission.READ, actor)
    require_fields(request, "task_key")
    task = run.tasks.filter(name=request.task_key).first()
    if task is None:
        raise NotFound(f"{run} has no task {request.task_key!r}. GetRun lists its tasks' keys.")
    if Discretion(actor).withholds(run, task.name):
        raise PermissionDenied(f"The log of {task} may quote data that an access policy keeps from you.")
    attempts = task.attempts.all()
    if request.attempt:
        attempts = attempts.filter(number=request.attempt)
        if not attempts.exists():
            raise NotFound(f"Task {task} has no attempt {request.attempt}.")
    pager = Pager(request, usual_size=500, largest_size=1000)
    lines = LogLine.objects.filter(attempt__in=attempts, pk__gt=pager.after or 0).select_related("attempt")
    page, token = pager.page(lines.order_by("pk"), lambda line: line.pk)
    return messages.GetTaskLogResponse(
        lines=[
            messages.LogLine(
                attempt=line.attempt.number, at=timestamp(line.at), level=line.level, text=line.text
            )
            for line in page
        ],
        next_page_token=token,
    )
