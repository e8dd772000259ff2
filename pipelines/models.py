import uuid
from functools import lru_cache

from django.db import models
from django.urls import reverse

from console.projects.models import Environment
from pipelines.spec.findings import Finding
from pipelines.spec.plans import PipelinePlan


class Revision(models.Model):
    """A commit as an environment met it: applied, or refused for its findings."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="revisions")
    commit = models.CharField(max_length=64)
    subject = models.TextField(blank=True)
    author = models.TextField(blank=True)
    seen_at = models.DateTimeField()
    applied = models.BooleanField()
    stored_findings = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.commit[:8]

    @property
    def findings(self) -> list[Finding]:
        return [Finding(**finding) for finding in self.stored_findings]


class SyncState(models.Model):
    """Where an environment stands against its source."""

    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="sync")
    head = models.ForeignKey(Revision, models.PROTECT, null=True, related_name="+")
    applied = models.ForeignKey(Revision, models.PROTECT, null=True, related_name="+")
    error = models.TextField(blank=True)  # why the source could not be read, the last time it was tried

    def __str__(self) -> str:
        return str(self.environment)


class Readiness(models.TextChoices):
    PENDING = "pending"
    READY = "ready"
    BLOCKED = "blocked"


class Pipeline(models.Model):
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="pipelines")
    name = models.CharField(max_length=63)
    # None only inside the transaction that creates the pipeline.
    version = models.ForeignKey("PipelineVersion", models.PROTECT, null=True, related_name="+")
    commit = models.CharField(max_length=64)  # the environment's applied commit
    readiness = models.CharField(max_length=10, choices=Readiness, default=Readiness.PENDING)
    readiness_reason = models.TextField(blank=True)
    removed_at = models.DateTimeField(null=True)  # a pipeline that is no longer declared keeps its runs

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "name"], name="one_pipeline_per_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("pipeline", args=[self.environment.project.slug, self.environment.name, self.name])

    @property
    def plan(self) -> PipelinePlan:
        assert self.version_id is not None
        return plan_of(self.version_id)


class PipelineVersion(models.Model):
    """One generation of a pipeline's plan. It never changes, which is what pins a run."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)  # never reused, so plans can be cached by it
    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="versions")
    generation = models.PositiveIntegerField()
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="+")
    files_commit = models.CharField(max_length=64)  # where the listed files last changed
    plan_json = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pipeline", "generation"], name="one_version_per_generation")
        ]

    def __str__(self) -> str:
        return f"generation {self.generation}"

    @property
    def plan(self) -> PipelinePlan:
        return parse_plan(self.plan_json)


@lru_cache(maxsize=2048)
def parse_plan(plan_json: str) -> PipelinePlan:
    return PipelinePlan.model_validate_json(plan_json)


@lru_cache(maxsize=2048)
def plan_of(version_id: uuid.UUID) -> PipelinePlan:
    """A list page should select the version and read its `plan`, which costs no query for each row."""
    return PipelineVersion.objects.get(pk=version_id).plan
