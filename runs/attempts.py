"""An attempt's life: claimed by compare-and-set, held by a lease, and recorded once."""

import random
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from console.text import storable
from pipelines.plane.orders import Lease, Outcome
from pipelines.spec.plans import RetryPolicy
from pipelines.spec.retries import wait_before_retry
from pipelines.spec.transfer_plans import is_export_task
from runs import dispatch, progress, retry_safety, statements, stranding
from runs.graphs import graph_of
from runs.models import Attempt, LogLine, Process, Task
from runs.needs import needs_of
from runs.quality import record_checks
from runs.states import AttemptStatus, Cause, RunStatus, Stop, TaskStatus

MAX_PLATFORM_RETRIES = 3

_TASK_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXPORT_IN_DOUBT = "The export was delivered whole or not at all."
_PLATFORM_FAULTS = (Stop.WORKER_LOST, Stop.WORKER_STOPPED)
_STATUS_AFTER_STOP: dict[str, AttemptStatus] = {
    Stop.CANCELLED: AttemptStatus.CANCELLED,
    Stop.TIMEOUT: AttemptStatus.TIMED_OUT,
    Stop.RUN_TIMEOUT: AttemptStatus.TIMED_OUT,
}
_FIGURES = {
    "engine",
    "engine_reason",
    "bytes_scanned",
    "bytes_written",
    "cpu_core_seconds",
    "peak_memory_bytes",
    "spill_bytes",
}


def claim(attempt_id: int, worker: Process, *, only: Q, now: datetime) -> Attempt | None:
    """The attempt, now this worker's; or None for a message that came twice, late or to the wrong one."""
    queued = Attempt.objects.filter(pk=attempt_id, status=AttemptStatus.QUEUED)
    attempt = statements.queued_attempt(attempt_id)
    if attempt is None or (only and not queued.filter(only).exists()):
        return None
    with transaction.atomic():
        run = attempt.task.run = progress.lock_run(attempt.task.run_id)
        needs = needs_of(run.version_id, attempt.task.name)
        if not needs.are_met_by(worker):
            dispatch.forward(attempt, needs)
            return None
        lease = Now() + settings.LEASE
        if not queued.update(
            status=AttemptStatus.RUNNING, worker=worker.name, started_at=now, lease_expires_at=lease
        ):
            return None
        statements.set_status(attempt.task_id, TaskStatus.RUNNING)
        if run.wait:
            stranding.explain(run)
        if run.status == RunStatus.ADMITTED:
            run.change(
                status=RunStatus.RUNNING,
                started_at=now,
                deadline=now + run.plan.run_timeout,
                plane_id=worker.plane_id,
                train=worker.train,
            )
    run.environment = statements.environment_of(run)
    return attempt


def holds_lease(attempt: Attempt) -> bool:
    return statements.stop_of_running(attempt) == ""


def renew_lease(attempt: Attempt) -> bool:
    return bool(_leased(attempt).update(lease_expires_at=Now() + settings.LEASE))


def revoke_lease(attempt: Attempt, stop: Stop) -> None:
    """The first reason stands."""
    _leased(attempt).update(stop=stop)


def confirm_lease(attempt: Attempt, markers: Sequence[str]) -> Lease:
    # A task that retention has removed had finished too.
    tasks = [marker for marker in markers if _TASK_ID.fullmatch(marker)]  # a stream leaves markers too
    needed = statements.unfinished_among([UUID(task) for task in tasks])
    finished_tasks = tuple(task for task in tasks if UUID(task) not in needed)
    return Lease(held=holds_lease(attempt), finished_tasks=finished_tasks)


