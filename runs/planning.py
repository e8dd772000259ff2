"""Planning a run: what is checked before anything is recorded, and the rows that pin it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Max

from console.accounts.actors import Actor
from console.audit.actions import record
from console.errors import FailedPrecondition, InvalidArgument, NotFound
from pipelines.models import Pipeline, Readiness
from pipelines.spec.parameters import InvalidValues, resolve_values
from pipelines.spec.partitions import BadKey, partitions_of
from pipelines.spec.plans import Parameter, PipelinePlan
from pipelines.spec.suggestions import did_you_mean
from runs import admission
from runs.graphs import Graph, graph_of
from runs.models import Run, Task
from runs.signals import run_created
from runs.states import TaskStatus, TriggerKind


@dataclass(frozen=True)
class Trigger:
    """Why a run exists."""

    kind: TriggerKind
    summary: str = ""  # a few words for the run's page
    link: str = ""  # the cause's page
    detail: Mapping[str, str | int] = field(
        default_factory=dict
    )  # the fields of the API's message for the kind
    scheduled_for: datetime | None = None
    backfill_id: UUID | None = None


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


def check_assets(graph: Graph, names: Collection[str], *, field: str = "assets") -> None:
    for name in names:
        if name not in graph.assets:
            hint = did_you_mean(name, graph.assets) or f"It has {', '.join(graph.order[:10])}."
            raise InvalidArgument.of(field, f"The pipeline has no asset {name!r}. {hint}".rstrip())


def create_run(
    run: Run, trigger: Trigger, *, done_by: Mapping[str, UUID] | None = None, actor: Actor, now: datetime
) -> None:
    """Save a run whose version, values and partition are set, and offer it for admission.

    `done_by` has the tasks to skip, each with the run that did it. `admission.lock_pipeline` comes first.
    """
    pipeline, graph, done_by = run.pipeline, graph_of(run.version_id), done_by or {}
    included = graph.with_upstream(run.assets or graph.assets)
    run.environment, run.project = pipeline.environment, pipeline.environment.project
    run.number = (pipeline.runs.aggregate(last=Max("number"))["last"] or 0) + 1
    run.task_count = len(included)
    run.principal, run.started_by = actor.principal, actor.name
    run.trigger_kind, run.backfill_id = trigger.kind, trigger.backfill_id
    run.trigger = {"summary": trigger.summary, "link": trigger.link, "detail": dict(trigger.detail)}
    run.created_at, run.scheduled_for = now, trigger.scheduled_for
    run.deadline = now + run.plan.queue_timeout
    run.save(force_insert=True)
    Task.objects.bulk_create(
        Task(
            run=run,
            name=name,
            position=position,
            unmet_dependencies=sum(parent not in done_by for parent in graph.parents[name]),
            status=TaskStatus.SKIPPED if name in done_by else TaskStatus.PENDING,
            done_by_id=done_by.get(name),
        )
        for position, name in enumerate(graph.order)
        if name in included
    )
    given = [value["name"] for value in run.parameters if value["source"] == "given"]
    detail = {
        "trigger": trigger.kind,
        "parameters": given,
        "assets": run.assets,
        "partition": run.partition_key,
    }
    record(actor, "run.start", run.project, f"{run.environment}/{run}", run=str(run.pk), **detail)
    run_created.send(Run, run=run)
    admission.admit(pipeline, now=now)
