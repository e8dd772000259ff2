"""Each fire's decision: a run, or the reason for none. The caller has locked the pipelines."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from console.accounts.actors import Actor
from console.errors import Refusal
from console.pages import environment_url
from pipelines.models import Pipeline
from runs import actions, planning
from runs.models import Run
from runs.planes import KnownPlanes
from runs.schedules.catching_up import Backlog
from runs.schedules.models import Outcome, Tick
from runs.states import UNFINISHED, WAITING, CancelClass, RunStatus, TriggerKind
from runs.triggers import automation

SCHEDULER = Actor.system("schedule")


@dataclass(frozen=True)
class Fire:
    pipeline: Pipeline
    at: datetime
    backlog: Backlog

    @property
    def is_late(self) -> bool:
        return self.at <= self.backlog.late_until

    def tick(self, outcome: Outcome, reason: str, link: str = "", **runs: Any) -> Tick:
        """Not yet saved."""
        return Tick(
            pipeline=self.pipeline, scheduled_for=self.at, outcome=outcome, reason=reason, link=link, **runs
        )


@dataclass(frozen=True)
class _Go:
    fire: Fire
    start: planning.Start
    to_supersede: Sequence[Run]


def start_or_skip(fires: Sequence[Fire], *, now: datetime) -> list[Tick]:
    """For fires of different pipelines."""
    active = defaultdict(list)
    # A backfill's runs never count, so that it cannot starve the schedule.
    counted = [fire.pipeline.pk for fire in fires if not fire.backlog.ignores_overlap]
    for run in Run.objects.filter(pipeline__in=counted, status__in=UNFINISHED, backfill_id=None):
        active[run.pipeline_id].append(run)
    planes = KnownPlanes()
    decisions = [
        _decide(fire, sorted(active[fire.pipeline.pk], key=lambda run: run.number), planes) for fire in fires
    ]
    going = [decision for decision in decisions if isinstance(decision, _Go)]
    planning.create_runs([go.start for go in going], actor=SCHEDULER, now=now)
    return [_started(decision, now) if isinstance(decision, _Go) else decision for decision in decisions]


def _decide(fire: Fire, active: Sequence[Run], planes: KnownPlanes) -> Tick | _Go:
    pipeline, schedule = fire.pipeline, fire.pipeline.plan.schedule
    assert schedule
    if wait := automation.why_skip_tick(pipeline):
        return fire.tick(Outcome.SKIPPED, wait.reason, wait.link)
    try:
        run = planning.new_run(pipeline, moment=fire.at, planes=planes)
    except Refusal as refusal:
        return fire.tick(Outcome.REFUSED, refusal.message, pipeline.get_absolute_url())
    in_the_way = _in_the_way(active, run.partition_key, schedule.max_concurrent_runs)
    if in_the_way and schedule.overlap == "skip":
        return _skipped_for(in_the_way[0], fire, "overlap is skip")
    if in_the_way and schedule.overlap == "queue":
        limit = schedule.max_queued_runs
        if sum(other.status in WAITING for other in active) >= limit:
            return _skipped_for(in_the_way[0], fire, f"the queue was full: maxQueuedRuns is {limit}")
    trigger = planning.Trigger(
        TriggerKind.SCHEDULE,
        summary=f"{'Catch-up' if fire.is_late else 'Tick'} for {fire.at:%Y-%m-%d %H:%M} UTC",
        link=environment_url("pipeline-schedule", pipeline.environment, pipeline.name),
        scheduled_for=fire.at,
    )
    return _Go(
        fire, planning.Start(run, trigger), in_the_way if schedule.overlap == "cancel_previous" else []
    )


def _in_the_way(active: Sequence[Run], partition_key: str, limit: int) -> list[Run]:
    """The runs that must end before this one may go: its partition's, and the oldest that fill the limit."""
    same = [run for run in active if not partition_key or run.partition_key in ("", partition_key)]
    others = [run for run in active if run not in same]
    others.sort(key=lambda run: run.status != RunStatus.CANCELLING)  # these free a place by themselves
    return same + others[: max(len(others) - limit + 1, 0)]


def _skipped_for(blocker: Run, fire: Fire, rule: str) -> Tick:
    reason = f"Run #{blocker.number} was still {blocker.status}, and {rule}."
    return fire.tick(Outcome.SKIPPED, reason, blocker.get_absolute_url(), blocking_run=blocker)


def _started(go: _Go, now: datetime) -> Tick:
    run, link = go.start.run, ""
    notes = ["Caught up after the scheduler was away."] if go.fire.is_late else []
    superseded = _supersede(go.to_supersede, run, now)
    if superseded:
        numbers = ", ".join(f"#{earlier.number}" for earlier in superseded)
        notes.append(f"Cancelled {numbers}, because overlap is cancel_previous.")
        link = superseded[0].get_absolute_url()
    if run.wait and (run.hold_id or not superseded):
        notes.append(f"{run.get_status_display()} at first. {run.wait['reason']}")
        link = run.wait["link"]
    return go.fire.tick(Outcome.STARTED, " ".join(notes), link, run=run)


def _supersede(runs: Sequence[Run], successor: Run, now: datetime) -> list[Run]:
    """Those that this call stopped."""
    reason = f"Superseded by run #{successor.number}."
    results = [
        actions.cancel_run(run, reason=reason, cancel_class=CancelClass.SUPERSEDED, actor=SCHEDULER, now=now)
        for run in runs
    ]
    return [run for run, was_stopped in results if was_stopped]
