"""Starting a pipeline because the tables that it watches were written."""

from datetime import datetime, timedelta

from django.db import transaction

from console.accounts.actors import Actor
from console.duties import due_at, without_stopping_others
from console.errors import Refusal
from console.pages import environment_url
from pipelines.models import Pipeline
from runs import admission
from runs.actions import start_run
from runs.gates import Wait
from runs.planning import Trigger
from runs.states import TriggerKind
from runs.triggers.eagerness import Due, NotDue, assess
from runs.triggers.models import HAS_LANDED, Automation, PendingWrite, triggers_url
from runs.triggers.watching import landed_writes

REST_AFTER_REFUSAL = timedelta(minutes=1)
_TABLES_NAMED = 5
_LANDED = PendingWrite.objects.filter(HAS_LANDED, watch__automation__is_eager=True)


@due_at(_LANDED, "runnable_at")
def start_eager_runs(now: datetime) -> None:
    waiting = _LANDED.filter(runnable_at__lte=now).exclude(watch__automation__rests_until__gt=now)
    for pipeline in Pipeline.objects.filter(pk__in=waiting.values("watch__automation")):
        with without_stopping_others(f"The automation of {pipeline}"):
            verdict = assess(pipeline, now)
            # Looking first spares the lock, once a second, for as long as a run is in the way.
            if isinstance(verdict, Due) or (verdict and verdict.until):
                _start_if_due(pipeline.pk, now)


def why_skip_tick(pipeline: Pipeline) -> Wait | None:
    """For `on_cron`: the watched tables that have not been written since a tick last started a run."""
    automation = pipeline.plan.automation
    if automation is None or automation.condition != "on_cron":
        return None
    updated = set(landed_writes(pipeline).values_list("watch__table", flat=True).distinct())
    stale = [table for table in automation.watches if table not in updated]
    if not stale:
        return None
    more = f" and {len(stale) - _TABLES_NAMED} more" if len(stale) > _TABLES_NAMED else ""
    subject = f"{', '.join(stale[:_TABLES_NAMED])}{more} {'has' if len(stale) == 1 else 'have'}"
    return Wait(
        "upstream", f"{subject} not been updated since the last scheduled run.", triggers_url(pipeline)
    )


@transaction.atomic
def _start_if_due(pipeline_id: int, now: datetime) -> None:
    pipeline = admission.lock_pipeline(pipeline_id)
    automation = Automation.objects.filter(pk=pipeline_id, is_eager=True)
    verdict = assess(pipeline, now) if automation.exists() else None
    if isinstance(verdict, NotDue) and verdict.until:
        # A write to another partition could be due sooner, but never before its own debounce is over.
        assert pipeline.plan.automation
        automation.update(rests_until=min(verdict.until, now + pipeline.plan.automation.debounce))
    elif isinstance(verdict, Due):
        try:
            start_run(
                pipeline,
                partition_key=verdict.partition_key,
                trigger=_trigger(verdict.cause, pipeline),
                actor=Actor.system("automation"),
                now=now,
            )
        except Refusal as refusal:
            automation.update(refusal=refusal.message, rests_until=now + REST_AFTER_REFUSAL)


def _trigger(cause: PendingWrite, watcher: Pipeline) -> Trigger:
    if cause.task is None:
        return Trigger(
            TriggerKind.UPSTREAM,
            summary=f"The stream {cause.stream} wrote {cause.watch.table}",
            link=environment_url("stream", watcher.environment, cause.stream),
            detail={"stream": cause.stream, "asset": cause.watch.table},
        )
    run, table = cause.task.run, cause.task.name
    return Trigger(
        TriggerKind.UPSTREAM,
        summary=f"{run} wrote {table}",
        link=run.get_absolute_url(),
        detail={"run_id": str(run.pk), "pipeline": run.pipeline.name, "asset": table},
    )
