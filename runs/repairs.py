"""Running part of an ended run again: a new run under the same root, with the same partition and values."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import models

from console import idempotency
from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.errors import FailedPrecondition, InvalidArgument
from pipelines.models import Pipeline
from pipelines.spec.transfer_plans import export_task_of
from runs import admission, planning, repair_warnings
from runs.graphs import Graph, graph_of
from runs.models import Run, Task
from runs.planes import KnownPlanes
from runs.states import UNFINISHED, UNFINISHED_TASKS, TaskStatus, TriggerKind


class Mode(models.TextChoices):
    FAILED_AND_DOWNSTREAM = "failed_and_downstream", "Failed and downstream"
    ALL = "all", "All"


class Version(models.TextChoices):
    ORIGINAL = "original"
    CURRENT = "current"


@dataclass(frozen=True)
class Repair:
    """What a repair would do. `run` is not saved."""

    run: Run
    rerun: tuple[str, ...]
    done_by: Mapping[str, UUID]  # the tasks that it skips, each with the run in which it succeeded
    warnings: tuple[str, ...]


def preview_repair(
    run: Run,
    *,
    mode: Mode = Mode.FAILED_AND_DOWNSTREAM,
    tasks: Collection[str] = (),
    version: Version = Version.ORIGINAL,
    actor: Actor,
) -> Repair:
    """`tasks` takes the place of the mode: those, their downstream, and what they need that is not done."""
    actor.require(Permission.RUN, run.project)
    _require_repairable(run, mode, tasks)
    repair = _blank_repair(run, version)
    graph = graph_of(repair.version_id)
    in_run = graph.tasks_for(repair.assets)
    planning.check_assets(graph, tasks, field="taskKeys", or_exports=True)
    if outside := sorted(set(tasks) - in_run):
        raise InvalidArgument.of("taskKeys", f"{outside[0]} was not part of {run}. Start a new run for it.")

    done = {name: doer for name, doer in _done_tasks(run).items() if name in in_run}
    undone = in_run - set(done)
    rerun = in_run if mode == Mode.ALL else _to_rerun(graph, set(tasks) or undone, undone, in_run)
    if not rerun:
        raise FailedPrecondition(
            f"Every task of {run} succeeded. Choose the tasks to run again, or all.",
            reason="nothing_to_repair",
        )
    if undone - rerun:
        # A failure that was not chosen is left out, since skipping it would show it as done.
        kept = in_run - graph.with_downstream(undone - rerun)
        repair.assets = sorted(kept.intersection(graph.tables))
        done = {name: doer for name, doer in done.items() if name in kept}
    writers = _later_writers(run)
    overtaken = [name for name, doer in done.items() if writers.get(name, 0) > doer.number]
    rerun = _with_replaced_inputs(graph, rerun, overtaken)
    rerun |= {export_task_of(name) for name in rerun} & set(done)
    KnownPlanes().require(repair.version_id, rerun)
    return Repair(
        repair,
        rerun=tuple(name for name in graph.order if name in rerun),
        done_by={name: done[name].pk for name in graph.order if name in done and name not in rerun},
        warnings=repair_warnings.warnings_about(run, repair, rerun, done, writers),
    )


def repair_run(
    run: Run,
    *,
    mode: Mode = Mode.FAILED_AND_DOWNSTREAM,
    tasks: Collection[str] = (),
    version: Version = Version.ORIGINAL,
    idempotency_key: str = "",
    actor: Actor,
    now: datetime,
) -> tuple[Run, bool]:
    """The new run, and whether it is the one that this key already made."""
    actor.require(Permission.RUN, run.project)

    def start() -> UUID:
        pipeline = admission.lock_pipeline(run.pipeline_id)
        repaired = pipeline.runs.get(pk=run.pk)
        repair = preview_repair(repaired, mode=mode, tasks=tasks, version=version, actor=actor)
        repair.run.idempotency_key = idempotency_key.strip()
        trigger = planning.Trigger(
            TriggerKind.REPAIR,
            summary=f"run #{run.number}",
            link=run.get_absolute_url(),
            detail={"repaired_run_id": str(run.pk)},
            scheduled_for=run.scheduled_for or run.created_at,
        )
        planning.create_runs(
            [planning.Start(repair.run, trigger, repair.done_by, repair.rerun)], actor=actor, now=now
        )
        return repair.run.pk

    run_id, replayed = idempotency.once(
        start,
        actor=actor,
        project=run.project.slug,
        call="RepairRun",
        key=idempotency_key,
        body=[str(run.pk), mode, sorted(tasks), version],
    )
    return Run.objects.get(pk=run_id), replayed


def _require_repairable(run: Run, mode: Mode, tasks: Collection[str]) -> None:
    if tasks and mode == Mode.ALL:
        raise InvalidArgument.of("taskKeys", "Choose some tasks or all of them, not both.")
    planning.require_startable(run.pipeline)
    if unfinished := run.family.filter(status__in=UNFINISHED).first():
        which = str(run) if unfinished == run else f"{unfinished}, a repair of the same run,"
        raise FailedPrecondition(
            f"{which} has not ended. Wait for it, or cancel it.", reason="run_not_finished"
        )
    if run.plan.partitioning != run.pipeline.plan.partitioning:
        raise FailedPrecondition(
            f"The partitions have changed since {run}, so it would replace the wrong rows. Start a new run.",
            reason="pipeline_changed",
        )
    if run.parameters_cleared_at and run.parameters:
        raise FailedPrecondition(
            f"The parameter values of {run} were cleared. Start a new run, and give them again.",
            reason="parameter_values_cleared",
        )


def _blank_repair(run: Run, version: Version) -> Run:
    pipeline = run.pipeline
    repair = Run(
        pipeline=pipeline,
        version_id=run.version_id,
        commit=run.commit,
        assets=run.assets,
        parameters=run.parameters,
        partition_key=run.partition_key,
        parent=run,
        root_id=run.root_id or run.pk,
    )
    if version == Version.CURRENT:
        assert pipeline.version_id
        repair.version_id, repair.commit = pipeline.version_id, pipeline.commit
        repair.parameters = _carried_values(run, pipeline)
        planning.check_assets(graph_of(repair.version_id), run.assets, field="version")
        planning.checked_partition(repair.plan, run.partition_key, run.created_at)
    return repair


def _carried_values(run: Run, pipeline: Pipeline) -> list[dict[str, Any]]:
    """The run's values under today's declarations. A default that has changed since does not apply."""
    declared = pipeline.plan.parameters
    before = {value["name"]: value for value in run.parameters}
    known = {name: value["value"] for name, value in before.items() if value["value"] is not None}
    values = planning.checked_values(
        declared, {each.name: known[each.name] for each in declared if each.name in known}
    )
    for value in values:
        if earlier := before.get(value["name"]):
            value["source"] = earlier["source"]
            if earlier["value"] is None:
                value["value"] = None
    return values


def _done_tasks(run: Run) -> dict[str, Run]:
    """Tasks whose work stands, in any repair of the same run: an older one must not redo an append."""
    done: dict[str, Run] = {}
    for each in run.family.order_by("number").prefetch_related("tasks"):
        tasks = [task for task in each.tasks.all() if task.status != TaskStatus.SKIPPED]
        written = [task.name for task in tasks if task.status == TaskStatus.SUCCEEDED]
        outdated = graph_of(each.version_id).with_downstream(written)
        for task in tasks:
            if task.status == TaskStatus.SUCCEEDED and not task.was_reset:
                done[task.name] = each
            elif task.status != TaskStatus.CANCELLED or task.name in outdated:
                done.pop(task.name, None)
    return done


def _later_writers(run: Run) -> dict[str, int]:
    """For each table, the number of the last other run that has written it since, or will before a repair."""
    later = run.pipeline.runs.filter(number__gt=run.number, partition_key=run.partition_key)
    tasks = Task.objects.filter(
        run__in=later.exclude(pk__in=run.family), status__in=[TaskStatus.SUCCEEDED, *UNFINISHED_TASKS]
    )
    return dict(tasks.values_list("name").annotate(models.Max("run__number")))


def _with_replaced_inputs(graph: Graph, rerun: set[str], overtaken: Collection[str]) -> set[str]:
    """A snapshot that another run has replaced holds that run's rows, so it must be made again to be read."""
    replaced = {name for name in overtaken if graph.assets[name].materialization == "snapshot"}
    # Not for an export, which would otherwise put older rows back in order to deliver them.
    tables = rerun.intersection(graph.tables)
    while needed := ({parent for name in tables for parent in graph.parents[name]} & replaced) - tables:
        tables |= needed
    return rerun | tables


def _to_rerun(graph: Graph, chosen: set[str], undone: set[str], in_run: set[str]) -> set[str]:
    rerun = graph.with_downstream(chosen) & in_run
    while needed := (graph.with_upstream(rerun) & undone) - rerun:
        rerun |= graph.with_downstream(needed) & in_run
    return rerun
