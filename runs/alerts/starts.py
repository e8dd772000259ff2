"""Runs that never started: a tick that started nothing or is overdue, or a wait past the queueTimeout.

The incident ends when a later run has started and ended with nothing missed meanwhile. So a schedule that
loses every second tick to a slow run is one incident, and not one for each tick.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F

from console.pages import environment_url
from pipelines.models import Pipeline
from pipelines.spec.durations import spell_duration
from runs.alerts import incidents
from runs.alerts.incidents import Ending, Finding, in_utc
from runs.alerts.models import Incident, Kind
from runs.models import Run
from runs.schedules.models import Schedule, Tick
from runs.states import CancelClass, TriggerKind

SCHEDULED = ":scheduled"
OVERDUE_AFTER = timedelta(minutes=5)


def note_tick(tick: Tick, still_open: list[Incident], now: datetime) -> None:
    detail = f"The tick for {in_utc(tick.scheduled_for)} started no run ({tick.outcome}). {tick.reason}"
    _note(_of_schedule(tick.pipeline, detail, tick.decided_at), tick.scheduled_for, still_open, now)


def note_ended_run(run: Run, still_open: list[Incident], now: datetime) -> None:
    assert run.finished_at
    pipeline, link = run.pipeline, run.get_absolute_url()
    if run.cancel_class == CancelClass.QUEUE_TIMEOUT:
        is_scheduled = run.trigger_kind == TriggerKind.SCHEDULE
        finding = Finding(
            f"{pipeline.pk}{SCHEDULED if is_scheduled else ''}",
            pipeline,
            _title(pipeline, is_scheduled),
            f"Run #{run.number} was cancelled, because it was still waiting at the end of its queueTimeout "
            f"of {spell_duration(run.plan.queue_timeout)}.",
            link,
            run.finished_at,
        )
        _note(finding, (is_scheduled and run.scheduled_for) or run.created_at, still_open, now)
    elif run.started_at:
        for incident in still_open:
            if incident.kind == Kind.NEVER_STARTED and _makes_up_for(incident, run):
                ending = Ending(
                    f"Run #{run.number} started at {in_utc(run.started_at)}.", run.finished_at, link
                )
                incidents.end(incident, ending, now=now)


def note_overdue_ticks(previous_look: datetime | None, now: datetime) -> None:
    """Those that no scheduler has decided. One that has just come back gets the time to catch up."""
    if not previous_look or now - previous_look > OVERDUE_AFTER:
        return
    limit = now - OVERDUE_AFTER
    overdue = Schedule.objects.alias(run_at=F("next_fire_at") + F("delay")).filter(run_at__lt=limit)
    known = Incident.objects.filter(kind=Kind.NEVER_STARTED, key__endswith=SCHEDULED, ended_at=None)
    for schedule in overdue.exclude(pipeline__in=known.values("pipeline")):
        assert schedule.next_fire_at
        detail = f"The tick for {in_utc(schedule.next_fire_at)} has not fired. See the scheduler's log."
        with transaction.atomic():
            incidents.lock()
            still_open = list(known.filter(pipeline=schedule.pk))
            _note(_of_schedule(schedule.pipeline, detail, now), schedule.next_fire_at, still_open, now)


def _makes_up_for(incident: Incident, run: Run) -> bool:
    missed = datetime.fromisoformat(incident.outstanding["due"])
    if not incident.key.endswith(SCHEDULED):
        return run.created_at > missed
    is_for_a_tick = run.trigger_kind in (TriggerKind.SCHEDULE, TriggerKind.REPAIR)
    return is_for_a_tick and run.scheduled_for is not None and run.scheduled_for >= missed


def _of_schedule(pipeline: Pipeline, detail: str, at: datetime) -> Finding:
    link = environment_url("pipeline-schedule", pipeline.environment, pipeline.name)
    return Finding(f"{pipeline.pk}{SCHEDULED}", pipeline, _title(pipeline, True), detail, link, at)


def _title(pipeline: Pipeline, is_scheduled: bool) -> str:
    return f"A {'scheduled ' if is_scheduled else ''}run of {pipeline.environment}/{pipeline} never started"


def _note(finding: Finding, due: datetime, still_open: list[Incident], now: datetime) -> None:
    same = (each for each in still_open if (each.kind, each.key) == (Kind.NEVER_STARTED, finding.key))
    if incident := next(same, None):
        due = max(due, datetime.fromisoformat(incident.outstanding["due"]))
    else:
        incident = incidents.draft(Kind.NEVER_STARTED, finding)
        still_open.append(incident)
    incident.outstanding = {"due": due.isoformat()}
    incidents.announce(incidents.record(incident, finding), news_at=finding.at, now=now)
