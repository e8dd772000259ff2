from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from uuid import UUID

from django.db import transaction

from console import idempotency
from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import FailedPrecondition, InvalidArgument
from console.text import checked_text
from pipelines.models import Pipeline
from runs import admission, planning
from runs.actions import cancel_run
from runs.backfills import checking, feeding, unsafe_steps
from runs.backfills.models import RESUMABLE, Backfill, BackfillPartition, BackfillStatus, PartitionStatus
from runs.backfills.queries import get_backfill
from runs.backfills.selection import Selection
from runs.models import Run
from runs.planes import KnownPlanes
from runs.states import UNFINISHED, WAITING, CancelClass, RunStatus


def start_backfill(
    pipeline: Pipeline,
    selection: Selection,
    *,
    parameters: Mapping[str, str] | None = None,
    max_concurrent: int | None = None,
    validate_only: bool = False,
    idempotency_key: str = "",
    actor: Actor,
    now: datetime,
) -> tuple[Backfill, bool]:
    """The backfill, and whether it is the one that this key already made. `validate_only` saves a draft."""
    project = pipeline.environment.project
    actor.require(Permission.BACKFILL, project)
    given = dict(parameters or {})

    def start() -> UUID:
        backfill = checking.check(admission.lock_pipeline(pipeline.pk), selection, given, max_concurrent, now)
        backfill.principal, backfill.started_by = actor.principal, actor.name
        backfill.save(force_insert=True)
        if validate_only:
            _record(actor, "backfill.check", backfill)
        else:
            _launch(backfill, actor, now)
        return backfill.pk

    backfill_id, replayed = idempotency.once(
        start,
        actor=actor,
        project=project.slug,
        call="StartBackfill",
        key=idempotency_key,
        body=[pipeline.pk, asdict(selection), given, max_concurrent, validate_only],
    )
    return get_backfill(actor, backfill_id), replayed


@transaction.atomic
def confirm_backfill(backfill: Backfill, *, digest: str, actor: Actor, now: datetime) -> Backfill:
    """Start a draft, if checking it again finds what the caller read. Confirming twice starts it once."""
    actor.require(Permission.BACKFILL, backfill.project)
    backfill = feeding.lock_backfill(backfill.pk)
    if digest != backfill.digest:
        raise FailedPrecondition(
            "That is not the digest of this backfill's check. Read the check, and send its digest.",
            reason="estimate_changed",
        )
    if backfill.status == BackfillStatus.DRAFT:
        _require_unchanged(backfill, now)
        _launch(backfill, actor, now)
    return backfill


def cancel_backfill(
    backfill: Backfill,
    *,
    cancel_running: bool = False,
    reason: str = "",
    idempotency_key: str = "",
    actor: Actor,
    now: datetime,
) -> Backfill:
    """No run is created once this returns. Runs not yet begun are cancelled, and the rest if asked."""
    actor.require(Permission.CANCEL, backfill.project)
    reason = checked_text("reason", reason, longest=500)

    def cancel() -> UUID:
        locked = feeding.lock_backfill(backfill.pk)
        _require_started(locked)
        unwanted = UNFINISHED if cancel_running else (*WAITING, RunStatus.ADMITTED)
        runs = list(Run.objects.filter(backfill_id=locked.pk, status__in=unwanted).order_by("number"))
        if locked.status == BackfillStatus.RUNNING:
            locked.change(cancelled_by=actor.name)
            feeding.stop(locked, BackfillStatus.CANCELLED, now=now)
            _record(actor, "backfill.cancel", locked, reason=reason, cancel_running=cancel_running)
        for run in runs:
            cancel_run(run, reason=reason, cancel_class=CancelClass.BACKFILL_CANCELLED, actor=actor, now=now)
        feeding.settle(locked)
        return locked.pk

    # A replay does nothing, or it would cancel a backfill that has been resumed since.
    body = [str(backfill.pk), cancel_running, reason]
    idempotency.once(
        cancel,
        actor=actor,
        project=backfill.project.slug,
        call="CancelBackfill",
        key=idempotency_key,
        body=body,
    )
    return get_backfill(actor, backfill.pk)


