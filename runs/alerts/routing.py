"""Which channels an incident concerns."""

from collections.abc import Iterable

from pipelines.models import Pipeline, plan_of
from runs.alerts.models import Channel, Incident, Kind, Scoped

# These bear on every pipeline in their scope, so they also reach a channel that is narrower than they are.
_SWEEPING = (Kind.HOLD_PLACED, Kind.HOLD_EXPIRING, Kind.NO_WORKER)


def channels_for(incident: Incident, channels: Iterable[Channel]) -> list[Channel]:
    return [channel for channel in channels if channel.wants(incident.kind) and _concerns(incident, channel)]


def owners_in(scope: Scoped) -> set[str]:
    """Of the pipelines declared there now, in lower case."""
    within = {
        "environment__project": scope.project_id,
        "environment": scope.environment_id,
        "pk": scope.pipeline_id,
    }
    pipelines = Pipeline.objects.filter(removed_at=None, **{field: pk for field, pk in within.items() if pk})
    return {plan_of(version_id).owner.lower() for version_id in pipelines.values_list("version", flat=True)}


def _concerns(incident: Incident, channel: Channel) -> bool:
    is_sweeping = incident.kind in _SWEEPING
    if _contains(channel, incident):
        shared: Scoped = incident
    elif is_sweeping and _contains(incident, channel):
        shared = channel
    else:
        return False
    if not channel.owner:
        return True
    return bool(is_sweeping or incident.pipeline_id) and channel.owner.lower() in owners_in(shared)


def _contains(outer: Scoped, inner: Scoped) -> bool:
    return (
        outer.project_id in (None, inner.project_id)
        and outer.environment_id in (None, inner.environment_id)
        and outer.pipeline_id in (None, inner.pipeline_id)
    )
