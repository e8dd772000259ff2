"""Keeping count of the writes that each watcher has not run for.

A write is noted when its run is created, lands with its task's success, and is struck off in the transaction
that creates the watcher's run. No step compares clocks or can be lost in a crash, so a write is neither
missed nor counted twice.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from console.projects.models import Environment
from pipelines.models import Pipeline
from pipelines.queries import declared_pipelines
from runs.models import Run, Task
from runs.states import UNFINISHED, UNFINISHED_TASKS, TaskStatus, TriggerKind
from runs.triggers.models import HAS_LANDED, Automation, PendingWrite, Watch
from runs.triggers.partition_mapping import changed_at, changed_partitions


def landed_writes(pipeline: Pipeline) -> QuerySet[PendingWrite]:
    return PendingWrite.objects.filter(HAS_LANDED, watch__automation=pipeline.pk)


def follow_declarations(environment: Environment) -> None:
    """Applying a revision has locked every pipeline's row, so no run is being created meanwhile."""
    automated = [
        pipeline
        for pipeline in declared_pipelines(environment)
        if pipeline.version and pipeline.version.plan.automation
    ]
    automations = Automation.objects.filter(pipeline__environment=environment)
    automations.exclude(pipeline__in=automated).delete()
    automations.update(rests_until=None, refusal="")
    known = {automation.pk: automation for automation in automations.prefetch_related("watches")}
    for pipeline in automated:
        _follow_declaration(pipeline, known.get(pipeline.pk))


def _follow_declaration(pipeline: Pipeline, before: Automation | None) -> None:
    assert pipeline.version
    plan = pipeline.version.plan
    assert plan.automation
    is_eager = plan.automation.condition == "eager"
    partitions_json = plan.partitions.model_dump_json() if plan.partitions else ""
    if before is None or (before.is_eager, before.partitions_json) != (is_eager, partitions_json):
        Automation(pipeline=pipeline, is_eager=is_eager, partitions_json=partitions_json).save()

    watches = {watch.table: watch for watch in before.watches.all()} if before else {}
    for table, watch in watches.items():
        if table not in plan.automation.watches:
            watch.delete()
        elif before and before.partitions_json != partitions_json:
            tasks = list(Task.objects.filter(pk__in=watch.pending.values("task")).select_related("run"))
            streamed = list(watch.pending.filter(task=None).values_list("stream", "streamed_at"))
            watch.pending.all().delete()
            _expect(watch, tasks)
            for stream, at in streamed:
                _note_streamed(watch, stream, at or timezone.now())
    for table in set(plan.automation.watches) - set(watches):
        under_way = Task.objects.filter(
            run__environment=pipeline.environment_id,
            run__status__in=UNFINISHED,
            name=table,
            status__in=UNFINISHED_TASKS,
        )
        _expect(Watch.objects.create(automation_id=pipeline.pk, table=table), under_way.select_related("run"))


def expect_writes(runs: Sequence[Run]) -> None:
    """Tell the watchers of new runs' tables."""
    to_do = Task.objects.filter(run__in=runs).exclude(status=TaskStatus.SKIPPED).select_related("run")
    watches = Watch.objects.filter(
        table__in=to_do.values("name"),
        automation__pipeline__environment__in={run.environment_id for run in runs},
    )
    for watch in watches.select_related("automation__pipeline"):
        # Tasks that ended without writing are dropped here, which is enough to keep them from piling up.
        watch.pending.exclude(HAS_LANDED).exclude(task__status__in=UNFINISHED_TASKS).delete()
        _expect(
            watch, to_do.filter(name=watch.table, run__environment=watch.automation.pipeline.environment_id)
        )


def note_streamed(environment_id: int, table: str, stream: str, at: datetime) -> None:
    watches = Watch.objects.filter(table=table, automation__pipeline__environment=environment_id)
    for watch in watches.select_related("automation__pipeline"):
        _note_streamed(watch, stream, at)


def _note_streamed(watch: Watch, stream: str, at: datetime) -> None:
    for key, runnable_at in changed_at(watch.automation.pipeline.plan.partitions, at).items():
        # A stream commits every few seconds, and debounce and maxWait need only its first and its last.
        known = watch.pending.filter(task=None, partition_key=key).order_by("streamed_at")
        if not watch.pending.filter(pk__in=list(known.values_list("pk", flat=True)[1:])).update(
            streamed_at=at
        ):
            watch.pending.create(stream=stream, streamed_at=at, partition_key=key, runnable_at=runnable_at)


def forget_expected_write(task: Task) -> None:
    PendingWrite.objects.filter(task=task).delete()


def strike_off_writes(run: Run) -> None:
    """A new run will read what has landed. How it ends makes no difference, or a failure would loop."""
    automation = run.plan.automation
    # A repair may skip tasks, or run SQL that has since been replaced.
    if automation is None or not run.is_whole or run.parent_id:
        return
    if automation.condition == "eager":
        landed_writes(run.pipeline).filter(partition_key=run.partition_key).delete()
        Automation.objects.filter(pk=run.pipeline_id).update(rests_until=None, refusal="")
    elif run.trigger_kind == TriggerKind.SCHEDULE:
        landed_writes(run.pipeline).delete()


def restore_cause(run: Run) -> None:
    """The run never began, so the write that started it is waiting again."""
    if run.trigger_kind != TriggerKind.UPSTREAM:
        return
    cause = run.trigger["detail"]
    if watch := Watch.objects.filter(automation=run.pipeline_id, table=cause["asset"]).first():
        if stream := cause.get("stream"):
            writer = {"stream": stream, "streamed_at": run.created_at}
        else:
            writer = {"task": Task.objects.get(run=cause["run_id"], name=cause["asset"])}
        watch.pending.create(**writer, partition_key=run.partition_key, runnable_at=run.created_at)


def _expect(watch: Watch, tasks: Iterable[Task]) -> None:
    PendingWrite.objects.bulk_create(
        PendingWrite(watch=watch, task=task, partition_key=key, runnable_at=runnable_at)
        for task in tasks
        for key, runnable_at in changed_partitions(
            watch.automation.pipeline.plan.partitions, task.run
        ).items()
    )
