"""Queuing attempts. The row is the job; its message only wakes a worker, and is sent again if it is lost."""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from console import doorbell
from console.duties import due_at
from runs import processes
from runs.models import Attempt, Task
from runs.states import AttemptStatus, Cause, TaskStatus

EXECUTE_TASK = "runs.execute_attempt"

_FIRST_RESEND = timedelta(seconds=2)
_SLOWEST_RESEND = timedelta(seconds=20)


def queue_first_attempts(pending: QuerySet[Task], *, now: datetime) -> bool:
    """Queue those of these tasks that wait for nothing more, and say whether there were any."""
    in_order = pending.filter(unmet_dependencies=0).order_by("run__number", "position")
    ready = [
        Attempt(task_id=task_id, number=1, cause=Cause.REPAIR if repaired_run else Cause.FIRST)
        for task_id, repaired_run in in_order.values_list("pk", "run__parent")
    ]
    if ready:
        Task.objects.filter(pk__in=[attempt.task_id for attempt in ready]).update(status=TaskStatus.QUEUED)
        _queue(ready, now)
    return bool(ready)


def queue_retry(task: Task, cause: Cause, *, now: datetime) -> None:
    Task.objects.filter(pk=task.pk).update(status=TaskStatus.QUEUED, retry_at=None, error_class="")
    _queue([Attempt(task=task, number=task.attempts.count() + 1, cause=cause)], now)


@due_at(Attempt.objects.filter(status=AttemptStatus.QUEUED), "resend_at")
def resend_lost_messages(now: datetime) -> None:
    """An attempt that stays queued while a slot is free has probably lost its message."""
    overdue = Attempt.objects.filter(status=AttemptStatus.QUEUED, resend_at__lte=now)
    if processes.live_slots() <= Attempt.objects.filter(status=AttemptStatus.RUNNING, stop="").count():
        return  # all are busy, and repeats would only pile up in the broker
    attempts = list(overdue.order_by("pk").only("queued_at")[:500])
    if not attempts:
        return
    waited = now - attempts[-1].queued_at
    resend_at = now + min(max(waited, _FIRST_RESEND), _SLOWEST_RESEND)
    for attempt in attempts:
        # One row at a time, so that this never holds one attempt's lock while it waits for another's.
        if overdue.filter(pk=attempt.pk).update(resend_at=resend_at):
            doorbell.ring(EXECUTE_TASK, attempt.pk)


def resend_everything() -> None:
    """For a broker that is known to be empty."""
    queued = Attempt.objects.filter(status=AttemptStatus.QUEUED).order_by("pk")
    for attempt_id in queued.values_list("pk", flat=True):
        doorbell.ring(EXECUTE_TASK, attempt_id)


def _queue(attempts: list[Attempt], now: datetime) -> None:
    for attempt in attempts:
        attempt.queued_at, attempt.resend_at = now, now + _FIRST_RESEND
    for attempt in Attempt.objects.bulk_create(attempts):
        doorbell.ring(EXECUTE_TASK, attempt.pk)
