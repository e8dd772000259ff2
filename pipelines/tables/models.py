from datetime import timedelta
from typing import Any

from django.db import models
from django.urls import reverse

from console.projects.models import Environment
from pipelines.models import Pipeline, Readiness
from pipelines.spec.plans import ConsumerPlan, TablePlan

NO_DRIFT: dict[str, Any] = {"drift": [], "drift_reason": "", "drifted_at": None}


class Layer(models.Model):
    """It outlives its declaration, as the tables that it protects do."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="layers", db_index=False)
    name = models.CharField(max_length=63)
    description = models.TextField(blank=True)
    readers = models.JSONField(null=True)  # principals; NULL restricts nobody

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "name"], name="one_layer_per_name")]

    def __str__(self) -> str:
        return self.name


class Table(models.Model):
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="tables")
    name = models.CharField(max_length=200)
    plan_json = models.TextField(blank=True)  # empty in quick-start mode, where a run creates the table
    readiness = models.CharField(max_length=10, choices=Readiness, db_index=True)
    readiness_reason = models.TextField(blank=True)
    removed_at = models.DateTimeField(null=True)  # no longer declared; its data stays
    format = models.CharField(max_length=20, default="iceberg")  # as last declared; it may not exist yet
    drift = models.JSONField(default=list)  # what another tool has changed, as sentences
    drift_reason = models.TextField(blank=True)  # why that was not corrected
    drifted_at = models.DateTimeField(null=True)  # when it was first seen
    consumers = models.JSONField(default=list)  # each a ConsumerPlan
    fresh_within = models.DurationField(null=True)  # what the most demanding of them needs
    needed_since = models.DateTimeField(null=True)  # when one first asked for that
    access = models.JSONField(null=True)  # an AccessPlan, as last declared

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "name"], name="one_table_per_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("table", args=[self.environment.project.slug, self.environment.name, self.name])

    @property
    def plan(self) -> TablePlan | None:
        return TablePlan.model_validate_json(self.plan_json) if self.plan_json else None

    @property
    def needs(self) -> list[ConsumerPlan]:
        """Its consumers, the most demanding first."""
        consumers = map(ConsumerPlan.model_validate, self.consumers)
        return sorted(consumers, key=lambda consumer: consumer.freshness or timedelta.max)


class TableUse(models.Model):
    table = models.ForeignKey(Table, models.CASCADE, related_name="uses")
    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="table_uses")
    writes = models.BooleanField()

    def __str__(self) -> str:
        return f"{self.pipeline} {'writes' if self.writes else 'reads'} {self.table}"
