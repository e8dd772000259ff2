"""The metrics of runs. No query reads finished runs beyond a few index lookups for each pipeline."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Count, Min, OuterRef, Subquery

from pipelines.models import Pipeline
from runs import processes
from runs.freshness import stale_tables
from runs.models import Attempt, Process, Run
from runs.operations.scraping import PLACE, Gauge, Scope
from runs.schedules.models import Schedule
from runs.states import UNFINISHED, AttemptStatus, RunStatus

_PIPELINE = (*PLACE, "pipeline")
# A cancelled run says nothing about whether the pipeline works.
_VERDICTS = (RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.TIMED_OUT)

Values = dict[tuple[str, ...], float]


def gauges(scope: Scope) -> Iterator[Gauge]:
    for part in (_active_runs, _queued_attempts, _processes, _last_runs, _freshness, _schedules):
        yield from part(scope)


def _active_runs(scope: Scope) -> Iterator[Gauge]:
    counts: Values = {(*place, status): 0 for place in scope.places.values() for status in UNFINISHED}
    waits: Values = {labels: 0 for labels in counts if labels[-1] not in ("running", "cancelling")}
    active = Run.objects.filter(status__in=UNFINISHED).values_list("environment", "status")
    for environment_id, status, count, oldest in active.annotate(Count("pk"), Min("created_at")):
        if place := scope.places.get(environment_id):
            counts[*place, status] = count
            if (*place, status) in waits:
                waits[*place, status] = _since(oldest, scope)
    labels = (*PLACE, "status")
    yield Gauge("active_runs", "Runs that have not ended.", labels, counts)
    yield Gauge(
        "oldest_waiting_run_seconds", "The age of the oldest run that has not started.", labels, waits
    )


def _queued_attempts(scope: Scope) -> Iterator[Gauge]:
    counts: Values = dict.fromkeys(scope.places.values(), 0)
    waits = dict(counts)
    queued = Attempt.objects.filter(status=AttemptStatus.QUEUED).values_list("task__run__environment")
    for environment_id, count, oldest in queued.annotate(Count("pk"), Min("queued_at")):
        if place := scope.places.get(environment_id):
            counts[place], waits[place] = count, _since(oldest, scope)
    yield Gauge("queued_attempts", "Attempts that wait for a worker.", PLACE, counts)
    yield Gauge("oldest_queued_attempt_seconds", "How long the oldest of them has waited.", PLACE, waits)


def _processes(scope: Scope) -> Iterator[Gauge]:
    for role in Process.Role:
        yield Gauge(f"live_{role}s", f"Live {role}s.", (), {(): processes.alive(role).count()})
    yield Gauge("worker_slots", "Slots of the workers that take tasks.", (), {(): processes.live_slots()})


def _last_runs(scope: Scope) -> Iterator[Gauge]:
    pipelines = Pipeline.objects.filter(environment__in=scope.places, removed_at=None)
    # The index gives the runs of one status in order, but not those of three. A join would read every run.
    own = Run.objects.filter(pipeline=OuterRef("pk")).order_by("-finished_at")
    times = [
        Subquery(own.filter(status=status).values(field)[:1])
        for status in _VERDICTS
        for field in ("finished_at", "started_at")
    ]
    succeeded: Values = {}
    ended_at: Values = {}
    succeeded_at: Values = {}
    seconds: Values = {}
    for environment_id, name, *found in pipelines.values_list("environment", "name", *times):
        labels = (*scope.places[environment_id], name)
        ended = [run for run in zip(found[::2], found[1::2], _VERDICTS, strict=True) if run[0]]
        for finished_at, started_at, status in sorted(ended, key=lambda run: run[0]):
            succeeded[labels], ended_at[labels] = status == RunStatus.SUCCEEDED, finished_at.timestamp()
            seconds[labels] = (finished_at - (started_at or finished_at)).total_seconds()
            if succeeded[labels]:
                succeeded_at[labels] = ended_at[labels]
    for name, meaning, values in (
        ("run_succeeded", "1 if the last run succeeded, 0 if it failed or timed out.", succeeded),
        ("run_timestamp_seconds", "When that run ended.", ended_at),
        ("run_duration_seconds", "How long that run took.", seconds),
        ("success_timestamp_seconds", "When a run last succeeded.", succeeded_at),
    ):
        yield Gauge(f"pipeline_last_{name}", meaning, _PIPELINE, values)


def _freshness(scope: Scope) -> Iterator[Gauge]:
    overdue: Values = {
        (*place, each.table): _since(each.stale_at, scope)
        for each in stale_tables(None, now=scope.now)
        if (place := scope.places.get(each.environment.pk))
    }
    found = Counter(labels[:-1] for labels in overdue)
    counts: Values = {place: found[place] for place in scope.places.values()}
    yield Gauge("stale_tables", "Tables that are staler than a consumer needs.", PLACE, counts)
    yield Gauge("table_stale_seconds", "How long a stale table has been so.", (*PLACE, "table"), overdue)


def _schedules(scope: Scope) -> Iterator[Gauge]:
    armed = Schedule.objects.filter(pipeline__environment__in=scope.places, next_fire_at__isnull=False)
    rows = armed.values_list("pipeline__environment", "pipeline__name", "next_fire_at", "delay")
    lateness: Values = {
        (*scope.places[environment_id], name): _since(fire_at + delay, scope)
        for environment_id, name, fire_at, delay in rows
        if fire_at
    }
    yield Gauge(
        "schedule_lateness_seconds", "How long a tick has been due and not served.", _PIPELINE, lateness
    )


def _since(moment: datetime, scope: Scope) -> float:
    return max((scope.now - moment).total_seconds(), 0)
