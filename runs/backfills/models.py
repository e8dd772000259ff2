import uuid

from django.db import models
from django.db.models import Q
from django.urls import reverse

from console.projects.models import Project
from pipelines.models import Pipeline, PipelineVersion
from runs.models import Run


class BackfillStatus(models.TextChoices):
    DRAFT = "draft"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class PartitionStatus(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"  # it has a run that has not ended, which may be waiting
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


RESUMABLE = (PartitionStatus.FAILED, PartitionStatus.CANCELLED)


class Backfill(models.Model):
    """A backfill and its partitions change only while its pipeline is locked."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    pipeline = models.ForeignKey(Pipeline, models.PROTECT, related_name="backfills", db_index=False)
    version = models.ForeignKey(
        PipelineVersion, models.PROTECT, related_name="+", db_index=False
    )  # the one that was checked; each run takes the pipeline's current one
    selection = models.JSONField()  # a `selection.Selection`
    draft_keys = models.JSONField(default=list)  # a draft has no rows, so that a large check is one write
    first_key = models.TextField()
    last_key = models.TextField()
    total = models.PositiveIntegerField()
    parameters = models.JSONField(default=dict)  # the values given, by name
    parameters_cleared_at = models.DateTimeField(null=True)
    max_concurrent = models.PositiveIntegerField()

    estimated_duration = models.DurationField(null=True)
    estimate_basis = models.TextField()
    warnings = models.JSONField(default=list)
    digest = models.CharField(max_length=64)

    status = models.CharField(max_length=20, choices=BackfillStatus, db_index=True)
    reason = models.TextField(blank=True)  # why it waits, or why it ended early
    reason_link = models.TextField(blank=True)
    principal = models.CharField(max_length=200)  # who last set it going; its runs are theirs
    started_by = models.CharField(max_length=200)
    cancelled_by = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["pipeline", "created_at", "id"])]

    def __str__(self) -> str:
        return self.first_key if self.total == 1 else f"{self.first_key} to {self.last_key}"

    def get_absolute_url(self) -> str:
        return reverse("backfill", args=[self.pk])

    @property
    def project(self) -> Project:
        return self.pipeline.environment.project

    def change(self, **values: object) -> None:
        """Save these fields and no others, and only if one differs."""
        if changed := [name for name, value in values.items() if getattr(self, name) != value]:
            for name in changed:
                setattr(self, name, values[name])
            self.save(update_fields=changed)


class BackfillPartition(models.Model):
    backfill = models.ForeignKey(Backfill, models.CASCADE, related_name="partitions", db_index=False)
    position = models.PositiveIntegerField()  # from 0, in the pipeline's order
    key = models.TextField()
    status = models.CharField(max_length=20, choices=PartitionStatus, default=PartitionStatus.PENDING)
    # Its latest run or repair. A pending partition has one if it was resumed, or its run waited too long.
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["backfill", "position"], name="one_partition_per_position")
        ]
        indexes = [
            models.Index(fields=["backfill", "status", "position"]),
            models.Index(fields=["backfill"], condition=Q(status="running"), name="partitions_to_settle"),
        ]

    def __str__(self) -> str:
        return self.key
