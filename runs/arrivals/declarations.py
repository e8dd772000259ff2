"""Keeping the rows of volumes and storage rules as the applied revision declares them."""

from datetime import datetime

from django.db.models import F

from console.projects.models import Environment
from pipelines.spec.plans import ProjectPlan, StorageRulePlan, Surroundings
from runs.arrivals.models import Arrival, Batch, DeclaredVolume, StorageRule


def follow_declarations(environment: Environment, plan: ProjectPlan, now: datetime) -> None:
    # Locks the rules too. A look under way may have been at where a volume no longer is.
    if environment.storage_rules.update(generation=F("generation") + 1, look_at=now):
        gone = environment.storage_rules.exclude(name__in=[rule.name for rule in plan.storage_rules])
        Batch.objects.filter(rule__in=gone, run=None).delete()
        gone.delete()
        # The revision may have corrected whatever refused them.
        Batch.objects.filter(rule__environment=environment, start_at__gt=now).update(start_at=now)
    volumes = {name: _declare_volume(environment, name, plan) for name in plan.surroundings.volumes}
    for rule in plan.storage_rules:
        _declare_rule(rule, volumes[rule.volume], now)
    environment.volumes.exclude(name__in=volumes).delete()


def _declare_volume(environment: Environment, name: str, plan: ProjectPlan) -> DeclaredVolume:
    declared = plan.surroundings
    own = Surroundings(volumes={name: declared.volumes[name]}, environments=declared.environments)
    values = {"surroundings_json": own.model_dump_json()}
    return environment.volumes.update_or_create(name=name, defaults=values)[0]


def _declare_rule(plan: StorageRulePlan, volume: DeclaredVolume, now: datetime) -> None:
    rules = volume.environment.storage_rules
    values = {
        "volume": volume,
        "pipeline": volume.environment.pipelines.get(name=plan.pipeline),
        "plan_json": plan.model_dump_json(),
    }
    rule, _ = rules.get_or_create(name=plan.name, defaults={**values, "look_at": now})
    if rule.plan.model_copy(update={"labels": plan.labels}) != plan:
        _reopen_batches(rule, keeps_volume=rule.volume_id == volume.pk)
        values["changed_at"] = now
    rules.filter(pk=rule.pk).update(**values)


def _reopen_batches(rule: StorageRule, *, keeps_volume: bool) -> None:
    """The next look closes them again, without the files that no longer match, and in the new size."""
    unstarted = rule.batches.filter(run=None)
    rule.arrivals.filter(batch__in=unstarted).update(state=Arrival.State.WHOLE, batch=None)
    unstarted.delete()
    if not keeps_volume:
        rule.arrivals.all().delete()
