"""One fire's decision: a run, or the reason for none. `admission.lock_pipeline` comes first."""

from collections.abc import Sequence
from datetime import datetime

from console.accounts.actors import Actor
from console.errors import Refusal
from console.pages import environment_url
from pipelines.models import Pipeline
from runs import actions, planning
from runs.models import Run
from runs.schedules.catching_up import Backlog
from runs.schedules.models import Outcome, Tick
from runs.states import UNFINISHED, WAITING, CancelClass, RunStatus, TriggerKind
from runs.triggers import automation

SCHEDULER = Actor.system("schedule")


def start_or_skip(pipeline: Pipeline, fire: datetime, backlog: Backlog, *, now: datetime) -> Tick:
    """The tick, not yet saved."""
    try:
        return _start_or_skip(pipeline, fire, backlog, now)
    except Refusal as refusal:
        link = pipeline.get_absolute_url()
        return Tick(scheduled_for=fire, outcome=Outcome.REFUSED, reason=refusal.message, link=link)


def _start_or_skip(pipeline: Pipeline, fire: datetime, backlog: Backlog, now: datetime) -> Tick:
    plan = pipeline.plan
    assert plan.schedule
    is_on_cron = plan.automation and plan.automation.condition == "on_cron"
    if is_on_cron and (wait := automation.why_skip_tick(pipeline)):
        return _skipped(fire, wait.reason, wait.link, wait.blocking_run_id)

    # A backfill's runs never count, so that it cannot starve the schedule.
    unfinished = Run.objects.filter(pipeline=pipeline, status__in=UNFINISHED, backfill_id=None)
    active = [] if backlog.ignores_overlap else sorted(unfinished, key=lambda run: run.number)
    partition_key = planning.checked_partition(plan, "", fire)
    in_the_way = _in_the_way(active, partition_key, plan.schedule.max_concurrent_runs)
    if in_the_way and plan.schedule.overlap == "skip":
        blocker = in_the_way[0]
        reason = f"Run #{blocker.number} was still {blocker.status}, and overlap is skip."
        return _skipped(fire, reason, blocker.get_absolute_url(), str(blocker.pk))
    if in_the_way and plan.schedule.overlap == "queue":
        blocker, limit = in_the_way[0], plan.schedule.max_queued_runs
        if sum(run.status in WAITING for run in active) >= limit:
            reason = (
                f"Run #{blocker.number} was still {blocker.status}, and the queue was full: "
                f"maxQueuedRuns is {limit}."
            )
            return _skipped(fire, reason, blocker.get_absolute_url(), str(blocker.pk))

    # The new run comes first, so that nothing is cancelled for a start that is then refused.
    is_late = fire <= backlog.late_until
    run = _start(pipeline, fire, is_late, now)
    notes, link = ["Caught up after the scheduler was away."] if is_late else [], ""
    superseded = _supersede(in_the_way, run, now) if plan.schedule.overlap == "cancel_previous" else []
    if superseded:
        numbers = ", ".join(f"#{earlier.number}" for earlier in superseded)
        notes.append(f"Cancelled {numbers}, because overlap is cancel_previous.")
        link = superseded[0].get_absolute_url()
    if run.wait and (run.hold_id or not superseded):
        notes.append(f"{run.get_status_display()} at first. {run.wait['reason']}")
        link = run.wait["link"]
    return Tick(scheduled_for=fire, outcome=Outcome.STARTED, reason=" ".join(notes), link=link, run=run)


def _in_the_way(active: Sequence[Run], partition_key: str, limit: int) -> list[Run]:
    """The runs that must end before this one may go: its partition's, and the oldest that fill the limit."""
    same = [run for run in active if not partition_key or run.partition_key in ("", partition_key)]
    others = [run for run in active if run not in same]
    others.sort(key=lambda run: run.status != RunStatus.CANCELLING)  # these free a place by themselves
    return same + others[: max(len(others) - limit + 1, 0)]


def _start(pipeline: Pipeline, fire: datetime, is_late: bool, now: datetime) -> Run:
    trigger = planning.Trigger(
        TriggerKind.SCHEDULE,
        summary=f"{'Catch-up' if is_late else 'Tick'} for {fire:%Y-%m-%d %H:%M} UTC",
        link=environment_url("pipeline-schedule", pipeline.environment, pipeline.name),
        scheduled_for=fire,
    )
    return actions.start_run(pipeline, trigger=trigger, actor=SCHEDULER, now=now)[0]


def _supersede(runs: Sequence[Run], successor: Run, now: datetime) -> list[Run]:
    """Those that this call stopped."""
    reason = f"Superseded by run #{successor.number}."
    results = [
        actions.cancel_run(run, reason=reason, cancel_class=CancelClass.SUPERSEDED, actor=SCHEDULER, now=now)
        for run in runs
    ]
    return [run for run, was_stopped in results if was_stopped]


def _skipped(fire: datetime, reason: str, link: str, blocking_run_id: str) -> Tick:
    return Tick(
        scheduled_for=fire,
        outcome=Outcome.SKIPPED,
        reason=reason,
        link=link,
        blocking_run_id=blocking_run_id or None,
    )
