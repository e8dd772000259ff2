"""Resuming a backfill shows no preview, so it never repeats a step that is not `retrySafe`."""

from collections.abc import Collection

from django.db.models import Q

from pipelines.models import Pipeline
from runs import retry_safety
from runs.backfills.models import RESUMABLE, Backfill
from runs.models import Run, Task
from runs.states import TaskStatus


def left_for_repair(backfill: Backfill) -> dict[str, str]:
    """Each failed or cancelled partition in which such a step began and did not succeed, with the step."""
    steps = retry_safety.unsafe_steps(backfill.pipeline.plan)
    if not steps:
        return {}
    tasks = Task.objects.filter(
        Q(run__backfill_id=backfill.pk) | Q(run__root__backfill_id=backfill.pk),
        run__pipeline=backfill.pipeline_id,
        run__partition_key__in=backfill.partitions.filter(status__in=RESUMABLE).values("key"),
        name__in=steps,
    )
    oldest_first = retry_safety.begun(tasks).order_by("run__number")
    latest = {
        (key, name): status
        for key, name, status in oldest_first.values_list("run__partition_key", "name", "status")
    }
    return {key: name for (key, name), status in latest.items() if status != TaskStatus.SUCCEEDED}


def repeated_step(run: Run, names: Collection[str]) -> str:
    """One of these that is such a step today, and began in this run or a repair of it. Empty if none."""
    steps = [name for name in retry_safety.unsafe_steps(run.pipeline.plan) if name in names]
    begun = retry_safety.begun(Task.objects.filter(run__in=run.family, name__in=steps))
    return begun.order_by("position").values_list("name", flat=True).first() or ""


def warnings_about(pipeline: Pipeline, keys: Collection[str]) -> list[str]:
    """For a new backfill, which a person starts knowing this."""
    warnings = []
    for step in retry_safety.unsafe_steps(pipeline.plan):
        begun = retry_safety.begun(Task.objects.filter(run__pipeline=pipeline, name=step))
        if repeated := set(keys) & set(begun.values_list("run__partition_key", flat=True).distinct()):
            warnings.append(
                f"{step} is not retrySafe, and has already started for {len(repeated):,} of these "
                "partitions: what its script did may be done twice."
            )
    return warnings


def why_left(steps: dict[str, str]) -> str:
    key, step = next(iter(steps.items()))
    others = f" and {len(steps) - 1:,} more" if len(steps) > 1 else ""
    return (
        f"{step} is not retrySafe, and has already started for partition {key}{others}, so resuming does not "
        "run it again. Check what its script did, and then use Repair on the partition's run."
    )
