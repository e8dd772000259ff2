import uuid
from datetime import datetime

from django.db import models
from django.db.models import QuerySet
from django.urls import reverse

from console.accounts.models import User
from console.projects.models import Environment, Project
from pipelines.models import Pipeline
from runs.models import Run


class Holds(QuerySet["Hold"]):
    def in_force(self, now: datetime) -> "Holds":
        return self.filter(released_at=None, expires_at__gt=now)


class Hold(models.Model):
    """An emergency hold. Its scope is the narrowest of project, environment and pipeline that is set."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="+")
    environment = models.ForeignKey(Environment, models.PROTECT, null=True, related_name="+")
    pipeline = models.ForeignKey(Pipeline, models.PROTECT, null=True, related_name="+")
    reason = models.CharField(max_length=500)
    cancel_active = models.BooleanField(default=False)

    placed_by = models.CharField(max_length=200)  # a principal
    placed_by_name = models.CharField(max_length=200)
    placed_by_user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    placed_at = models.DateTimeField()
    expires_at = models.DateTimeField()

    released_at = models.DateTimeField(null=True, db_index=True)
    released_by = models.CharField(max_length=200, blank=True)
    released_by_name = models.CharField(max_length=200, blank=True)
    release_reason = models.CharField(max_length=500, blank=True)

    objects = Holds.as_manager()

    def __str__(self) -> str:
        if self.pipeline:
            return f"{self.environment}/{self.pipeline}"
        return str(self.environment or self.project or "the whole organisation")

    def get_absolute_url(self) -> str:
        return reverse("hold", args=[self.pk])

    @property
    def scope(self) -> str:
        if self.pipeline_id:
            return "pipeline"
        if self.environment_id:
            return "environment"
        return "project" if self.project_id else "org"

    def is_in_force(self, now: datetime) -> bool:
        return self.released_at is None and now < self.expires_at

    def covers(self, pipeline: Pipeline) -> bool:
        return (
            self.project_id in (None, pipeline.environment.project_id)
            and self.environment_id in (None, pipeline.environment_id)
            and self.pipeline_id in (None, pipeline.pk)
        )

    def runs_in_scope(self) -> QuerySet[Run]:
        """Works on a hold that is not saved, to show what it would affect."""
        scope = {"project": self.project_id, "environment": self.environment_id, "pipeline": self.pipeline_id}
        return Run.objects.filter(**{field: value for field, value in scope.items() if value})
