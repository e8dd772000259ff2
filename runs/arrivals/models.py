import uuid
from functools import cached_property

from django.db import models

from console.pages import environment_url
from console.projects.models import Environment
from pipelines.models import Pipeline
from pipelines.spec.plans import StorageRulePlan, Surroundings, VolumePlan
from runs.models import Run


class DeclaredVolume(models.Model):
    """Exists for as long as the applied revision declares the volume."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="volumes", db_index=False)
    name = models.CharField(max_length=200)
    surroundings_json = models.TextField()  # this volume, and the variables that its path may read

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "name"], name="one_volume_per_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return environment_url("volume", self.environment, self.name)

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings.model_validate_json(self.surroundings_json)

    @property
    def plan(self) -> VolumePlan:
        return self.surroundings.volumes[self.name]


class StorageRule(models.Model):
    """Its arrivals and unstarted batches change only while its row is locked, after its pipeline's."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="storage_rules", db_index=False)
    name = models.CharField(max_length=63)
    volume = models.ForeignKey(DeclaredVolume, models.CASCADE, related_name="rules")
    pipeline = models.ForeignKey(Pipeline, models.CASCADE, related_name="storage_rules")
    plan_json = models.TextField()
    changed_at = models.DateTimeField(null=True)
    # Counts up with each look and whatever else outdates one, so that a slow scheduler's listing is dropped.
    generation = models.BigIntegerField(default=0)
    look_at = models.DateTimeField()
    looked_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)  # why the last look failed

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "name"], name="one_rule_per_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        triggers = environment_url("pipeline-triggers", self.environment, self.plan.pipeline)
        return f"{triggers}#rule-{self.name}"

    @cached_property
    def plan(self) -> StorageRulePlan:
        return StorageRulePlan.model_validate_json(self.plan_json)

    @property
    def principal(self) -> str:
        return f"system:storagerule:{self.pk}"


class CloseReason(models.TextChoices):
    QUIET = "quiet", "Quiet"
    FULL = "full", "Full"
    MAX_WAIT = "max_wait", "Waited its longest"
    RULE_CHANGED = "rule_changed", "Rule changed"


class Batch(models.Model):
    """Closed, and so owed one run. Once it has that, it never changes, and outlives its rule."""

    public_id = models.UUIDField(default=uuid.uuid4)  # the key itself gives their order
    rule = models.ForeignKey(StorageRule, models.SET_NULL, null=True, related_name="batches", db_index=False)
    files = models.PositiveIntegerField()
    size_bytes = models.BigIntegerField()
    first_arrival = models.DateTimeField()
    last_arrival = models.DateTimeField()
    closed_at = models.DateTimeField()
    close_reason = models.CharField(max_length=20, choices=CloseReason)
    start_at = models.DateTimeField(null=True)  # when to try next; None once it has its run
    refusal = models.TextField(blank=True)  # why the last try failed
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="+")
    arrivals_json = models.TextField(blank=True)  # the `Arrivals` that its run's loads are given

    class Meta:
        indexes = [models.Index(fields=["rule", "id"]), models.Index(fields=["rule", "start_at"])]

    def __str__(self) -> str:
        return str(self.public_id)


class Arrival(models.Model):
    """One version of a file that a rule has seen. It is remembered for as long as it is in incoming/."""

    class State(models.TextChoices):
        SEEN = "seen"  # it may still be being written
        WHOLE = "whole"  # in the rule's open batch
        BATCHED = "batched"

    rule = models.ForeignKey(StorageRule, models.CASCADE, related_name="arrivals", db_index=False)
    path = models.TextField()  # below incoming/, as `areas.printable` spells it
    version = models.CharField(max_length=100)
    size_bytes = models.BigIntegerField()
    seen_at = models.DateTimeField()
    state = models.CharField(max_length=10, choices=State, default=State.SEEN)
    batch = models.ForeignKey(Batch, models.SET_NULL, null=True, related_name="arrivals")

    class Meta:
        indexes = [models.Index(fields=["rule", "state"])]

    def __str__(self) -> str:
        return self.path