@transaction.atomic
def record(attempt: Attempt, outcome: Outcome, log: Sequence[LogLine] = (), *, now: datetime) -> None:
    """Record an outcome that is final: the write landed, or the table is fenced so that it never can.

    A worker and a rescuer may both get here. The first one counts.
    """
    run = progress.lock_run(attempt.task.run_id)
    LogLine.objects.bulk_create(log)
    stop = statements.stop_of_running(attempt, locks=True)
    if stop is None:
        return
    ending = _ending(outcome, stop, attempt.task)
    # An engine that failed before it was profiled reports no memory, which is not a measurement of zero.
    unmeasured = set() if outcome.peak_memory_bytes else {"peak_memory_bytes", "spill_bytes"}
    Attempt.objects.filter(pk=attempt.pk).update(
        **outcome.model_dump(include=_FIGURES - unmeasured), **ending, finished_at=now, lease_expires_at=None
    )
    is_flawed = not all(check.passed for check in record_checks(attempt, outcome))
    status, error_class = ending["status"], ending.get("error_class", "")
    if status == AttemptStatus.SUCCEEDED:
        progress.record_write(run, attempt.task, ending["commit_id"], is_flawed=is_flawed, now=now)
        progress.end_task(run, attempt.task, TaskStatus.SUCCEEDED, now=now)
        return
    task, message = attempt.task, ending["message"]
    asset = graph_of(run.version_id).assets[task.name]
    is_retried = not run.is_stopping and _has_earned_a_retry(task, asset.retries, error_class)
    if is_retried and retry_safety.is_unsafe(asset):
        is_retried, message = False, f"{message}\n{retry_safety.NOT_TRIED_AGAIN}"
        Attempt.objects.filter(pk=attempt.pk).update(message=message)
    LogLine.objects.create(attempt=attempt, at=now, level="error", text=message)
    if is_retried:
        _retry(task, asset.retries, error_class, now)
    elif run.is_stopping and error_class in _PLATFORM_FAULTS:
        progress.end_task(run, task, TaskStatus.CANCELLED, now=now)
    else:
        progress.end_task(run, task, TaskStatus(status), error_class, now=now)


def _leased(attempt: Attempt) -> QuerySet[Attempt]:
    return Attempt.objects.filter(pk=attempt.pk, status=AttemptStatus.RUNNING, stop="")


def _ending(outcome: Outcome, stop: str, task: Task) -> dict[str, Any]:
    if receipt := outcome.receipt:
        return {
            "status": AttemptStatus.SUCCEEDED,
            "rows": receipt.rows,
            "commit_id": receipt.commit_id,
            "quarantined_rows": receipt.findings.quarantined_rows if receipt.findings else None,
            "rejected_records": receipt.load.rejected if receipt.load else None,
            "message": "",
        }
    if stop:
        status = _STATUS_AFTER_STOP.get(stop, AttemptStatus.FAILED)
        effect = _EXPORT_IN_DOUBT if is_export_task(task.name) else "Nothing was written."
        return {"status": status, "error_class": stop, "message": f"{Stop(stop).label} {effect}"}
    return {
        "status": AttemptStatus.FAILED,
        "error_class": outcome.error_class,
        "message": storable(outcome.message),
        "sql_line": outcome.sql_line,
    }


def _has_earned_a_retry(task: Task, policy: RetryPolicy, error_class: str) -> bool:
    if error_class in _PLATFORM_FAULTS:
        # An orderly shutdown says nothing against the task, so only lost workers are counted.
        return task.attempts.filter(error_class=Stop.WORKER_LOST).count() <= MAX_PLATFORM_RETRIES
    return _spent(task) < policy.max_attempts and (error_class != Stop.TIMEOUT or policy.retry_on_timeout)


def _retry(task: Task, policy: RetryPolicy, error_class: str, now: datetime) -> None:
    if error_class in _PLATFORM_FAULTS:
        dispatch.queue_retry(task, Cause.PLATFORM_RETRY, now=now)
    elif wait := wait_before_retry(policy, _spent(task), random.Random()):
        retrying = {"status": TaskStatus.RETRYING, "retry_at": now + wait, "error_class": error_class}
        Task.objects.filter(pk=task.pk).update(**retrying)
    else:
        dispatch.queue_retry(task, Cause.USER_RETRY, now=now)


def _spent(task: Task) -> int:
    return task.attempts.exclude(error_class__in=_PLATFORM_FAULTS).count()
