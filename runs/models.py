import uuid
from datetime import timedelta
from functools import cache
from typing import Any

from django.db import models
from django.db.models import Q
from django.urls import reverse

from console.projects.models import Environment, Project
from pipelines.models import Pipeline, PipelineVersion, plan_of
from pipelines.spec.plans import PipelinePlan
from runs.states import (
    FINISHED,
    NEXT_RUN_STATUS,
    AttemptStatus,
    CancelClass,
    Cause,
    RunStatus,
    Stop,
    TaskStatus,
    TriggerKind,
)

PLAIN_BROKER_QUEUE = "headrace"  # for SQL with no pin


class Queue(models.TextChoices):
    """The kinds of task that a worker may serve. A Python step's is its `runtime`."""

    SQL = "sql"
    FUNCTION = "function"
    POD = "pod"


def run_url(run_id: uuid.UUID) -> str:
    """A page may link to hundreds of runs, and reversing a route for each would take most of its time."""
    before, _, after = _address_of_any_run()
    return f"{before}{run_id}{after}"


@cache
def _address_of_any_run() -> tuple[str, str, str]:
    placeholder = str(uuid.UUID(int=0))
    return reverse("run", args=[placeholder]).partition(placeholder)


class Run(models.Model):
    """A run, its tasks and their attempts change only while the run's row is locked."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    project = models.ForeignKey(Project, models.PROTECT, related_name="runs", db_index=False)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="runs", db_index=False)
    pipeline = models.ForeignKey(Pipeline, models.PROTECT, related_name="runs", db_index=False)
    number = models.PositiveIntegerField()  # counted within the pipeline
    version = models.ForeignKey(PipelineVersion, models.PROTECT, related_name="+", db_index=False)
    commit = models.CharField(max_length=64)
    task_count = models.PositiveIntegerField()
    assets = models.JSONField(default=list)  # those asked for; empty for the whole pipeline
    parameters = models.JSONField(default=list)  # name, type, value and source of each, in name order
    parameters_cleared_at = models.DateTimeField(null=True)
    partition_key = models.TextField(blank=True)

    trigger_kind = models.CharField(max_length=20, choices=TriggerKind)
    trigger = models.JSONField(default=dict)  # the summary, link and detail of a `planning.Trigger`
    scheduled_for = models.DateTimeField(null=True)
    backfill_id = models.UUIDField(null=True, db_index=True)
    parent = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="repairs"
    )  # the run it repairs
    root = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="+"
    )  # where a line of repairs began
    principal = models.CharField(max_length=200)
    started_by = models.CharField(max_length=200)
    idempotency_key = models.CharField(max_length=200, blank=True)

    status = models.CharField(max_length=20, choices=RunStatus, default=RunStatus.QUEUED)
    wait = models.JSONField(null=True)  # a `gates.Wait`, while it is queued or held, or lacks a worker
    hold_id = models.CharField(max_length=36, blank=True)
    error_class = models.CharField(max_length=40, blank=True)
    cancel_class = models.CharField(max_length=40, choices=CancelClass, blank=True)
    cancelled_by = models.CharField(max_length=200, blank=True)
    plane_id = models.CharField(max_length=100, blank=True)
    train = models.CharField(max_length=20, blank=True)

    created_at = models.DateTimeField()
    admitted_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField(
        null=True, db_index=True
    )  # queueTimeout's until it starts, then runTimeout's

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "number"], name="one_run_per_number")]
        indexes = [
            models.Index(fields=["project", "created_at", "id"]),
            models.Index(fields=["environment", "created_at", "id"]),
            models.Index(fields=["pipeline", "created_at", "id"]),
            models.Index(fields=["environment", "status", "created_at", "id"]),
            models.Index(fields=["environment", "trigger_kind", "created_at", "id"], name="runs_by_trigger"),
            models.Index(fields=["environment", "principal", "created_at", "id"], name="runs_by_principal"),
            models.Index(fields=["status", "pipeline", "finished_at"]),
        ]

    def __str__(self) -> str:
        return f"{self.pipeline.name} #{self.number}"

    def get_absolute_url(self) -> str:
        return run_url(self.pk)

    @property
    def plan(self) -> PipelinePlan:
        return plan_of(self.version_id)

    @property
    def family(self) -> models.QuerySet["Run"]:
        """The run that its line of repairs began with, and all of those repairs."""
        root_id = self.root_id or self.pk
        return Run.objects.filter(Q(pk=root_id) | Q(root=root_id))

    @property
    def is_finished(self) -> bool:
        return self.status in FINISHED

    @property
    def is_whole(self) -> bool:
        """Whether it has a task for every asset and every export."""
        return self.task_count == sum(2 if asset.export else 1 for asset in self.plan.assets)

    @property
    def can_be_cancelled(self) -> bool:
        return not self.is_finished and self.status != RunStatus.CANCELLING

    @property
    def ended_short(self) -> bool:
        """Whether it failed, timed out or was cancelled."""
        return self.is_finished and self.status != RunStatus.SUCCEEDED

    @property
    def is_stopping(self) -> bool:
        return self.status == RunStatus.CANCELLING or self.error_class == Stop.RUN_TIMEOUT

    @property
    def duration(self) -> timedelta | None:
        return self.finished_at - self.started_at if self.started_at and self.finished_at else None

    def change(self, **values: Any) -> None:
        """Save these fields and no others. A new status must be one that may follow the present one."""
        status = values.get("status", self.status)
        if status != self.status and status not in NEXT_RUN_STATUS.get(self.status, ()):
            raise ValueError(f"A {self.status} run cannot become {status}.")
        for name, value in values.items():
            setattr(self, name, value)
        self.save(update_fields=values)


class Task(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)  # also its commit's marker in the table
    run = models.ForeignKey(Run, models.CASCADE, related_name="tasks", db_index=False)
    name = models.CharField(max_length=200)  # of its asset
    position = models.PositiveIntegerField()  # each task comes after those it depends on
    unmet_dependencies = models.PositiveIntegerField()
    status = models.CharField(max_length=20, choices=TaskStatus, default=TaskStatus.PENDING)
    error_class = models.CharField(max_length=40, blank=True)
    retry_at = models.DateTimeField(null=True)
    was_reset = models.BooleanField(default=False)  # it succeeded, and its table has been emptied since
    # For a task that a repair skips: the run in which it succeeded.
    done_by = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_task_per_asset")]
        indexes = [
            models.Index(fields=["run", "status"]),
            models.Index(fields=["retry_at"], condition=Q(retry_at__isnull=False), name="tasks_to_retry"),
        ]

    def __str__(self) -> str:
        return self.name


class Attempt(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="attempts", db_index=False)
    number = models.PositiveIntegerField()
    cause = models.CharField(max_length=20, choices=Cause)
    status = models.CharField(
        max_length=20, choices=AttemptStatus, default=AttemptStatus.QUEUED, db_index=True
    )
    queued_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    broker_queue = models.CharField(max_length=60, default=PLAIN_BROKER_QUEUE)  # that of its `needs.Needs`
    resend_at = models.DateTimeField()
    is_stranded = models.BooleanField(default=False)  # while it is queued: no live worker could take it
    worker = models.CharField(max_length=200, blank=True)
    lease_expires_at = models.DateTimeField(null=True)  # by the database's clock
    stop = models.CharField(max_length=20, choices=Stop, blank=True)  # once set, the lease is revoked

    error_class = models.CharField(max_length=40, blank=True)
    message = models.TextField(blank=True)
    sql_line = models.PositiveIntegerField(null=True)
    engine = models.CharField(max_length=20, blank=True)
    engine_reason = models.TextField(blank=True)
    commit_id = models.CharField(max_length=64, blank=True)
    rows = models.BigIntegerField(null=True)
    bytes_scanned = models.BigIntegerField(null=True)
    bytes_written = models.BigIntegerField(null=True)
    cpu_core_seconds = models.FloatField(null=True)
    peak_memory_bytes = models.BigIntegerField(null=True)
    spill_bytes = models.BigIntegerField(null=True)
    quarantined_rows = models.BigIntegerField(null=True)
    rejected_records = models.BigIntegerField(null=True)  # by a load

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "number"], name="one_attempt_per_number")]
        # Without it SQLite may find a task's successful attempt by reading every attempt that succeeded.
        indexes = [models.Index(fields=["task", "status"], name="attempts_of_a_task")]

    def __str__(self) -> str:
        return f"{self.task.name}, attempt {self.number}"

    @property
    def duration(self) -> timedelta | None:
        return self.finished_at - self.started_at if self.started_at and self.finished_at else None


class LogLine(models.Model):
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="log")
    at = models.DateTimeField()
    level = models.CharField(max_length=10)  # info, warning or error
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class CheckResult(models.Model):
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="check_results")
    name = models.TextField()
    type = models.CharField(max_length=40)
    severity = models.CharField(max_length=10)  # error or warn
    passed = models.BooleanField()
    figure = models.FloatField(null=True)
    summary = models.TextField()
    # Some of the failing rows. They are a table's data, and are shown only to those who may read it.
    sample_columns = models.JSONField(default=list)
    sample_rows = models.JSONField(default=list)

    class Meta:
        ordering = ["pk"]  # as declared
        indexes = [models.Index(fields=["attempt"], condition=Q(passed=False), name="failing_checks")]

    def __str__(self) -> str:
        return self.name


class PartitionResult(models.Model):
    """How a partition's last run ended. One cut short, or with only some assets, is not counted."""

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="partition_results", db_index=False)
    key = models.TextField()
    partitioning = models.TextField()  # its run's, which says what the key meant
    status = models.CharField(max_length=20, choices=RunStatus)  # succeeded or failed
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pipeline", "key"], name="one_result_per_partition")]
        indexes = [models.Index(fields=["status", "pipeline"])]

    def __str__(self) -> str:
        return self.key

    @classmethod
    def of(cls, pipeline: Pipeline) -> models.QuerySet["PartitionResult"]:
        """Those whose keys mean today what they meant then."""
        return pipeline.partition_results.filter(partitioning=pipeline.plan.partitioning)


