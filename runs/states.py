"""The states of runs, tasks and attempts."""

from django.db import models


class RunStatus(models.TextChoices):
    QUEUED = "queued"
    HELD = "held"
    ADMITTED = "admitted"
    RUNNING = "running"
    CANCELLING = "cancelling"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out", "Timed out"


class TaskStatus(models.TextChoices):
    PENDING = "pending"
    QUEUED = "queued"
    RUNNING = "running"
    RETRYING = "retrying"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out", "Timed out"
    CANCELLED = "cancelled"
    UPSTREAM_FAILED = "upstream_failed", "Upstream failed"
    SKIPPED = "skipped"


class AttemptStatus(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out", "Timed out"


class Cause(models.TextChoices):
    """Why an attempt exists."""

    FIRST = "first"
    USER_RETRY = "user_retry", "Retry"
    PLATFORM_RETRY = "platform_retry", "Retry after a lost worker"
    REPAIR = "repair"


class Stop(models.TextChoices):
    """Why a running attempt's lease was revoked. It becomes the attempt's error class."""

    CANCELLED = "cancelled", "The run was cancelled."
    TIMEOUT = "timeout", "The attempt ran past the asset's timeout."
    RUN_TIMEOUT = "run_timeout", "The run went past its runTimeout."
    WORKER_LOST = "worker_lost", "The worker stopped answering."
    WORKER_STOPPED = "worker_stopped", "The worker was shut down."


class CancelClass(models.TextChoices):
    USER = "user", "Cancelled on request"
    QUEUE_TIMEOUT = "queue_timeout", "Waited past its queueTimeout"
    HOLD_EMERGENCY = "hold_emergency", "Cancelled by an emergency hold"
    SUPERSEDED = "superseded", "Superseded by a newer run"
    BACKFILL_CANCELLED = "backfill_cancelled", "Its backfill was cancelled"


class TriggerKind(models.TextChoices):
    SCHEDULE = "schedule"
    MANUAL = "manual"
    API = "api", "API"
    BACKFILL = "backfill"
    UPSTREAM = "upstream"
    REPAIR = "repair"
    AGENT = "agent"
    STORAGE_EVENT = "storage_event", "Storage event"
    WEBHOOK = "webhook"


NEXT_RUN_STATUS: dict[str, set[RunStatus]] = {
    RunStatus.QUEUED: {RunStatus.HELD, RunStatus.ADMITTED, RunStatus.CANCELLED},
    RunStatus.HELD: {RunStatus.QUEUED, RunStatus.ADMITTED, RunStatus.CANCELLED},
    RunStatus.ADMITTED: {RunStatus.RUNNING, RunStatus.CANCELLING},
    RunStatus.RUNNING: {RunStatus.CANCELLING, RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.TIMED_OUT},
    RunStatus.CANCELLING: {RunStatus.CANCELLED},
}

WAITING = (RunStatus.QUEUED, RunStatus.HELD)
IN_FLIGHT = (RunStatus.ADMITTED, RunStatus.RUNNING, RunStatus.CANCELLING)
UNFINISHED = (*WAITING, *IN_FLIGHT)
FINISHED = tuple(status for status in RunStatus if status not in NEXT_RUN_STATUS)

UNFINISHED_TASKS = (TaskStatus.PENDING, TaskStatus.QUEUED, TaskStatus.RUNNING, TaskStatus.RETRYING)
