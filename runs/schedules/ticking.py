"""The scheduler's duty to schedules.

A tick, its run and the schedule's advance are one transaction, under the pipeline's lock. So a crash loses no
tick, and a second scheduler finds nothing left to do.
"""

import logging
from datetime import datetime, timedelta

from django.db import InterfaceError, OperationalError, transaction

from pipelines.models import Pipeline
from runs import admission
from runs.schedules import catching_up, starting
from runs.schedules.models import Outcome, Schedule, Tick

TICKS_KEPT = 1000  # for each pipeline
_TICKS_BETWEEN_PRUNINGS = 100
_REST_AFTER_A_FAULT = timedelta(minutes=1)
_DATABASE_TROUBLE = (InterfaceError, OperationalError)  # no pipeline's fault: the loop tries again

logger = logging.getLogger(__name__)


def fire_due_ticks(now: datetime) -> None:
    due = Schedule.objects.filter(due_at__lte=now)
    for pipeline_id in list(due.order_by("due_at").values_list("pk", flat=True)):
        try:
            _serve(pipeline_id, now)
        except _DATABASE_TROUBLE:
            raise
        except Exception:
            logger.exception("Could not read the schedule of pipeline %s", pipeline_id)
            due.filter(pk=pipeline_id).update(due_at=now + _REST_AFTER_A_FAULT)


@transaction.atomic
def _serve(pipeline_id: int, now: datetime) -> None:
    pipeline = admission.lock_pipeline(pipeline_id)
    schedule = Schedule.objects.get(pk=pipeline_id)
    if schedule.due_at is None or schedule.due_at > now:
        return  # another scheduler, a pause or a revision came first
    assert pipeline.plan.schedule
    backlog = catching_up.backlog_of(schedule, pipeline.plan.schedule.catchup, now)
    ticks = [
        *(Tick(scheduled_for=fire, outcome=Outcome.MISSED, reason=why) for fire, why in backlog.missed),
        *(_decide(pipeline, fire, backlog, now) for fire in backlog.to_start),
    ]
    for tick in ticks:
        tick.pipeline, tick.decided_at = pipeline, now
        tick.save(force_insert=True)
        schedule.last_fire_at = tick.scheduled_for
    schedule.continue_after(now - schedule.delay)
    schedule.ticks_since_pruning += len(ticks)
    if schedule.ticks_since_pruning >= _TICKS_BETWEEN_PRUNINGS:
        _prune(pipeline)
        schedule.ticks_since_pruning = 0
    schedule.save(update_fields=["next_fire_at", "due_at", "last_fire_at", "ticks_since_pruning"])


def _decide(pipeline: Pipeline, fire: datetime, backlog: catching_up.Backlog, now: datetime) -> Tick:
    try:
        with transaction.atomic():
            return starting.start_or_skip(pipeline, fire, backlog, now=now)
    except _DATABASE_TROUBLE:
        raise
    except Exception as error:
        logger.exception("The tick of %s/%s for %s failed", pipeline.environment, pipeline, fire)
        reason = f"Headrace met an unexpected {type(error).__name__}. The scheduler's log has the details."
        return Tick(scheduled_for=fire, outcome=Outcome.FAILED, reason=reason)


def _prune(pipeline: Pipeline) -> None:
    newest_first = pipeline.ticks.order_by("-scheduled_for").values_list("scheduled_for", flat=True)
    if too_old := newest_first[TICKS_KEPT:].first():
        pipeline.ticks.filter(scheduled_for__lte=too_old).delete()
