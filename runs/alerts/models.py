from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.urls import reverse

from console.projects.models import Environment, Project
from pipelines.models import Pipeline


class Kind(models.TextChoices):
    RUN_FAILED = "run_failed", "Failed run"
    CHECK_FAILED = "check_failed", "Failed check"
    NEVER_STARTED = "never_started", "Run never started"
    STALE_TABLE = "stale_table", "Stale table"
    NO_WORKER = "no_worker", "No live worker"
    HOLD_PLACED = "hold_placed", "Hold placed"
    HOLD_EXPIRING = "hold_expiring", "Hold about to expire"
    SPEND_CAP = "spend_cap", "Spend cap reached"


# These may be as intended. The rest are failures.
WARNINGS = (Kind.HOLD_PLACED, Kind.HOLD_EXPIRING, Kind.SPEND_CAP, Kind.STALE_TABLE)

Scope = Project | Environment | Pipeline | None  # None is the whole organisation


class Scoped(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    environment = models.ForeignKey(Environment, models.CASCADE, null=True, related_name="+")
    pipeline = models.ForeignKey(Pipeline, models.CASCADE, null=True, related_name="+")

    class Meta:
        abstract = True

    def place_in(self, scope: Scope) -> None:
        self.pipeline = scope if isinstance(scope, Pipeline) else None
        wider = self.pipeline.environment if self.pipeline else scope
        self.environment = wider if isinstance(wider, Environment) else None
        widest = self.environment.project if self.environment else scope
        self.project = widest if isinstance(widest, Project) else None

    @property
    def path(self) -> str:
        """As shop/dev/orders, or as much of it as is set."""
        if self.pipeline:
            return f"{self.environment}/{self.pipeline}"
        return str(self.environment or self.project or "")

    @property
    def where(self) -> str:
        return self.path or "the whole organisation"


class Channel(Scoped):
    """Somewhere that messages go, and which incidents it is told of."""

    name = models.CharField(max_length=63)
    sealed_url = models.TextField()
    service = models.CharField(max_length=100)  # such as Slack: all that is shown of the URL
    owner = models.TextField(blank=True)  # only this owner's pipelines
    kinds = models.JSONField(default=list)  # empty for every kind, even one added later
    created_at = models.DateTimeField()
    created_by = models.CharField(max_length=200)

    send_at = models.DateTimeField(null=True)  # while messages wait: the next try, or the end of the lease
    lease = models.UUIDField(null=True)
    failures = models.PositiveIntegerField(default=0)  # in a row
    error = models.TextField(blank=True)
    last_sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_channel_per_name"),
            models.UniqueConstraint(
                fields=["name"], condition=Q(project=None), name="one_wide_channel_per_name"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("channel", args=[self.pk])

    def wants(self, kind: str) -> bool:
        return not self.kinds or kind in self.kinds

    @property
    def kinds_in_words(self) -> str:
        return ", ".join(Kind(kind).label for kind in self.kinds) or "Every kind"


class Incident(Scoped):
    """Something that is wrong, from when it began until it ends. It changes only under `incidents.lock`."""

    kind = models.CharField(max_length=20, choices=Kind)
    key = models.CharField(max_length=300, db_index=True)  # what it is about, among those of its kind
    title = models.TextField()
    detail = models.TextField()  # of the latest occurrence, as is the link
    link = models.TextField()
    occurrences = models.PositiveIntegerField(default=1)
    outstanding = models.JSONField(default=dict)  # what must come right for it to end, in its source's terms
    began_at = models.DateTimeField()
    last_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    ending = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "key"], condition=Q(ended_at=None), name="one_open_incident"
            )
        ]
        indexes = [
            models.Index(fields=["ended_at", "began_at"]),
            models.Index(fields=["project", "ended_at"]),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("incident", args=[self.pk])

    @property
    def is_warning(self) -> bool:
        return self.kind in WARNINGS

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.began_at if self.ended_at else None


class Message(models.Model):
    """What one channel is to be told of an incident's beginning or end."""

    class Status(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        EXPIRED = "expired"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="messages", db_index=False)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="messages", db_index=False)
    is_recovery = models.BooleanField()
    title = models.TextField()
    body = models.TextField()
    link = models.TextField()
    created_at = models.DateTimeField()
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    tries = models.PositiveIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["incident", "channel", "is_recovery"], name="one_message_each_way"
            )
        ]
        indexes = [models.Index(fields=["channel", "id"]), models.Index(fields=["status", "channel"])]

    def __str__(self) -> str:
        return self.title


class Watch(models.Model):
    """The one row by which schedulers take turns to look for incidents."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    due_at = models.DateTimeField()
    turn = models.BigIntegerField(default=0)
    looked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"turn {self.turn}"


class Bookmark(models.Model):
    """How far a pipeline's runs and ticks have been read. Both are committed in order, so none is skipped."""

    pipeline = models.OneToOneField(Pipeline, models.CASCADE, primary_key=True, related_name="bookmark")
    run_number = models.PositiveIntegerField(default=0)
    unfinished = models.JSONField(default=list)  # the numbers, up to that one, of runs that had not ended
    fire_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.pipeline} #{self.run_number}"
