"""Finding volumes, storage rules and batches. A volume in a closed layer is hidden, and its rules with it."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.errors import NotFound
from console.projects.models import Environment
from pipelines.plane.orders import Arrivals
from pipelines.spec.names import layer_of
from pipelines.spec.suggestions import did_you_mean
from pipelines.tables.access import Access, access_of
from runs.arrivals.models import Batch, DeclaredVolume, StorageRule
from runs.models import Run
from runs.states import TriggerKind


def arrivals_of(run: Run) -> Arrivals | None:
    """The batch that started this run, or the run that it repairs."""
    if run.trigger_kind not in (TriggerKind.STORAGE_EVENT, TriggerKind.REPAIR):
        return None
    batch = Batch.objects.filter(run=run.root_id or run.pk).first()
    return Arrivals.model_validate_json(batch.arrivals_json) if batch else None


def may_see(access: Access, volume_name: str) -> bool:
    return access.actor.kind != "service" and layer_of(volume_name) not in access.restrictions.closed_layers


def visible_volumes(access: Access) -> list[DeclaredVolume]:
    return [volume for volume in access.environment.volumes.order_by("name") if may_see(access, volume.name)]


def get_volume(access: Access, name: str) -> DeclaredVolume:
    volumes = {volume.name: volume for volume in visible_volumes(access)}
    if name not in volumes:
        hint = did_you_mean(name, volumes) or f"It has {', '.join(list(volumes)[:10]) or 'none'}."
        raise NotFound(f"{access.environment} has no volume {name!r}. {hint}".rstrip())
    return volumes[name]


def visible_rules(access: Access, rules: QuerySet[StorageRule]) -> list[StorageRule]:
    in_order = rules.select_related("environment__project").order_by("name")
    return [rule for rule in in_order if may_see(access, rule.plan.volume)]


def get_rule(access: Access, name: str) -> StorageRule:
    for rule in visible_rules(access, access.environment.storage_rules.all()):
        if rule.name == name:
            return rule
    raise NotFound(f"{access.environment} has no storage rule {name!r}.")


def rules_behind(runs: Iterable[Run], actor: Actor) -> dict[UUID, StorageRule]:
    """By run: the rule that started it, if that still exists and the actor may see it."""
    started = [run for run in runs if run.trigger_kind == TriggerKind.STORAGE_EVENT]
    rules = {
        rule.principal: rule
        for environment in Environment.objects.filter(pk__in={run.environment_id for run in started})
        for rule in visible_rules(access_of(actor, environment), environment.storage_rules.all())
    }
    return {run.pk: rules[run.principal] for run in started if run.principal in rules}
