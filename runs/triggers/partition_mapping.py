"""Which of a watcher's partitions an upstream run changes."""

from datetime import UTC, datetime, timedelta

from pipelines.spec.partitions import Bounds, partitions_of
from pipelines.spec.plans import PartitionsPlan
from runs.models import Run

_INSTANT = timedelta(microseconds=1)


def changed_partitions(watcher: PartitionsPlan | None, upstream: Run) -> dict[str, datetime]:
    """Each key, with the time from which it can run. A watcher with no partitions has the one key ""."""
    if watcher is None:
        return {"": upstream.created_at}
    theirs = upstream.plan.partitions
    written = partitions_of(theirs).bounds(upstream.partition_key) if theirs else None
    return _changed(watcher, written, upstream.scheduled_for or upstream.created_at)


def changed_at(watcher: PartitionsPlan | None, moment: datetime) -> dict[str, datetime]:
    """Likewise, for a write that belongs to no partition."""
    return _changed(watcher, None, moment) if watcher else {"": moment}


def _changed(watcher: PartitionsPlan, written: Bounds | None, moment: datetime) -> dict[str, datetime]:
    partitions = partitions_of(watcher)
    if written:
        # As many partitions are complete at a moment as come before the one that holds it.
        first = partitions.count(written.start.astimezone(UTC))
        last = partitions.count(written.end.astimezone(UTC) - _INSTANT)
    else:
        first = last = max(partitions.count(moment) - 1, 0)
    changed = {}
    for key in map(partitions.key, range(first, last + 1)):
        bounds = partitions.bounds(key)
        assert bounds, "static partitions are refused together with automation"
        # The count is 0 before the watcher's start too, where it has nothing to compute.
        if not written or bounds.start < written.end:
            changed[key] = bounds.end
    return changed
