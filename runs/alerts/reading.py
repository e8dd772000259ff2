"""Reading each ended run and each tick once, in a time that does not grow with a pipeline's history."""

from collections import defaultdict
from datetime import datetime

from django.db import transaction
from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from console.duties import without_stopping_others
from pipelines.models import Pipeline
from runs.alerts import failures, incidents, starts
from runs.alerts.models import Bookmark, Incident
from runs.models import Run
from runs.schedules.models import Outcome, Tick
from runs.states import UNFINISHED

_RUNS_AT_ONCE = 25  # on SQLite every other writer waits for the transaction


def skip_history() -> None:
    positions = list(Pipeline.objects.values_list("pk", _newest_run(), "schedule__last_fire_at"))
    unfinished = _unfinished_runs()
    Bookmark.objects.bulk_create(
        Bookmark(
            pipeline_id=pk,
            run_number=newest,
            unfinished=sorted(number for number in unfinished[pk] if number <= newest),
            fire_at=fire_at,
        )
        for pk, newest, fire_at in positions
    )


def read_news(now: datetime) -> list[int]:
    """Returns the pipelines that had any."""
    moved = Pipeline.objects.alias(newest=_newest_run()).filter(
        ~Q(newest=Coalesce("bookmark__run_number", 0))
        | Q(schedule__last_fire_at__gt=F("bookmark__fire_at"))
        | Q(schedule__last_fire_at__isnull=False, bookmark__fire_at=None)
    )
    with_news = set(moved.values_list("pk", flat=True))
    if awaited := list(Bookmark.objects.exclude(unfinished=[]).values_list("pk", "unfinished")):
        unfinished = _unfinished_runs()
        with_news.update(pk for pk, numbers in awaited if not unfinished[pk].issuperset(numbers))
    for pipeline in Pipeline.objects.filter(pk__in=with_news).select_related("environment__project"):
        with without_stopping_others(f"Reading the runs of {pipeline} for incidents"):
            while _read_some(pipeline, now):
                pass
    return sorted(with_news)


@transaction.atomic
def _read_some(pipeline: Pipeline, now: datetime) -> bool:
    """Returns whether there may be more."""
    incidents.lock()
    bookmark = Bookmark.objects.filter(pk=pipeline.pk).first() or Bookmark(pipeline=pipeline)
    runs = pipeline.runs.order_by("number")
    new = list(runs.filter(number__gt=bookmark.run_number)[:_RUNS_AT_ONCE])
    seen = [*runs.filter(number__in=bookmark.unfinished), *new]
    has_more = len(new) == _RUNS_AT_ONCE
    ticks = pipeline.ticks.order_by("scheduled_for")
    if bookmark.fire_at:
        ticks = ticks.filter(scheduled_for__gt=bookmark.fire_at)
    if has_more:
        ticks = ticks.filter(decided_at__lte=new[-1].created_at)

    events: list[tuple[datetime, Run | Tick]] = [(run.finished_at, run) for run in seen if run.finished_at]
    for tick in ticks:
        bookmark.fire_at = tick.scheduled_for
        if tick.outcome != Outcome.STARTED:
            events.append((tick.decided_at, tick))
    still_open = list(Incident.objects.filter(pipeline=pipeline, ended_at=None)) if events else []
    for _, event in sorted(events, key=lambda each: each[0]):
        if isinstance(event, Tick):
            starts.note_tick(event, still_open, now)
        else:
            starts.note_ended_run(event, still_open, now)
            failures.note_ended_run(event, still_open, now)
        still_open = [incident for incident in still_open if not incident.ended_at]

    if new:
        bookmark.run_number = new[-1].number
    else:  # lower than before, if the newest runs have been removed and their numbers will be used again
        older = runs.filter(number__lte=bookmark.run_number)
        bookmark.run_number = older.values_list("number", flat=True).last() or 0
    bookmark.unfinished = [run.number for run in seen if not run.finished_at]
    bookmark.save()
    return has_more


def _newest_run() -> Coalesce:
    numbers = Run.objects.filter(pipeline=OuterRef("pk")).order_by("-number").values("number")
    return Coalesce(Subquery(numbers[:1]), 0)


def _unfinished_runs() -> dict[int, set[int]]:
    numbers = defaultdict(set)
    for pipeline_id, number in Run.objects.filter(status__in=UNFINISHED).values_list("pipeline", "number"):
        numbers[pipeline_id].add(number)
    return numbers
