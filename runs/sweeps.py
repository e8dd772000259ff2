"""The scheduler's duties to runs. Each looks again under the run's lock, so schedulers may race."""

from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.duties import due_at
from runs import actions, admission, dispatch, progress
from runs.models import CheckResult, Run, Task
from runs.signals import run_expired
from runs.states import FINISHED, WAITING, CancelClass, Cause, RunStatus, TaskStatus

PARAMETER_VALUES_KEPT = settings.PARAMETER_VALUES_KEPT
_CLEARED_AT_ONCE = 500
_RETENTION = Actor.system("retention")


@due_at(Run.objects.all(), "deadline")
def enforce_deadlines(now: datetime) -> None:
    for run_id in Run.objects.filter(deadline__lte=now).values_list("pk", flat=True):
        with transaction.atomic():
            run = progress.lock_run(run_id)
            if run.deadline is None or run.deadline > now:
                continue
            if run.status == RunStatus.RUNNING:
                progress.time_out(run, now=now)
            else:
                actor = Actor.system("queue-timeout")
                actions.cancel_run(run, cancel_class=CancelClass.QUEUE_TIMEOUT, actor=actor, now=now)
                run_expired.send(Run, run=run)


@due_at(Task.objects.all(), "retry_at")
def queue_due_retries(now: datetime) -> None:
    due = Task.objects.filter(retry_at__isnull=False, retry_at__lte=now, status=TaskStatus.RETRYING)
    for task in due:
        with transaction.atomic():
            progress.lock_run(task.run_id)
            if due.filter(pk=task.pk).exists():
                dispatch.queue_retry(task, Cause.USER_RETRY, now=now)


def admit_waiting_runs(now: datetime) -> None:
    """Whatever frees a run admits it at once. This covers a process that died between the two."""
    admission.admit_pipelines(
        Run.objects.filter(status__in=WAITING).values_list("pipeline", flat=True), now=now
    )


def with_old_parameter_values(now: datetime) -> QuerySet[Run]:
    old = Run.objects.filter(status__in=FINISHED, finished_at__lt=now - PARAMETER_VALUES_KEPT)
    return old.filter(parameters_cleared_at=None).exclude(parameters=[])


def clear_old_parameter_values(now: datetime, *, actor: Actor = _RETENTION) -> int:
    """Returns how many runs lost theirs. Each has a transaction of its own."""
    cleared = 0
    while runs := list(with_old_parameter_values(now).select_related("project")[:_CLEARED_AT_ONCE]):
        for run in runs:
            actions.clear_parameter_values(run, actor=actor, now=now)
        cleared += len(runs)
    # Those of runs with no parameters. Only a check that failed has any.
    samples = CheckResult.objects.filter(passed=False, attempt__finished_at__lt=now - PARAMETER_VALUES_KEPT)
    samples.exclude(sample_rows=[]).update(sample_columns=[], sample_rows=[])
    return cleared
