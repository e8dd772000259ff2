import uuid
from datetime import datetime

from django.db import models
from django.urls import reverse

from console.accounts.models import ServicePrincipal
from console.pages import environment_url
from pipelines.models import Pipeline
from pipelines.spec.plans import WebhookPlan
from runs.models import Run, Task
from runs.states import TaskStatus


class Automation(models.Model):
    """Exists for as long as a pipeline declares `automation`."""

    pipeline = models.OneToOneField(Pipeline, models.CASCADE, primary_key=True, related_name="automation")
    is_eager = models.BooleanField()
    partitions_json = models.TextField(blank=True)  # the declaration that its pending writes were keyed by
    rests_until = models.DateTimeField(null=True)  # nothing can start before this, so nobody need look
    refusal = models.TextField(blank=True)  # why the last start was refused

    def __str__(self) -> str:
        return f"automation of {self.pipeline}"


class Watch(models.Model):
    automation = models.ForeignKey(Automation, models.CASCADE, related_name="watches", db_index=False)
    table = models.CharField(max_length=200, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["automation", "table"], name="one_watch_per_table")]

    def __str__(self) -> str:
        return self.table


HAS_LANDED = models.Q(task=None) | models.Q(task__status=TaskStatus.SUCCEEDED)


class PendingWrite(models.Model):
    """A write that a watcher has not run for yet. A task's has landed once the task has succeeded."""

    watch = models.ForeignKey(Watch, models.CASCADE, related_name="pending")
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="+")  # NULL for a stream's
    stream = models.CharField(max_length=63, blank=True, db_default="")
    streamed_at = models.DateTimeField(null=True)
    partition_key = models.TextField(blank=True)  # the watcher's, and not the writer's
    runnable_at = models.DateTimeField()  # when that partition ends

    def __str__(self) -> str:
        return f"write to {self.watch}"


class Endpoint(models.Model):
    """The address at which a declared webhook trigger takes deliveries. It outlives the declaration."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="endpoints", db_index=False)
    trigger = models.CharField(max_length=63)
    service = models.ForeignKey(ServicePrincipal, models.SET_NULL, null=True, related_name="endpoints")
    sealed_secret = models.TextField()
    secret_number = models.PositiveIntegerField(default=1)  # counts rotations
    sealed_previous_secret = models.TextField(blank=True)
    overlap_ends_at = models.DateTimeField(null=True)  # when the previous secret stops working
    is_enabled = models.BooleanField(default=True)
    created_at = models.DateTimeField()
    created_by = models.CharField(max_length=200)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pipeline", "trigger"], name="one_endpoint_per_trigger")
        ]

    def __str__(self) -> str:
        return f"{self.pipeline}/{self.trigger}"

    def get_absolute_url(self) -> str:
        return f"{triggers_url(self.pipeline)}#webhook-{self.trigger}"

    @property
    def path(self) -> str:
        return reverse("webhook", args=[self.pk])

    def overlaps(self, now: datetime) -> bool:
        return self.overlap_ends_at is not None and now < self.overlap_ends_at


class Delivery(models.Model):
    """What became of a delivery, and how often. Nothing of its body is kept.

    A delivery that could not be verified has no id here, so all of those share one row for each reason.
    """

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="deliveries", db_index=False)
    webhook_id = models.CharField(max_length=200, blank=True)
    reason = models.CharField(max_length=40, blank=True)  # empty if it started a run
    message = models.TextField(blank=True)
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="+")
    times = models.BigIntegerField(default=1)
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["endpoint", "webhook_id", "reason"], name="one_row_per_outcome")
        ]
        indexes = [models.Index(fields=["endpoint", "last_at"])]

    def __str__(self) -> str:
        return self.webhook_id or self.reason


def triggers_url(pipeline: Pipeline) -> str:
    return environment_url("pipeline-triggers", pipeline.environment, pipeline.name)


def declared_webhooks(pipeline: Pipeline) -> dict[str, WebhookPlan]:
    return {} if pipeline.removed_at else {webhook.name: webhook for webhook in pipeline.plan.webhooks}
