from typing import Any
from uuid import UUID, uuid4

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from console.errors import FailedPrecondition
from console.pages import PageRequest, environment_url, render_page
from runs.backfills import actions, queries
from runs.backfills.models import Backfill, BackfillStatus, PartitionStatus
from runs.backfills.progress_bars import bar_of
from runs.states import RunStatus

_KEYS_ON_A_PAGE = 400
_PARTITIONS_ON_A_PAGE = 100
_STOPPABLE = (RunStatus.ADMITTED, RunStatus.RUNNING)


@require_safe
def backfill(request: PageRequest, backfill_id: UUID) -> HttpResponse:
    backfill = queries.get_backfill(request.actor, backfill_id)
    request.environment = backfill.pipeline.environment
    context = {
        "backfill": backfill,
        "pipeline": backfill.pipeline,
        "values": sorted(backfill.parameters.items()),
    }
    if backfill.status == BackfillStatus.DRAFT:
        page = Paginator(backfill.draft_keys, _KEYS_ON_A_PAGE).get_page(request.GET.get("page"))
        return render_page(request, "backfills/check.html", {**context, "page": page})
    return render_page(
        request, "backfills/backfill.html", context | _progress(request, backfill), part="live"
    )


@require_POST
def confirm(request: PageRequest, backfill_id: UUID) -> HttpResponse:
    backfill = queries.get_backfill(request.actor, backfill_id)
    digest = request.POST.get("digest", "")
    try:
        actions.confirm_backfill(backfill, digest=digest, actor=request.actor, now=request.now)
    except FailedPrecondition as refusal:
        messages.error(request, refusal.message)
        form = environment_url("new-backfill", backfill.pipeline.environment, backfill.pipeline.name)
        return redirect(f"{form}?like={backfill.pk}")
    return redirect(backfill)


@require_POST
def cancel(request: PageRequest, backfill_id: UUID) -> HttpResponse:
    backfill = queries.get_backfill(request.actor, backfill_id)
    cancel_running = "cancel_running" in request.POST
    actions.cancel_backfill(backfill, cancel_running=cancel_running, actor=request.actor, now=request.now)
    return redirect(backfill)


@require_POST
def resume(request: PageRequest, backfill_id: UUID) -> HttpResponse:
    backfill = queries.get_backfill(request.actor, backfill_id)
    key = request.POST.get("key", "")
    try:
        actions.resume_backfill(backfill, idempotency_key=key, actor=request.actor, now=request.now)
    except FailedPrecondition as refusal:
        messages.error(request, refusal.message)
    return redirect(backfill)


def _progress(request: PageRequest, backfill: Backfill) -> dict[str, Any]:
    counts = queries.counts_of(backfill)
    shown = request.GET.get("status", "")
    shown = shown if shown in counts else ""
    partitions = backfill.partitions.select_related("run").order_by("position")
    paginator = Paginator(partitions.filter(status=shown) if shown else partitions, _PARTITIONS_ON_A_PAGE)
    return {
        "in_flight": partitions.filter(run__backfill_id=backfill.pk, run__status__in=_STOPPABLE).count(),
        "counts": counts,
        "bar": bar_of(counts),
        "shown": shown,
        "page": paginator.get_page(request.GET.get("page")),
        "is_live": backfill.status == BackfillStatus.RUNNING or counts[PartitionStatus.RUNNING],
        "resumable": counts[PartitionStatus.FAILED] + counts[PartitionStatus.CANCELLED],
        "elapsed": (backfill.finished_at or request.now) - backfill.created_at,
        "key": uuid4(),
    }
