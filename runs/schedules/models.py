import zlib
from datetime import datetime, timedelta

from django.db import models

from pipelines.models import Pipeline
from pipelines.spec.fires import fires_after
from runs.models import Run


class Schedule(models.Model):
    """Where a pipeline's schedule stands. It changes only while the pipeline's row is locked."""

    pipeline = models.OneToOneField(Pipeline, models.CASCADE, primary_key=True, related_name="schedule")
    cron = models.TextField(blank=True)  # empty once the schedule or its pipeline is no longer declared
    timezone = models.TextField(blank=True)
    delay = models.DurationField(default=timedelta)  # this pipeline's share of its jitter

    paused_in_git = models.BooleanField(default=False)
    paused_override = models.BooleanField(null=True)  # set only while it differs from git
    overridden_by = models.CharField(max_length=200, blank=True)
    overridden_at = models.DateTimeField(null=True)

    next_fire_at = models.DateTimeField(null=True)  # the oldest fire not yet decided; None while paused
    due_at = models.DateTimeField(null=True, db_index=True)  # when the scheduler looks at it next
    last_fire_at = models.DateTimeField(null=True)  # the newest fire decided
    idle_reason = models.TextField(blank=True, default="", db_default="")  # why that fire started no run
    ticks_since_pruning = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.cron

    @property
    def is_paused(self) -> bool:
        return self.paused_in_git if self.paused_override is None else self.paused_override

    @property
    def next_run_at(self) -> datetime | None:
        return self.next_fire_at and self.next_fire_at + self.delay

    def continue_after(self, moment: datetime) -> None:
        """Aim at the first fire after `moment`. Nothing earlier will count as missed."""
        self.next_fire_at = None
        if self.cron and not self.is_paused:
            # The caller's clock may be behind that of the scheduler which decided the last fire.
            moment = max(moment, self.last_fire_at or moment)
            self.next_fire_at = next(fires_after(self.cron, self.timezone, moment), None)
        self.due_at = self.next_run_at

    def follow_git(self) -> None:
        self.paused_override, self.overridden_by, self.overridden_at = None, "", None


def delay_of(pipeline: Pipeline, jitter: timedelta) -> timedelta:
    """Whole seconds up to `jitter`, which depend only on the names, and so are the same in every process."""
    share = zlib.crc32(f"{pipeline.environment}/{pipeline.name}".encode()) / 2**32
    return timedelta(seconds=int(share * (jitter // timedelta(seconds=1) + 1)))


class Outcome(models.TextChoices):
    STARTED = "started"  # it made a run, which may have had to wait
    SKIPPED = "skipped"  # by `overlap`, the queue's limit or `on_cron`
    MISSED = "missed"  # no scheduler saw it in time, and `catchup` left it out
    REFUSED = "refused"  # as a start by hand would have been
    FAILED = "failed"  # by a fault in Headrace


class Tick(models.Model):
    """What the scheduler decided about one fire."""

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="ticks", db_index=False)
    scheduled_for = models.DateTimeField()
    decided_at = models.DateTimeField()
    outcome = models.CharField(max_length=10, choices=Outcome)
    reason = models.TextField(blank=True)
    link = models.TextField(blank=True)  # the cause's page
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+", db_index=False)
    blocking_run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pipeline", "scheduled_for"], name="one_tick_per_fire")
        ]

    def __str__(self) -> str:
        return f"{self.scheduled_for:%Y-%m-%d %H:%M} {self.outcome}"
