from collections.abc import Sequence
from datetime import datetime

from console.projects.models import Environment
from holds.caps import CAP_ID_PREFIX, caps_reached
from holds.models import Hold
from holds.queries import longest_holds_on
from pipelines.models import Pipeline
from runs.gates import Wait
from runs.spend.months import Spend
from runs.spend.rates import dollars
from runs.streams.tending import Barrier


def emergency_hold(pipelines: Sequence[Pipeline], now: datetime) -> dict[int, Wait]:
    return {pipeline_id: _wait_for(hold) for pipeline_id, hold in longest_holds_on(pipelines, now).items()}


def stream_hold(environment: Environment, now: datetime) -> Barrier | None:
    """A hold on one pipeline leaves streams alone."""
    holds = [
        hold
        for hold in Hold.objects.in_force(now).filter(pipeline=None).order_by("expires_at", "pk")
        if hold.project_id in (None, environment.project_id) and hold.environment_id in (None, environment.pk)
    ]
    return Barrier(_wait_for(holds[-1]), any(hold.cancel_active for hold in holds)) if holds else None


def spend_cap(pipelines: Sequence[Pipeline], now: datetime) -> dict[int, Wait]:
    return {spend.pipeline.pk: _wait_at_cap(spend) for spend in caps_reached(pipelines, now)}


def _wait_at_cap(spend: Spend) -> Wait:
    reason = (
        f"{spend.pipeline} has reached its spend cap of {dollars(spend.cap_usd or 0)}: "
        f"the estimate for {spend.month} is {dollars(spend.usd)}."
    )
    return Wait(
        kind="spend_cap",
        reason=reason,
        link=f"{spend.pipeline.get_absolute_url()}#spend",
        hold_id=f"{CAP_ID_PREFIX}{spend.pipeline.pk}-{spend.month.start:%Y-%m}",
        placed_by="system:spend-cap",
        expires_at=spend.month.end.isoformat(),
        hold_reason=reason,
    )


def _wait_for(hold: Hold) -> Wait:
    return Wait(
        kind="emergency",
        reason=f"{hold.placed_by_name} placed a hold on {hold}: {hold.reason}",
        link=hold.get_absolute_url(),
        hold_id=str(hold.pk),
        placed_by=hold.placed_by,
        expires_at=hold.expires_at.isoformat(),
        hold_reason=hold.reason,
    )
