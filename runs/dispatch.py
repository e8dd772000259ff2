"""Queuing attempts. The row is the job; its message only wakes a worker, and is sent again if it is lost."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Count, QuerySet

from console import doorbell
from console.duties import due_at
from runs import processes, statements, stranding
from runs.models import Attempt, Run, Task
from runs.needs import Needs, broker_queues_of, needs_of
from runs.states import AttemptStatus, Cause, TaskStatus

EXECUTE_TASK = "runs.execute_attempt"

_FIRST_RESEND = timedelta(seconds=2)
_SLOWEST_RESEND = timedelta(seconds=20)


def queue_first_attempts(pending: QuerySet[Task], *, now: datetime) -> bool:
    """Queue those of these tasks that wait for nothing more, and say whether there were any."""
    in_order = pending.filter(unmet_dependencies=0).order_by("run__number", "position")
    ready = [
        _first_attempt(*each) for each in in_order.values_list("pk", "name", "run__version", "run__parent")
    ]
    if ready:
        Task.objects.filter(pk__in=[attempt.task_id for attempt in ready]).update(status=TaskStatus.QUEUED)
        _queue(ready, now)
    return bool(ready)


def queue_children(run: Run, names: list[str], *, now: datetime) -> bool:
    """The same, for tasks of which one dependency has just succeeded."""
    ready = statements.release_children(run, names)
    _queue([_first_attempt(task_id, name, run.version_id, run.parent_id) for task_id, name in ready], now)
    return bool(ready)


def _first_attempt(task_id: UUID, name: str, version_id: UUID, repaired_run: UUID | None) -> Attempt:
    cause = Cause.REPAIR if repaired_run else Cause.FIRST
    return Attempt(
        task_id=task_id, number=1, cause=cause, broker_queue=needs_of(version_id, name).broker_queue
    )


def queue_retry(task: Task, cause: Cause, *, now: datetime) -> None:
    Task.objects.filter(pk=task.pk).update(status=TaskStatus.QUEUED, retry_at=None, error_class="")
    queue = needs_of(task.run.version_id, task.name).broker_queue
    _queue([Attempt(task=task, number=task.attempts.count() + 1, cause=cause, broker_queue=queue)], now)


def forward(attempt: Attempt, needs: Needs) -> None:
    """For a message that reached a worker that cannot take it, as one queued by an earlier version may."""
    queued = Attempt.objects.filter(pk=attempt.pk, status=AttemptStatus.QUEUED)
    if queued.update(broker_queue=needs.broker_queue):
        doorbell.ring(EXECUTE_TASK, attempt.pk, needs.broker_queue)


@due_at(Attempt.objects.filter(status=AttemptStatus.QUEUED), "resend_at")
def resend_lost_messages(now: datetime) -> None:
    """An attempt that stays queued while a worker for it has a free slot has probably lost its message."""
    overdue = Attempt.objects.filter(status=AttemptStatus.QUEUED, resend_at__lte=now)
    running = Attempt.objects.filter(status=AttemptStatus.RUNNING, stop="")
    busy = dict(running.values_list("worker").annotate(Count("pk")))
    served, with_a_free_slot = set(), set()
    for worker in processes.taking_tasks():
        served.update(broker_queues_of(worker))
        if busy.get(worker.name, 0) < worker.slots:
            with_a_free_slot.update(broker_queues_of(worker))
    for queue in overdue.values_list("broker_queue", flat=True).distinct():
        waiting = overdue.filter(broker_queue=queue)
        stranding.mark(waiting, stranded=queue not in served, now=now)
        if queue in with_a_free_slot:  # otherwise repeats would only pile up in the broker
            _resend(waiting, queue, now)


def resend_everything() -> None:
    """For a broker that is known to be empty."""
    queued = Attempt.objects.filter(status=AttemptStatus.QUEUED).order_by("pk")
    for attempt_id, queue in queued.values_list("pk", "broker_queue"):
        doorbell.ring(EXECUTE_TASK, attempt_id, queue)


def _resend(overdue: QuerySet[Attempt], queue: str, now: datetime) -> None:
    # A stranded one is put off only once it is marked otherwise, which a later sweep will do.
    attempts = list(overdue.filter(is_stranded=False).order_by("pk").only("queued_at")[:500])
    if not attempts:
        return
    waited = now - attempts[-1].queued_at
    resend_at = now + min(max(waited, _FIRST_RESEND), _SLOWEST_RESEND)
    for attempt in attempts:
        # One row at a time, so that this never holds one attempt's lock while it waits for another's.
        if overdue.filter(pk=attempt.pk).update(resend_at=resend_at):
            doorbell.ring(EXECUTE_TASK, attempt.pk, queue)


def _queue(attempts: list[Attempt], now: datetime) -> None:
    for attempt in attempts:
        attempt.queued_at, attempt.resend_at = now, now + _FIRST_RESEND
    for attempt in Attempt.objects.bulk_create(attempts):
        doorbell.ring(EXECUTE_TASK, attempt.pk, attempt.broker_queue)
