"""When the files that wait for a rule become a batch."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import Max

from runs.arrivals.models import Arrival, Batch, CloseReason, StorageRule

_CLOSED_AT_ONCE = 50  # keeps a look's transaction short


def close_batches(rule: StorageRule, now: datetime) -> None:
    """The rule is locked."""
    plan = rule.plan
    waiting = rule.arrivals.filter(state__in=[Arrival.State.SEEN, Arrival.State.WHOLE])
    # A file that is still growing breaks the quiet too.
    last_change = waiting.aggregate(last=Max("seen_at"))["last"]
    whole = waiting.filter(state=Arrival.State.WHOLE).order_by("seen_at", "pk")
    for _ in range(_CLOSED_AT_ONCE if last_change else 0):
        if not (arrivals := list(whole[: plan.max_files])):
            return
        if rule.changed_at and arrivals[0].seen_at <= rule.changed_at:
            reason = CloseReason.RULE_CHANGED
            arrivals = [arrival for arrival in arrivals if arrival.seen_at <= rule.changed_at]
        elif len(arrivals) == plan.max_files:
            reason = CloseReason.FULL
        elif now >= last_change + plan.quiet:
            reason = CloseReason.QUIET
        elif now >= arrivals[0].seen_at + plan.max_wait:
            reason = CloseReason.MAX_WAIT
        else:
            return
        batch = Batch.objects.create(
            rule=rule, closed_at=now, close_reason=reason, start_at=now, **figures_of(arrivals)
        )
        first_ones = whole.values("pk")[: len(arrivals)]
        Arrival.objects.filter(pk__in=first_ones).update(state=Arrival.State.BATCHED, batch=batch)


def figures_of(arrivals: Sequence[Arrival]) -> dict[str, Any]:
    return {
        "files": len(arrivals),
        "size_bytes": sum(arrival.size_bytes for arrival in arrivals),
        "first_arrival": min(arrival.seen_at for arrival in arrivals),
        "last_arrival": max(arrival.seen_at for arrival in arrivals),
    }
