from datetime import datetime

from holds.models import Hold
from pipelines.models import Pipeline
from runs.gates import Wait


def emergency_hold(pipeline: Pipeline, now: datetime) -> Wait | None:
    # Of several, the one that lasts longest says best how long the run may wait.
    hold = Hold.objects.in_force(now).covering(pipeline).order_by("-expires_at", "pk").first()
    if hold is None:
        return None
    return Wait(
        kind="emergency",
        reason=f"{hold.placed_by_name} placed a hold on {hold}: {hold.reason}",
        link=hold.get_absolute_url(),
        hold_id=str(hold.pk),
        placed_by=hold.placed_by,
        expires_at=hold.expires_at.isoformat(),
        hold_reason=hold.reason,
    )
