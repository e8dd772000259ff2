from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Max

from console import idempotency
from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import FailedPrecondition, InvalidArgument, NotFound
from console.text import checked_text
from pipelines.models import Pipeline, Readiness
from pipelines.spec.parameters import InvalidValues, resolve_values
from pipelines.spec.suggestions import did_you_mean
from runs import admission, progress
from runs.graphs import Graph, graph_of
from runs.models import Run, Task
from runs.states import CancelClass, TriggerKind


def start_run(
    pipeline: Pipeline,
    *,
    parameters: Mapping[str, str] | None = None,
    assets: Sequence[str] = (),
    trigger_kind: TriggerKind = TriggerKind.MANUAL,
    idempotency_key: str = "",
    actor: Actor,
    now: datetime,
) -> tuple[Run, bool]:
    """The run, and whether it is the one that this key already made. `assets` brings what they need too."""
    project = pipeline.environment.project
    actor.require(Permission.RUN, project)
    given, asked_for = dict(parameters or {}), sorted(set(assets))

    def start() -> UUID:
        current = admission.lock_pipeline(pipeline.pk)
        run = _plan_run(current, given, asked_for, now)
        run.trigger_kind, run.idempotency_key = trigger_kind, idempotency_key.strip()
        run.principal, run.started_by = actor.principal, actor.name
        _save_with_tasks(run)
        target = f"{current.environment}/{run}"
        record(
            actor, "run.start", project, target, run=str(run.pk), parameters=sorted(given), assets=asked_for
        )
        admission.admit(current, now=now)
        return run.pk

    run_id, replayed = idempotency.once(
        start,
        actor=actor,
        project=project.slug,
        call="StartRun",
        key=idempotency_key,
        body=[pipeline.pk, given, asked_for],
    )
    return Run.objects.get(pk=run_id), replayed


def cancel_run(
    run: Run,
    *,
    reason: str = "",
    cancel_class: CancelClass = CancelClass.USER,
    idempotency_key: str = "",
    actor: Actor,
    now: datetime,
) -> tuple[Run, bool]:
    """The run, and whether this call stopped it. One that has ended or is cancelling is returned as it is."""
    actor.require(Permission.CANCEL, run.project)
    reason = checked_text("reason", reason, longest=500)
    with transaction.atomic():
        idempotency.reserve(
            actor=actor,
            project=run.project.slug,
            call="CancelRun",
            key=idempotency_key,
            body=[str(run.pk), reason],
        )
        run = progress.lock_run(run.pk)
        if not run.can_be_cancelled:
            return run, False
        progress.cancel(run, cancel_class, by=actor.name, now=now)
        target = f"{run.environment}/{run}"
        record(
            actor,
            "run.cancel",
            run.project,
            target,
            run=str(run.pk),
            reason=reason,
            cancel_class=cancel_class,
        )
    return run, True


@transaction.atomic
def clear_parameter_values(run: Run, *, actor: Actor, now: datetime) -> Run:
    actor.require(Permission.RUN, run.project)
    run = progress.lock_run(run.pk)
    if not run.is_finished:
        raise FailedPrecondition("The run still needs its values. Wait for it to end, or cancel it.")
    if run.parameters_cleared_at is None:
        cleared = [{**parameter, "value": None} for parameter in run.parameters]
        run.change(parameters=cleared, parameters_cleared_at=now)
        record(actor, "run.clear_values", run.project, f"{run.environment}/{run}", run=str(run.pk))
    return run


def _plan_run(pipeline: Pipeline, given: Mapping[str, str], assets: list[str], now: datetime) -> Run:
    if pipeline.removed_at or pipeline.version_id is None:
        raise NotFound(f"Pipeline {pipeline.name} is no longer declared. Restore its folder to run it.")
    if pipeline.readiness == Readiness.BLOCKED:
        raise FailedPrecondition(pipeline.readiness_reason, reason="pipeline_not_ready")
    try:
        values = resolve_values(pipeline.plan.parameters, given)
    except InvalidValues as invalid:
        fields = {f"parameters.{name}": problem for name, problem in invalid.problems.items()}
        raise InvalidArgument(str(invalid), fields=fields) from None
    _check_assets(graph_of(pipeline.version_id), assets)
    return Run(
        project=pipeline.environment.project,
        environment=pipeline.environment,
        pipeline=pipeline,
        number=(pipeline.runs.aggregate(last=Max("number"))["last"] or 0) + 1,
        version_id=pipeline.version_id,
        commit=pipeline.commit,
        assets=assets,
        parameters=[asdict(value) for value in values],
        created_at=now,
        deadline=now + pipeline.plan.queue_timeout,
    )


def _check_assets(graph: Graph, assets: list[str]) -> None:
    for name in assets:
        if name not in graph.assets:
            hint = did_you_mean(name, graph.assets) or f"It has {', '.join(graph.order[:10])}."
            raise InvalidArgument.of("assets", f"The pipeline has no asset {name!r}. {hint}".rstrip())


def _save_with_tasks(run: Run) -> None:
    graph = graph_of(run.version_id)
    included = graph.with_upstream(run.assets or graph.assets)
    run.task_count = len(included)
    run.save(force_insert=True)
    Task.objects.bulk_create(
        Task(run=run, name=name, position=position, unmet_dependencies=len(graph.parents[name]))
        for position, name in enumerate(graph.order)
        if name in included
    )
