from collections.abc import Sequence
from datetime import datetime

from holds.models import Hold
from holds.queries import longest_holds_on
from pipelines.models import Pipeline
from runs.gates import Wait


def emergency_hold(pipelines: Sequence[Pipeline], now: datetime) -> dict[int, Wait]:
    return {pipeline_id: _wait_for(hold) for pipeline_id, hold in longest_holds_on(pipelines, now).items()}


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
