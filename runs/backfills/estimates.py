"""How long a backfill may take, and what to know before starting it."""

import math
import statistics
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from console.templatetags.quantities import counted, duration
from pipelines.models import Pipeline
from runs import processes
from runs.backfills.models import BackfillStatus
from runs.models import Attempt, Run, Task
from runs.spend.months import spend_of
from runs.spend.rates import dollars, price_of
from runs.states import RunStatus, TaskStatus

_RUNS_SAMPLED = 20


def usable_slots() -> int:
    """Those of the live workers, or else of one that is yet to start."""
    return processes.live_slots() or settings.WORKER_SLOTS


def estimate(pipeline: Pipeline, count: int, max_concurrent: int) -> tuple[timedelta | None, str]:
    """The time, if a past run gives a basis, and that basis as a sentence."""
    spans = _sampled_runs(pipeline).values_list("started_at", "finished_at")
    seconds = [(finished - started).total_seconds() for started, finished in spans if started and finished]
    if not seconds:
        return None, "No partition has succeeded yet, so there is no run to estimate from."
    median, at_once = timedelta(seconds=statistics.median(seconds)), min(max_concurrent, count)
    slots = usable_slots()
    pace = f"{at_once} at a time" if at_once <= slots else f"{slots} at a time, as the workers allow"
    sample = f"median of the last {len(seconds)} successful runs" if seconds[1:] else "one successful run"
    basis = f"{counted(count, 'partition')} at {duration(median)} each (the {sample}), {pace}."
    return median * math.ceil(count / min(at_once, slots)), basis


def warnings_about(pipeline: Pipeline, keys: Sequence[str]) -> list[str]:
    warnings = []
    if appends := pipeline.plan.appends:
        added = Task.objects.filter(
            run__pipeline=pipeline, name__in=appends, status=TaskStatus.SUCCEEDED, was_reset=False
        )
        repeated = len(set(keys) & set(added.values_list("run__partition_key", flat=True).distinct()))
        warnings.append(
            f"Appends repeat: each run adds its rows to {', '.join(appends)}, whatever is already there. "
            f"Partitions here that have added theirs: {repeated:,} of {len(keys):,}."
        )
    if pipeline.backfills.filter(status=BackfillStatus.RUNNING).exists():
        warnings.append("Another backfill of this pipeline is running. A partition in both runs twice.")
    if warning := _about_the_cap(pipeline, len(keys)):
        warnings.append(warning)
    return warnings


def _sampled_runs(pipeline: Pipeline) -> QuerySet[Run]:
    # A repair or a run of some assets does less than a backfill's run will.
    whole = pipeline.runs.filter(status=RunStatus.SUCCEEDED, root=None, assets=[]).exclude(partition_key="")
    return whole.order_by("-number")[:_RUNS_SAMPLED]


def _about_the_cap(pipeline: Pipeline, count: int) -> str:
    cap = pipeline.plan.monthly_budget_usd
    if cap is None:
        return ""
    (spend,) = spend_of([pipeline], timezone.now())
    if spend.is_at_cap:
        return f"The pipeline has reached its spend cap of {dollars(cap)}, so these runs will be held."
    sample = list(_sampled_runs(pipeline).values_list("pk", flat=True))
    expected = (price_of(Attempt.objects.filter(task__run__in=sample)) or 0) / (len(sample) or 1) * count
    if spend.usd + expected < cap:
        return ""
    return (
        f"These runs would spend an estimated {dollars(expected)}, and {dollars(cap - spend.usd)} is left of "
        f"this month's cap of {dollars(cap)}. At the cap, all of the pipeline's new runs are held."
    )
