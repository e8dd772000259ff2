"""Taking a delivery: it starts one run, names the run that it started before, or is refused and listed."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import F

from console.accounts.actors import Actor
from console.errors import (
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    Refusal,
    ResourceExhausted,
)
from console.text import storable
from pipelines.spec.plans import WebhookPlan
from runs import admission
from runs.actions import start_run
from runs.models import Run
from runs.planning import Trigger
from runs.states import UNFINISHED, TriggerKind
from runs.triggers import signatures
from runs.triggers.models import Delivery, Endpoint, declared_webhooks
from runs.triggers.payloads import parameters_from

MAX_BODY_BYTES = 1024 * 1024
MAX_REFUSALS_KEPT = 200

_HOUR = timedelta(hours=1)
_RETRY_WHILE_BUSY = timedelta(seconds=30)
_WEBHOOK_ID = re.compile(r"[!-~]{1,200}")


class TooLarge(InvalidArgument):
    http_status = 413


class OverCeiling(ResourceExhausted):
    def __init__(self, message: str, *, reason: str, retry_after: timedelta) -> None:
        super().__init__(message, reason=reason)
        self.retry_after_seconds = max(math.ceil(retry_after.total_seconds()), 1)


def receive(endpoint_id: str, body: bytes, headers: Mapping[str, str], *, now: datetime) -> tuple[Run, bool]:
    """The run, and whether an earlier delivery with this Webhook-Id started it."""
    endpoint = _get_endpoint(endpoint_id)
    try:
        webhook_id = _verified_id(endpoint, body, headers, now)
    except Refusal as refusal:
        # Anyone can get this far, so it takes no lock. The endpoint may be deleted under it.
        with suppress(IntegrityError), transaction.atomic():
            _note_refusal(endpoint, "", refusal, now)
        raise
    with transaction.atomic():
        # The lock makes the ceilings and the Webhook-Id hold against deliveries that arrive together.
        pipeline = admission.lock_pipeline(endpoint.pipeline_id)
        endpoint = _get_endpoint(endpoint_id)
        endpoint.pipeline = pipeline
        try:
            return _start_once(endpoint, webhook_id, body, now)
        except Refusal as refusal:
            _note_refusal(endpoint, webhook_id, refusal, now)
            _forget_surplus_refusals(endpoint)
            refused = refusal
    raise refused  # out here, so that the note is committed


def _get_endpoint(endpoint_id: str) -> Endpoint:
    with suppress(ValueError, Endpoint.DoesNotExist):
        return Endpoint.objects.select_related("service").get(pk=UUID(endpoint_id))
    raise NotFound("There is no endpoint at this address. Check it on the pipeline's Triggers tab.")


def _verified_id(endpoint: Endpoint, body: bytes, headers: Mapping[str, str], now: datetime) -> str:
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge("The body must be at most 1 MiB.", reason="too_large")
    signatures.verify(endpoint, body, headers, now=now)
    if not _WEBHOOK_ID.fullmatch(headers["Webhook-Id"]):
        message = "Webhook-Id must be 1 to 200 printable ASCII characters, with no space."
        raise InvalidArgument(message, reason="bad_webhook_id")
    return headers["Webhook-Id"]


def why_closed(endpoint: Endpoint) -> Refusal | None:
    """What every new delivery would be told, however good."""
    if not endpoint.is_enabled:
        return PermissionDenied("The endpoint is disabled. An admin can enable it.", reason="disabled")
    if endpoint.service is None:
        return PermissionDenied(
            "The endpoint's service principal was deleted. An admin can delete it and create another.",
            reason="principal_deleted",
        )
    if endpoint.trigger not in declared_webhooks(endpoint.pipeline):
        return FailedPrecondition(
            f"The trigger {endpoint.trigger} is no longer declared. Restore it, or delete its endpoint.",
            reason="trigger_not_declared",
        )
    return None


def _start_once(endpoint: Endpoint, webhook_id: str, body: bytes, now: datetime) -> tuple[Run, bool]:
    earlier = endpoint.deliveries.filter(webhook_id=webhook_id, reason="")
    if earlier.update(times=F("times") + 1, last_at=now):
        return Run.objects.get(pk__in=earlier.values("run")), True
    if refusal := why_closed(endpoint):
        raise refusal
    assert endpoint.service
    pipeline = endpoint.pipeline
    webhook = declared_webhooks(pipeline)[endpoint.trigger]
    parameters = parameters_from(body, webhook, pipeline.plan)
    _check_ceilings(endpoint, webhook, now)
    trigger = Trigger(
        TriggerKind.WEBHOOK,
        summary=f"Delivery to {endpoint.trigger}",
        link=endpoint.get_absolute_url(),
        detail={"endpoint_id": str(endpoint.pk), "webhook_id": webhook_id},
    )
    actor = Actor.of_service(endpoint.service)
    run, _ = start_run(pipeline, parameters=parameters, trigger=trigger, actor=actor, now=now)
    endpoint.deliveries.create(webhook_id=webhook_id, run=run, first_at=now, last_at=now)
    return run, False


def _check_ceilings(endpoint: Endpoint, webhook: WebhookPlan, now: datetime) -> None:
    started = endpoint.deliveries.filter(reason="")
    # `last_at` is never the earlier of the two, and has the index.
    this_hour = started.filter(last_at__gt=now - _HOUR, first_at__gt=now - _HOUR).order_by("-first_at")
    if must_age := this_hour[webhook.starts_per_hour - 1 :].first():
        raise OverCeiling(
            f"The endpoint is at its ceiling of starts in an hour, {webhook.starts_per_hour}. Send it later.",
            reason="too_many_starts",
            retry_after=must_age.first_at + _HOUR - now,
        )
    active = endpoint.pipeline.runs.filter(status__in=UNFINISHED)
    if started.filter(run__in=active).count() >= webhook.active_runs:
        raise OverCeiling(
            f"The endpoint is at its ceiling of active runs, {webhook.active_runs}. Send it later.",
            reason="too_many_active_runs",
            retry_after=_RETRY_WHILE_BUSY,
        )


def _note_refusal(endpoint: Endpoint, webhook_id: str, refusal: Refusal, now: datetime) -> None:
    outcome = {"endpoint": endpoint, "webhook_id": webhook_id, "reason": refusal.reason}
    Delivery.objects.bulk_create(
        [Delivery(**outcome, times=0, first_at=now, last_at=now)], ignore_conflicts=True
    )
    Delivery.objects.filter(**outcome).update(
        times=F("times") + 1, last_at=now, message=storable(refusal.message)
    )


def _forget_surplus_refusals(endpoint: Endpoint) -> None:
    signed = endpoint.deliveries.filter(run=None).exclude(webhook_id="")
    surplus = signed.order_by("-last_at", "-pk").values_list("pk", flat=True)[MAX_REFUSALS_KEPT:]
    signed.filter(pk__in=list(surplus)).delete()
