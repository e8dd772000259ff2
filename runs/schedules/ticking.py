"""The scheduler's duty to schedules.

A tick, its run and the schedule's advance are one transaction, under the pipeline's lock. So a crash loses no
tick, and a second scheduler finds nothing left to do. Pipelines that are due together share that transaction
and its queries.
"""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import zip_longest

from django.db import transaction
from django.urls import reverse

from console.duties import DATABASE_TROUBLE, due_at
from pipelines.models import Pipeline
from runs import admission
from runs.graphs import graph_of
from runs.schedules import catching_up, starting
from runs.schedules.models import Outcome, Schedule, Tick

TICKS_KEPT = 1000  # for each pipeline
_TICKS_BETWEEN_PRUNINGS = 100
_MOST_AT_ONCE = 100  # a hold waits for the transaction, so it must stay short
_READ_AHEAD = timedelta(seconds=15)
_REST_AFTER_A_FAULT = timedelta(minutes=1)

logger = logging.getLogger(__name__)


@due_at(Schedule.objects.all(), "due_at")
def fire_due_ticks(now: datetime) -> None:
    due = list(Schedule.objects.filter(due_at__lte=now).order_by("due_at").values_list("pk", flat=True))
    for first in range(0, len(due), _MOST_AT_ONCE):
        _serve_around_faults(due[first : first + _MOST_AT_ONCE], now)


def read_plans_ahead(now: datetime) -> None:
    """Fill this process's caches, so that the first ticks after a revision or a restart are not late."""
    soon = Schedule.objects.filter(due_at__range=(now, now + _READ_AHEAD))
    for version_id in soon.values_list("pipeline__version", flat=True):
        graph_of(version_id)
    reverse("sign-in")  # the first link that is made imports every view


def _serve_around_faults(pipeline_ids: Sequence[int], now: datetime) -> None:
    try:
        _serve(pipeline_ids, now)
    except DATABASE_TROUBLE:
        raise
    except Exception:
        if len(pipeline_ids) > 1:
            for pipeline_id in pipeline_ids:
                _serve_around_faults([pipeline_id], now)
            return
        logger.exception("Could not read the schedule of pipeline %s", pipeline_ids[0])
        Schedule.objects.filter(pk__in=pipeline_ids, due_at__lte=now).update(due_at=now + _REST_AFTER_A_FAULT)


@transaction.atomic
def _serve(pipeline_ids: Sequence[int], now: datetime) -> None:
    pipelines = admission.lock_free_pipelines(pipeline_ids)
    # Read again, because another scheduler, a pause or a revision may have come first.
    schedules = Schedule.objects.filter(pk__in=list(pipelines), due_at__lte=now).in_bulk()
    ticks, fires = [], []
    for schedule in schedules.values():
        pipeline = pipelines[schedule.pk]
        assert pipeline.plan.schedule
        backlog = catching_up.backlog_of(schedule, pipeline.plan.schedule.catchup, now)
        ticks += [
            starting.Fire(pipeline, at, backlog).tick(Outcome.MISSED, why) for at, why in backlog.missed
        ]
        fires.append([starting.Fire(pipeline, at, backlog) for at in backlog.to_start])
    # What becomes of a pipeline's fire depends on the one before it, so each round takes one of each.
    for next_of_each in zip_longest(*fires):
        ticks += _decide([fire for fire in next_of_each if fire], now)
    for tick in ticks:
        tick.decided_at = now
        schedule = schedules[tick.pipeline_id]
        schedule.last_fire_at = tick.scheduled_for
        schedule.idle_reason = "" if tick.outcome == Outcome.STARTED else tick.reason
        schedule.ticks_since_pruning += 1
    Tick.objects.bulk_create(ticks)
    for schedule in schedules.values():
        schedule.continue_after(now - schedule.delay)
        if schedule.ticks_since_pruning >= _TICKS_BETWEEN_PRUNINGS:
            _prune(pipelines[schedule.pk])
            schedule.ticks_since_pruning = 0
    # An upsert, because bulk_update builds an expression for every value, which takes far longer.
    Schedule.objects.bulk_create(
        schedules.values(),
        update_conflicts=True,
        unique_fields=["pipeline"],
        update_fields=["next_fire_at", "due_at", "last_fire_at", "idle_reason", "ticks_since_pruning"],
    )


def _decide(fires: Sequence[starting.Fire], now: datetime) -> list[Tick]:
    try:
        with transaction.atomic():
            return starting.start_or_skip(fires, now=now)
    except DATABASE_TROUBLE:
        raise
    except Exception as error:
        if len(fires) > 1:
            return [tick for fire in fires for tick in _decide([fire], now)]
        (fire,) = fires
        logger.exception("The tick of %s/%s for %s failed", fire.pipeline.environment, fire.pipeline, fire.at)
        reason = f"Headrace met an unexpected {type(error).__name__}. The scheduler's log has the details."
        return [fire.tick(Outcome.FAILED, reason)]


def _prune(pipeline: Pipeline) -> None:
    newest_first = pipeline.ticks.order_by("-scheduled_for").values_list("scheduled_for", flat=True)
    if too_old := newest_first[TICKS_KEPT:].first():
        pipeline.ticks.filter(scheduled_for__lte=too_old).delete()
