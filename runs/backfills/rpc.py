"""The API's calls about backfills."""

from datetime import datetime

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import duration, require_fields, timestamp
from console.api.paging import Pager
from console.api.targets import named_environment, named_project
from console.errors import InvalidArgument, NotFound
from pipelines.queries import get_pipeline
from runs.backfills import actions, queries
from runs.backfills.models import Backfill, BackfillPartition, BackfillStatus
from runs.backfills.selection import Selection


def start_backfill(
    request: messages.StartBackfillRequest, *, actor: Actor, now: datetime
) -> messages.StartBackfillResponse:
    environment = named_environment(request.project, request.environment, Permission.BACKFILL, actor)
    require_fields(request, "pipeline")
    backfill, replayed = actions.start_backfill(
        get_pipeline(environment, request.pipeline),
        Selection(request.from_, request.to, list(request.partition_keys), list(request.only)),
        parameters=dict(request.parameters),
        max_concurrent=request.max_concurrent or None,
        validate_only=request.validate_only,
        idempotency_key=request.idempotency_key,
        actor=actor,
        now=now,
    )
    return messages.StartBackfillResponse(backfill=backfill_message(backfill), replayed=replayed)


def confirm_backfill(
    request: messages.ConfirmBackfillRequest, *, actor: Actor, now: datetime
) -> messages.ConfirmBackfillResponse:
    backfill = _named_backfill(request.project, request.backfill_id, Permission.BACKFILL, actor)
    require_fields(request, "estimate_digest")
    backfill = actions.confirm_backfill(backfill, digest=request.estimate_digest, actor=actor, now=now)
    return messages.ConfirmBackfillResponse(backfill=backfill_message(backfill))


def get_backfill(
    request: messages.GetBackfillRequest, *, actor: Actor, now: datetime
) -> messages.GetBackfillResponse:
    backfill = _named_backfill(request.project, request.backfill_id, Permission.READ, actor)
    return messages.GetBackfillResponse(backfill=backfill_message(backfill))


def list_backfills(
    request: messages.ListBackfillsRequest, *, actor: Actor, now: datetime
) -> messages.ListBackfillsResponse:
    environment = named_environment(request.project, request.environment, Permission.READ, actor)
    backfills = queries.started_backfills(environment)
    if request.pipeline:
        backfills = backfills.filter(pipeline=get_pipeline(environment, request.pipeline))
    pager = Pager(request)
    if pager.after:
        created_at, backfill_id = pager.after
        backfills = backfills.filter(created_at__lte=created_at)
        backfills = backfills.exclude(created_at=created_at, pk__gte=backfill_id)
    page, token = pager.page(backfills, lambda backfill: [backfill.created_at.isoformat(), backfill.pk.hex])
    return messages.ListBackfillsResponse(
        backfills=[backfill_message(*each) for each in queries.with_counts(page)], next_page_token=token
    )


def list_partitions(
    request: messages.ListPartitionsRequest, *, actor: Actor, now: datetime
) -> messages.ListPartitionsResponse:
    backfill = _named_backfill(request.project, request.backfill_id, Permission.READ, actor)
    pager = Pager(request, usual_size=200, largest_size=1000)
    partitions = queries.partitions_in(backfill, start=pager.after or 0, most=pager.size + 1)
    page, token = pager.page(partitions, lambda partition: partition.position + 1)
    return messages.ListPartitionsResponse(
        partitions=[partition_message(partition) for partition in page], next_page_token=token
    )


def cancel_backfill(
    request: messages.CancelBackfillRequest, *, actor: Actor, now: datetime
) -> messages.CancelBackfillResponse:
    backfill = actions.cancel_backfill(
        _named_backfill(request.project, request.backfill_id, Permission.CANCEL, actor),
        cancel_running=request.cancel_running,
        reason=request.reason,
        idempotency_key=request.idempotency_key,
        actor=actor,
        now=now,
    )
    return messages.CancelBackfillResponse(backfill=backfill_message(backfill))


def resume_backfill(
    request: messages.ResumeBackfillRequest, *, actor: Actor, now: datetime
) -> messages.ResumeBackfillResponse:
    backfill = _named_backfill(request.project, request.backfill_id, Permission.BACKFILL, actor)
    backfill = actions.resume_backfill(
        backfill, idempotency_key=request.idempotency_key, actor=actor, now=now
    )
    return messages.ResumeBackfillResponse(backfill=backfill_message(backfill))


def backfill_message(backfill: Backfill, counts: queries.Counts | None = None) -> messages.Backfill:
    is_running = backfill.status == BackfillStatus.RUNNING
    return messages.Backfill(
        id=str(backfill.pk),
        pipeline=backfill.pipeline.name,
        status=str(backfill.status),
        environment=backfill.pipeline.environment.name,
        from_=backfill.first_key,
        to=backfill.last_key,
        max_concurrent=backfill.max_concurrent,
        counts=messages.BackfillCounts(total=backfill.total, **(counts or queries.counts_of(backfill))),
        estimate=messages.BackfillEstimate(
            duration=duration(backfill.estimated_duration),
            basis=backfill.estimate_basis,
            warnings=backfill.warnings,
        ),
        estimate_digest=backfill.digest,
        principal=backfill.principal,
        created_at=timestamp(backfill.created_at),
        finished_at=timestamp(backfill.finished_at),
        wait_reason=backfill.reason if is_running else "",
        end_reason="" if is_running else backfill.reason,
    )


def partition_message(partition: BackfillPartition) -> messages.BackfillPartition:
    return messages.BackfillPartition(
        key=partition.key, status=str(partition.status), run_id=str(partition.run_id or "")
    )


def _named_backfill(slug: str, backfill_id: str, permission: Permission, actor: Actor) -> Backfill:
    project = named_project(slug, permission, actor)
    if not backfill_id:
        raise InvalidArgument.of("backfillId", "The request needs backfillId.")
    backfill = queries.get_backfill(actor, backfill_id)
    if backfill.project != project:
        raise NotFound(f"Project {slug} has no such backfill. Check its id.")
    return backfill


CALLS = {
    "StartBackfill": start_backfill,
    "ConfirmBackfill": confirm_backfill,
    "GetBackfill": get_backfill,
    "ListBackfills": list_backfills,
    "ListPartitions": list_partitions,
    "CancelBackfill": cancel_backfill,
    "ResumeBackfill": resume_backfill,
}
