"""Planning a run: what is checked before anything is recorded, and the rows that pin it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Subquery

from console.accounts.actors import Actor
from console.audit.actions import entry, record_all
from console.audit.models import AuditRecord
from console.errors import FailedPrecondition, InvalidArgument, NotFound
from pipelines.models import Pipeline, Readiness
from pipelines.spec.parameters import InvalidValues, resolve_values
from pipelines.spec.partitions import BadKey, partitions_of
from pipelines.spec.plans import Parameter, PipelinePlan
from pipelines.spec.suggestions import did_you_mean
from pipelines.spec.transfer_plans import is_export_task
from runs import admission
from runs.graphs import Graph, graph_of
from runs.models import Run, Task
from runs.planes import KnownPlanes
from runs.signals import runs_created
from runs.states import TaskStatus, TriggerKind


@dataclass(frozen=True)
class Trigger:
    """Why a run exists."""

    kind: TriggerKind
    summary: str = ""  # a few words for the run's page
    link: str = ""  # the cause's page
    detail: Mapping[str, str | int] = field(default_factory=dict)  # the API's fields for the kind
    scheduled_for: datetime | None = None
    backfill_id: UUID | None = None


@dataclass(frozen=True)
class Start:
    run: Run  # with its version, values and partition
    trigger: Trigger
    done_by: Mapping[str, UUID] = field(default_factory=dict)  # tasks to skip, and the run that did each
    rerun: Collection[str] = ()  # a repair's other tasks


def require_startable(pipeline: Pipeline) -> None:
    if pipeline.removed_at:
        raise NotFound(f"Pipeline {pipeline.name} is no longer declared. Restore its folder to run it.")
    if pipeline.readiness == Readiness.BLOCKED:
        raise FailedPrecondition(pipeline.readiness_reason, reason="pipeline_not_ready")


def checked_values(parameters: Sequence[Parameter], given: Mapping[str, str]) -> list[dict[str, Any]]:
    try:
        return [asdict(value) for value in resolve_values(parameters, given)]
    except InvalidValues as invalid:
        fields = {f"parameters.{name}": problem for name, problem in invalid.problems.items()}
        raise InvalidArgument(str(invalid), fields=fields) from None


def checked_partition(plan: PipelinePlan, key: str, moment: datetime) -> str:
    """`key`, or with none the last partition complete at `moment`. Empty if there are no partitions."""
    if plan.partitions is None:
        if key:
            raise InvalidArgument.of("partitionKey", f"{plan.name} has no partitions. Leave the key out.")
        return ""
    partitions = partitions_of(plan.partitions)
    try:
        return (
            partitions.key(partitions.runnable_index(key, moment)) if key else partitions.default_key(moment)
        )
    except BadKey as error:
        raise InvalidArgument.of("partitionKey", str(error)) from None


def check_assets(
    graph: Graph, names: Collection[str], *, field: str = "assets", or_exports: bool = False
) -> None:
    known = [name for name in graph.order if or_exports or not is_export_task(name)] if names else []
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f"It has {', '.join(known[:10])}."
            raise InvalidArgument.of(field, f"The pipeline has no asset {name!r}. {hint}".rstrip())


def new_run(
    pipeline: Pipeline,
    *,
    parameters: Mapping[str, str] | None = None,
    assets: Sequence[str] = (),
    partition_key: str = "",
    moment: datetime,
    planes: KnownPlanes | None = None,
) -> Run:
    """A run of the locked pipeline's present version: checked, and not yet saved."""
    require_startable(pipeline)
    assert pipeline.version_id
    graph = graph_of(pipeline.version_id)
    check_assets(graph, assets)
    run = Run(
        pipeline=pipeline,
        version_id=pipeline.version_id,
        commit=pipeline.commit,
        assets=list(assets),
        parameters=checked_values(pipeline.plan.parameters, parameters or {}),
        partition_key=checked_partition(pipeline.plan, partition_key, moment),
    )
    (planes or KnownPlanes()).require(pipeline.version_id, graph.tasks_for(assets) if assets else None)
    return run


def create_runs(starts: Sequence[Start], *, actor: Actor, now: datetime) -> None:
    """Save runs of different pipelines, which the caller has locked, and offer them for admission."""
    runs = [start.run for start in starts]
    newest = Run.objects.filter(pipeline=OuterRef("pk")).order_by("-number").values("number")[:1]
    pipelines = Pipeline.objects.filter(pk__in=[run.pipeline_id for run in runs])
    last_numbers = dict(pipelines.annotate(last=Subquery(newest)).values_list("pk", "last"))
    tasks = []
    for start in starts:
        run, trigger, its_tasks = start.run, start.trigger, _tasks_of(start)
        run.environment, run.project = run.pipeline.environment, run.pipeline.environment.project
        run.number, run.task_count = (last_numbers[run.pipeline_id] or 0) + 1, len(its_tasks)
        run.principal, run.started_by = actor.principal, actor.name
        run.trigger_kind, run.backfill_id = trigger.kind, trigger.backfill_id
        run.trigger = {"summary": trigger.summary, "link": trigger.link, "detail": dict(trigger.detail)}
        run.created_at, run.scheduled_for = now, trigger.scheduled_for
        run.deadline = now + run.plan.queue_timeout
        tasks += its_tasks
    Run.objects.bulk_create(runs)
    Task.objects.bulk_create(tasks)
    record_all(_audit_entry(run, actor) for run in runs)
    runs_created.send(Run, runs=runs)
    admission.admit([run.pipeline for run in runs], new=runs, now=now)


def _tasks_of(start: Start) -> list[Task]:
    graph = graph_of(start.run.version_id)
    included = {*start.rerun, *start.done_by} if start.rerun else graph.tasks_for(start.run.assets)
    return [
        Task(
            run=start.run,
            name=name,
            position=position,
            unmet_dependencies=sum(parent not in start.done_by for parent in graph.parents[name]),
            status=TaskStatus.SKIPPED if name in start.done_by else TaskStatus.PENDING,
            done_by_id=start.done_by.get(name),
        )
        for position, name in enumerate(graph.order)
        if name in included
    ]


def _audit_entry(run: Run, actor: Actor) -> AuditRecord:
    return entry(
        actor,
        "run.start",
        run.project,
        f"{run.environment}/{run}",
        run=str(run.pk),
        trigger=run.trigger_kind,
        parameters=[value["name"] for value in run.parameters if value["source"] == "given"],
        assets=run.assets,
        partition=run.partition_key,
    )