class Materialization(models.Model):
    """The latest write to a table, recorded together with its task's success."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+", db_index=False)
    asset = models.CharField(max_length=200)
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField()
    writes = models.BigIntegerField(default=1)  # counts up, so that a watcher need not trust a clock
    is_flawed = models.BooleanField(default=False, db_default=False)  # it was published with a failing check

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "asset"], name="one_latest_write")]

    def __str__(self) -> str:
        return self.asset


def _only_sql() -> list[str]:
    return [Queue.SQL.value]


class Process(models.Model):
    """A worker or a scheduler. It is alive while it keeps saying so, and is remembered for a day after."""

    class Role(models.TextChoices):
        WORKER = "worker"
        SCHEDULER = "scheduler"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    role = models.CharField(max_length=20, choices=Role)
    name = models.CharField(max_length=200)  # host:pid
    slots = models.PositiveIntegerField(default=0)
    plane_id = models.CharField(max_length=100, blank=True)
    engines = models.JSONField(default=list)
    train = models.CharField(max_length=20, blank=True)
    queues = models.JSONField(default=_only_sql)
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()  # by the database's clock
    is_draining = models.BooleanField(default=False)  # it takes no more tasks
    has_left = models.BooleanField(default=False)  # it stopped cleanly

    def __str__(self) -> str:
        return f"{self.role} {self.name}"
