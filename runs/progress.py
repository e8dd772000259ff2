"""Moving a run on when one of its tasks ends, or when it is stopped. The caller has locked the run."""

from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from runs import admission, dispatch, statements
from runs.graphs import graph_of
from runs.models import Attempt, PartitionResult, Run, Task
from runs.signals import nothing_written, run_finished
from runs.states import UNFINISHED_TASKS, WAITING, AttemptStatus, CancelClass, RunStatus, Stop, TaskStatus


def lock_run(run_id: UUID) -> Run:
    return statements.locked_run(run_id)


def end_task(run: Run, task: Task, status: TaskStatus, error_class: str = "", *, now: datetime) -> None:
    statements.set_status(task.pk, status, error_class)
    graph = graph_of(run.version_id)
    if status != TaskStatus.SUCCEEDED:
        downstream = run.tasks.filter(status=TaskStatus.PENDING, name__in=graph.with_downstream([task.name]))
        downstream.update(status=TaskStatus.UPSTREAM_FAILED)
    elif (names := graph.children[task.name]) and dispatch.queue_children(run, list(names), now=now):
        return
    _finish_if_done(run, now)


def cancel(run: Run, cancel_class: CancelClass, *, by: str, now: datetime) -> None:
    """A waiting run ends at once. One in flight ends once its running attempts have been settled."""
    run.change(cancel_class=cancel_class, cancelled_by=by, error_class="", deadline=None, wait=None)
    if run.status in WAITING:
        run.tasks.filter(status=TaskStatus.PENDING).update(status=TaskStatus.CANCELLED)
        _finish(run, RunStatus.CANCELLED, "", now)
    else:
        run.change(status=RunStatus.CANCELLING)
        _stop_tasks(run, Stop.CANCELLED, now)


def time_out(run: Run, *, now: datetime) -> None:
    run.change(error_class=Stop.RUN_TIMEOUT, deadline=None, wait=None)
    _stop_tasks(run, Stop.RUN_TIMEOUT, now)


def _stop_tasks(run: Run, stop: Stop, now: datetime) -> None:
    attempts = Attempt.objects.filter(task__run=run)
    attempts.filter(status=AttemptStatus.QUEUED).update(status=AttemptStatus.CANCELLED, finished_at=now)
    attempts.filter(status=AttemptStatus.RUNNING, stop="").update(stop=stop)
    idle = run.tasks.filter(status__in=UNFINISHED_TASKS).exclude(status=TaskStatus.RUNNING)
    idle.update(status=TaskStatus.CANCELLED, retry_at=None)
    _finish_if_done(run, now)


def _finish_if_done(run: Run, now: datetime) -> None:
    if statements.has_unfinished_tasks(run):
        return
    unsuccessful = run.tasks.exclude(status__in=[TaskStatus.SUCCEEDED, TaskStatus.SKIPPED])
    first = unsuccessful.order_by("position").first()
    if run.status == RunStatus.CANCELLING:
        _finish(run, RunStatus.CANCELLED, "", now, did_every_task=first is None)
    elif first is None:
        _finish(run, RunStatus.SUCCEEDED, "", now, did_every_task=True)
    elif run.error_class == Stop.RUN_TIMEOUT:
        _finish(run, RunStatus.TIMED_OUT, run.error_class, now)
    else:
        _finish(run, RunStatus.FAILED, first.error_class, now)


def _finish(
    run: Run, status: RunStatus, error_class: str, now: datetime, *, did_every_task: bool = False
) -> None:
    run.change(status=status, error_class=error_class, finished_at=now, deadline=None, wait=None, hold_id="")
    _record_partition(run, did_every_task)
    # Afterwards, because admission's locks come before a run's. If we die first, a sweep does it.
    transaction.on_commit(
        lambda: admission.admit_pipelines([run.pipeline_id], now=timezone.now()), robust=True
    )
    transaction.on_commit(lambda: run_finished.send(Run, run=run), robust=True)


def record_write(run: Run, task: Task, commit_id: str, *, is_flawed: bool, now: datetime) -> None:
    """For a task that has succeeded. An export has no commit, nor has a task that found nothing new."""
    if not commit_id:
        nothing_written.send(Task, task=task)
        return
    statements.count_write(run, task.name, is_flawed=is_flawed, now=now)


def _record_partition(run: Run, did_every_task: bool) -> None:
    results = PartitionResult.objects.filter(pipeline=run.pipeline_id)
    if run.started_at:
        # It may have replaced rows of partitions that were declared otherwise.
        results.exclude(partitioning=run.plan.partitioning).delete()
    if not run.partition_key:
        return
    if did_every_task:
        status = RunStatus.SUCCEEDED
        counts = run.is_whole and not run.tasks.filter(was_reset=True).exists()
    else:
        status, counts = RunStatus.FAILED, run.status != RunStatus.CANCELLED
    if counts:
        result = {"status": status, "run": run, "partitioning": run.plan.partitioning}
        results.update_or_create(pipeline_id=run.pipeline_id, key=run.partition_key, defaults=result)
