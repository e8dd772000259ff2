"""Whether an eager pipeline is due. The scheduler acts on the answer that the Triggers tab shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max
from django.db.models.functions import Coalesce

from pipelines.models import Pipeline
from pipelines.spec.durations import spell_duration
from runs.models import Run
from runs.states import IN_FLIGHT, UNFINISHED
from runs.triggers.models import PendingWrite
from runs.triggers.watching import landed_writes

# A backfill upstream can leave thousands pending, and only the oldest are about to run.
_PARTITIONS_CONSIDERED = 20


@dataclass(frozen=True)
class Due:
    partition_key: str
    cause: PendingWrite  # the newest write


@dataclass(frozen=True)
class NotDue:
    reason: str  # a sentence
    run: Run | None = None  # the one in the way
    until: datetime | None = None  # set when only time stands in the way


def assess(pipeline: Pipeline, now: datetime) -> Due | NotDue | None:
    """None when no write is waiting for a run."""
    partitions = pipeline.plan.partitions
    most = 1 if partitions and partitions.depends_on_past else _PARTITIONS_CONSIDERED
    changed = (
        landed_writes(pipeline)
        .values_list("partition_key")
        .annotate(Max("runnable_at"))
        .order_by("partition_key")[:most]
    )
    own_runs = list(pipeline.runs.filter(status__in=UNFINISHED).order_by("number"))
    obstacles = []
    for key, runnable_at in changed:
        if key and now < runnable_at:
            verdict: Due | NotDue | None = NotDue(f"Waiting for partition {key} to end.", until=runnable_at)
        else:
            verdict = _own_run_in_the_way(pipeline, key, own_runs) or _assess_writes(pipeline, key, now)
        if isinstance(verdict, Due):
            return verdict
        if verdict:
            obstacles.append(verdict)
    # A run can end at any moment, so it is named ahead of a wait whose end is known.
    return min(obstacles, key=lambda obstacle: obstacle.until or now, default=None)


def _own_run_in_the_way(pipeline: Pipeline, key: str, own_runs: Sequence[Run]) -> NotDue | None:
    """Runs are created only as places free up, so that none spends its queueTimeout behind the others."""
    same_rows = [run for run in own_runs if not key or run.partition_key in ("", key)]
    competing = [run for run in own_runs if not run.backfill_id and not _may_be_waiting_for(run, key)]
    schedule = pipeline.plan.schedule
    is_full = len(competing) >= (schedule.max_concurrent_runs if schedule else 1)
    if in_the_way := same_rows or (competing if is_full else []):
        return NotDue(f"Waiting for its own run #{in_the_way[0].number} to end.", in_the_way[0])
    return None


def _may_be_waiting_for(run: Run, key: str) -> bool:
    return bool(run.wait) and run.wait["kind"] == "past" and run.partition_key > key


def _assess_writes(pipeline: Pipeline, key: str, now: datetime) -> Due | NotDue | None:
    automation = pipeline.plan.automation
    writes = list(
        landed_writes(pipeline)
        .filter(partition_key=key)
        .annotate(at=Coalesce(Max("task__attempts__finished_at"), "streamed_at"))
        .order_by("at")
        .values_list("pk", "at")
    )
    # Without the pipeline's lock, a run or a revision may have come between any two of these reads.
    if not writes or automation is None:
        return None
    (_, first_at), (newest, last_at) = writes[0], writes[-1]
    pending = PendingWrite.objects.filter(watch__automation=pipeline.pk, partition_key=key)
    pending = pending.select_related("task__run__pipeline")
    upstream = pending.filter(task__run__status__in=IN_FLIGHT)
    due_at = last_at + automation.debounce
    reason = f"Waiting for the writes to be quiet for {spell_duration(automation.debounce)}."
    if automation.max_wait is not None:
        latest = first_at + automation.max_wait
        # An upstream that runs back to back would otherwise defer the run for ever.
        upstream = upstream.filter(task__run__admitted_at__lte=latest)
        if latest < due_at:
            due_at = latest
            reason = f"Writes keep arriving. Waiting for maxWait, {spell_duration(automation.max_wait)}."
    if (busy := upstream.first()) and busy.task:
        return NotDue(f"Waiting for the upstream run {busy.task.run} to end.", busy.task.run)
    if automation.debounce and now < due_at:
        return NotDue(reason, until=due_at)
    cause = pending.filter(pk=newest).first()
    return Due(key, cause) if cause else None
