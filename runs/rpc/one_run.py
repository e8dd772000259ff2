"""Starting, reading and stopping one run."""

from datetime import datetime

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import require_fields
from console.api.targets import named_environment, named_project
from console.errors import InvalidArgument, NotFound
from pipelines.queries import get_pipeline
from runs import actions, queries
from runs.models import Run
from runs.planning import Trigger
from runs.rpc.describing import run_in_brief, run_in_full, run_with_parameters
from runs.states import TriggerKind
from runs.withholding import WITHHELD, Discretion

# By the kind of principal. A person with a console session starts a run by hand.
_TRIGGER_KINDS = {"user": TriggerKind.MANUAL, "agent": TriggerKind.AGENT}


def named_run(slug: str, run_id: str, permission: Permission, actor: Actor) -> Run:
    project = named_project(slug, permission, actor)
    if not run_id:
        raise InvalidArgument.of("runId", "The request needs runId.")
    run = queries.get_run(actor, run_id)
    if run.project != project:
        raise NotFound(f"Project {slug} has no such run. Check its id.")
    return run


def start_run(request: messages.StartRunRequest, *, actor: Actor, now: datetime) -> messages.StartRunResponse:
    environment = named_environment(request.project, request.environment, Permission.RUN, actor)
    require_fields(request, "pipeline")
    pipeline = get_pipeline(environment, request.pipeline)
    run, replayed = actions.start_run(
        pipeline,
        parameters=dict(request.parameters),
        assets=list(request.assets),
        partition_key=request.partition_key,
        trigger=Trigger(_TRIGGER_KINDS.get(actor.kind, TriggerKind.API)),
        idempotency_key=request.idempotency_key,
        actor=actor,
        now=now,
    )
    return messages.StartRunResponse(run=run_with_parameters(run), replayed=replayed)


def get_run(request: messages.GetRunRequest, *, actor: Actor, now: datetime) -> messages.GetRunResponse:
    run = named_run(request.project, request.run_id, Permission.READ, actor)
    message, discretion = run_in_full(run, actor), Discretion(actor)
    for task in message.tasks:
        is_telling = any(attempt.error_message or attempt.checks for attempt in task.attempts)
        for attempt in task.attempts if is_telling and discretion.withholds(run, task.name) else ():
            attempt.error_message = attempt.error_message and WITHHELD
            for check in attempt.checks:
                check.summary = WITHHELD
                check.clear_field("figure")
    return messages.GetRunResponse(run=message)


def cancel_run(
    request: messages.CancelRunRequest, *, actor: Actor, now: datetime
) -> messages.CancelRunResponse:
    run = named_run(request.project, request.run_id, Permission.CANCEL, actor)
    run, _ = actions.cancel_run(
        run, reason=request.reason, idempotency_key=request.idempotency_key, actor=actor, now=now
    )
    # No parameters: a service principal may be allowed to cancel a run that it may not read.
    return messages.CancelRunResponse(run=run_in_brief(run, actor))


def clear_run_parameter_values(
    request: messages.ClearRunParameterValuesRequest, *, actor: Actor, now: datetime
) -> messages.ClearRunParameterValuesResponse:
    run = named_run(request.project, request.run_id, Permission.RUN, actor)
    run = actions.clear_parameter_values(run, actor=actor, now=now)
    return messages.ClearRunParameterValuesResponse(run=run_with_parameters(run, actor))
