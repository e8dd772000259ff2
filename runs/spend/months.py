"""A pipeline's spend in a UTC month, in a time that does not grow with its history.

An attempt belongs to the month in which it ended. The answer is the pipeline's tally plus the few runs that
the tally lacks, so it is never stale, and recording an attempt costs nothing more.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from django.db.models import OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from pipelines.models import Pipeline
from runs.models import Attempt, Run
from runs.spend.models import Tally
from runs.spend.rates import current_rates, price

_MOST_TASKS_UNCOUNTED = 200
_RUNS_WORTH_A_SWEEP = 100


@dataclass(frozen=True)
class Month:
    start: datetime
    end: datetime

    @classmethod
    def of(cls, moment: datetime) -> "Month":
        start = moment.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        return cls(start, (start + timedelta(days=31)).replace(day=1))

    def __str__(self) -> str:
        return f"{self.start:%B %Y}"


@dataclass(frozen=True)
class Spend:
    pipeline: Pipeline
    month: Month
    core_seconds: float
    usd: float
    cap_usd: float | None  # of the applied revision, whichever one a run was planned with

    @property
    def is_at_cap(self) -> bool:
        return self.cap_usd is not None and self.usd >= self.cap_usd


def spend_of(
    pipelines: Sequence[Pipeline], now: datetime, *, newest: Mapping[int, int] | None = None
) -> list[Spend]:
    """A caller that has just read the number of each pipeline's newest run saves a query by passing them."""
    if not pipelines:
        return []
    month, rates = Month.of(now), cache(current_rates)  # not read while nothing has been used
    tallies = Tally.objects.in_bulk([pipeline.pk for pipeline in pipelines])
    asked = Pipeline.objects.filter(pk__in=[pipeline.pk for pipeline in pipelines])
    newest = newest or dict(asked.values_list("pk", _newest_run()))
    spends = []
    for pipeline in pipelines:
        tally = _carried_into(month, tallies.get(pipeline.pk) or Tally(pipeline=pipeline, month=month.start))
        if (newest[pipeline.pk] - tally.counted_through) * len(pipeline.plan.assets) > _MOST_TASKS_UNCOUNTED:
            _count_through(newest[pipeline.pk], tally, month)
        uncounted = [*tally.left_out, *range(tally.counted_through + 1, newest[pipeline.pk] + 1)]
        used = _added(tally.core_seconds, pipeline.runs.filter(number__in=uncounted), month)
        usd = sum(price(engine, core_seconds, rates()) for engine, core_seconds in used.items())
        spends.append(Spend(pipeline, month, sum(used.values()), usd, pipeline.plan.monthly_budget_usd))
    return spends


def keep_tallies_close(now: datetime) -> None:
    """So that admission does not have to count a long history on the day that a pipeline gets a cap."""
    counted = Subquery(Tally.objects.filter(pipeline=OuterRef("pk")).values("counted_through"))
    pipelines = Pipeline.objects.filter(removed_at=None).alias(behind=_newest_run() - Coalesce(counted, 0))
    spend_of(list(pipelines.filter(behind__gt=_RUNS_WORTH_A_SWEEP)), now)


def _newest_run() -> Coalesce:
    numbers = Run.objects.filter(pipeline=OuterRef("pk")).order_by("-number").values("number")
    return Coalesce(Subquery(numbers[:1]), 0)


def _carried_into(month: Month, tally: Tally) -> Tally:
    if tally.month > month.start:  # another machine's clock is already in the next month
        return Tally(pipeline_id=tally.pipeline_id, month=month.start)
    if tally.month < month.start:  # every run that it counted ended before this month began
        tally.month, tally.core_seconds = month.start, {}
    return tally


def _count_through(newest: int, tally: Tally, month: Month) -> None:
    runs = Run.objects.filter(pipeline=tally.pipeline_id)
    left_out: list[int] = []
    # Not one query with an OR, for which SQLite would read all of the pipeline's runs.
    for uncounted in (
        runs.filter(number__in=tally.left_out),
        runs.filter(number__gt=tally.counted_through, number__lte=newest),
    ):
        unfinished = uncounted.filter(Q(finished_at=None) | Q(finished_at__gte=month.end))
        numbers = list(unfinished.values_list("number", flat=True))
        finished = uncounted.filter(finished_at__gte=month.start).exclude(number__in=numbers)
        tally.core_seconds = _added(tally.core_seconds, finished, month)
        left_out += numbers
    tally.counted_through, tally.left_out = newest, left_out
    Tally.objects.bulk_create(
        [tally],
        update_conflicts=True,
        unique_fields=["pipeline"],
        update_fields=["month", "core_seconds", "counted_through", "left_out"],
    )


def _added(core_seconds: dict[str, float], runs: QuerySet[Run], month: Month) -> dict[str, float]:
    attempts = Attempt.objects.filter(
        task__run__in=runs, finished_at__gte=month.start, finished_at__lt=month.end
    )
    total = defaultdict(float, core_seconds)
    for engine, used in attempts.values_list("engine").annotate(Sum("cpu_core_seconds")):
        total[engine] += used or 0
    return dict(total)