def resume_backfill(
    backfill: Backfill, *, idempotency_key: str = "", actor: Actor, now: datetime
) -> Backfill:
    """Run its failed and cancelled partitions, but for those that only a repair may run again."""
    actor.require(Permission.BACKFILL, backfill.project)

    def resume() -> UUID:
        locked = feeding.lock_backfill(backfill.pk)
        _require_resumable(locked)
        feeding.settle(locked)
        unfinished = locked.partitions.filter(status__in=RESUMABLE)
        if not unfinished.exists():
            raise FailedPrecondition(
                "No partition of this backfill has failed or been cancelled.", reason="nothing_to_resume"
            )
        feeding.credit_later_successes(locked)
        left = unsafe_steps.left_for_repair(locked)
        resumed = unfinished.exclude(key__in=left).update(status=PartitionStatus.PENDING)
        if left and not resumed:
            raise FailedPrecondition(unsafe_steps.why_left(left), reason="not_retry_safe")
        locked.change(warnings=[])  # they spoke of the time of the check
        _record(actor, "backfill.resume", locked, resumed=resumed)
        _set_going(locked, actor, now)
        return locked.pk

    body = str(backfill.pk)
    idempotency.once(
        resume,
        actor=actor,
        project=backfill.project.slug,
        call="ResumeBackfill",
        key=idempotency_key,
        body=body,
    )
    return get_backfill(actor, backfill.pk)


def _launch(draft: Backfill, actor: Actor, now: datetime) -> None:
    BackfillPartition.objects.bulk_create(
        BackfillPartition(backfill_id=draft.pk, position=position, key=key)
        for position, key in enumerate(draft.draft_keys)
    )
    draft.change(draft_keys=[], created_at=now)
    _record(actor, "backfill.start", draft, parameters=sorted(draft.parameters), at_once=draft.max_concurrent)
    _set_going(draft, actor, now)


def _set_going(backfill: Backfill, actor: Actor, now: datetime) -> None:
    backfill.change(
        status=BackfillStatus.RUNNING,
        principal=actor.principal,
        started_by=actor.name,
        cancelled_by="",
        finished_at=None,
    )
    feeding.feed(backfill, now=now)


def _require_unchanged(draft: Backfill, now: datetime) -> None:
    selection = Selection(**draft.selection)
    try:
        again = checking.check(draft.pipeline, selection, draft.parameters, draft.max_concurrent, now)
    except InvalidArgument:
        again = None
    if again is None or again.digest != draft.digest:
        changed = (
            "The partitions to run have"
            if draft.pipeline.version_id == draft.version_id
            else "The pipeline has"
        )
        raise FailedPrecondition(
            f"{changed} changed since the check. Check again.", reason="estimate_changed"
        )


def _require_started(backfill: Backfill) -> None:
    if backfill.status == BackfillStatus.DRAFT:
        raise FailedPrecondition("This backfill was only checked. It runs nothing unless it is confirmed.")


def _require_resumable(backfill: Backfill) -> None:
    _require_started(backfill)
    if reason := feeding.why_unfit(backfill):
        raise FailedPrecondition(reason, reason="pipeline_changed")
    if backfill.parameters_cleared_at:
        raise FailedPrecondition(
            "Its parameter values were cleared. Start another backfill.", reason="parameter_values_cleared"
        )
    planning.require_startable(backfill.pipeline)
    assert backfill.pipeline.version_id
    KnownPlanes().require(backfill.pipeline.version_id)


def _record(actor: Actor, action: str, backfill: Backfill, **detail: object) -> None:
    target = f"{backfill.pipeline.environment}/{backfill.pipeline.name} {backfill}"
    record(
        actor,
        action,
        backfill.project,
        target,
        backfill=str(backfill.pk),
        partitions=backfill.total,
        **detail,
    )
