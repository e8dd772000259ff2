from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction

from console import idempotency
from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import FailedPrecondition
from console.text import checked_text
from pipelines.models import Pipeline
from runs import admission, planning, progress
from runs.models import Run
from runs.planning import Trigger
from runs.quality import forget_samples
from runs.states import CancelClass, TriggerKind

BY_HAND = Trigger(TriggerKind.MANUAL)


def start_run(
    pipeline: Pipeline,
    *,
    parameters: Mapping[str, str] | None = None,
    assets: Sequence[str] = (),
    partition_key: str = "",
    trigger: Trigger = BY_HAND,
    idempotency_key: str = "",
    actor: Actor,
    now: datetime,
) -> tuple[Run, bool]:
    """The run, and whether it is the one that this key already made. `assets` brings what they need too."""
    project = pipeline.environment.project
    actor.require(Permission.RUN, project)
    given, asked_for = dict(parameters or {}), sorted(set(assets))

    def start() -> UUID:
        run = planning.new_run(
            admission.lock_pipeline(pipeline.pk),
            parameters=given,
            assets=asked_for,
            partition_key=partition_key,
            moment=trigger.scheduled_for or now,
        )
        run.idempotency_key = idempotency_key.strip()
        planning.create_runs([planning.Start(run, trigger)], actor=actor, now=now)
        return run.pk

    run_id, replayed = idempotency.once(
        start,
        actor=actor,
        project=project.slug,
        call="StartRun",
        key=idempotency_key,
        body=[pipeline.pk, given, asked_for, partition_key],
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
    actor.require(Permission.READ, run.project)
    run = progress.lock_run(run.pk)
    if not run.is_finished:
        raise FailedPrecondition("The run still needs its values. Wait for it to end, or cancel it.")
    if run.parameters_cleared_at is None:
        cleared = [{**parameter, "value": None} for parameter in run.parameters]
        run.change(parameters=cleared, parameters_cleared_at=now)
        forget_samples(run)
        record(actor, "run.clear_values", run.project, f"{run.environment}/{run}", run=str(run.pk))
    return run
