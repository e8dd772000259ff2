"""Managing endpoints. Each action locks the pipeline, and so comes before or after a whole delivery."""

from datetime import datetime, timedelta

from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.models import ServicePrincipal
from console.accounts.roles import Permission
from console.accounts.tokens import delete_service_principal
from console.audit.actions import record
from console.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from pipelines.models import Pipeline
from runs import admission
from runs.triggers import signatures
from runs.triggers.models import Endpoint
from runs.triggers.queries import get_endpoint, get_webhook, usable_services

DEFAULT_OVERLAP = timedelta(hours=24)
LONGEST_OVERLAP = timedelta(days=7)


@transaction.atomic
def create_endpoint(
    pipeline: Pipeline, trigger: str, *, service_name: str = "", actor: Actor, now: datetime
) -> tuple[Endpoint, str]:
    """Returns it with its secret. With no service named, it gets a service principal of its own."""
    actor.require(Permission.MANAGE, pipeline.environment.project)
    pipeline = admission.lock_pipeline(pipeline.pk)
    get_webhook(pipeline, trigger)
    if pipeline.endpoints.filter(trigger=trigger).exists():
        raise AlreadyExists(f"{trigger} already has an endpoint. For a new secret, rotate it.")
    secret = signatures.new_secret()
    endpoint = Endpoint(
        pipeline=pipeline,
        trigger=trigger,
        sealed_secret=signatures.seal(secret),
        created_at=now,
        created_by=actor.name,
    )
    endpoint.service = (
        _named_service(pipeline, service_name, actor) if service_name else _own_service(endpoint, actor)
    )
    endpoint.save(force_insert=True)
    _record(actor, "endpoint.create", endpoint, service=str(endpoint.service))
    return endpoint, secret


@transaction.atomic
def rotate_secret(
    endpoint: Endpoint,
    *,
    overlap: timedelta = DEFAULT_OVERLAP,
    replacing: int | None = None,
    actor: Actor,
    now: datetime,
) -> tuple[Endpoint, str]:
    """The present secret works for `overlap` more. `replacing` is the number that the caller knows it by."""
    endpoint = _lock(endpoint, actor)
    if not timedelta() <= overlap <= LONGEST_OVERLAP:
        raise InvalidArgument.of("overlap", f"The overlap must be at most {LONGEST_OVERLAP.days} days.")
    # A form that is sent twice would otherwise push out the secret that the sender still uses.
    if replacing not in (None, endpoint.secret_number):
        raise FailedPrecondition(
            "The secret has been rotated since this form was opened. To rotate it again, open the form anew."
        )
    secret = signatures.new_secret()
    endpoint.sealed_previous_secret = endpoint.sealed_secret if overlap else ""
    endpoint.overlap_ends_at = now + overlap if overlap else None
    endpoint.sealed_secret = signatures.seal(secret)
    endpoint.secret_number += 1
    endpoint.save()
    _record(actor, "endpoint.rotate", endpoint, overlap_seconds=int(overlap.total_seconds()))
    return endpoint, secret


@transaction.atomic
def set_enabled(endpoint: Endpoint, is_enabled: bool, *, actor: Actor) -> None:
    endpoint = _lock(endpoint, actor)
    if endpoint.is_enabled != is_enabled:
        endpoint.is_enabled = is_enabled
        endpoint.save(update_fields=["is_enabled"])
        _record(actor, "endpoint.enable" if is_enabled else "endpoint.disable", endpoint)


@transaction.atomic
def delete_endpoint(endpoint: Endpoint, *, actor: Actor) -> None:
    """Its own service principal goes with it, unless that has since been put to another use."""
    endpoint = _lock(endpoint, actor)
    service, own_name = endpoint.service, _own_service_name(endpoint)
    _record(actor, "endpoint.delete", endpoint)
    endpoint.delete()
    if service and service.name == own_name and not (service.tokens.exists() or service.endpoints.exists()):
        delete_service_principal(service, actor=actor)


def _lock(endpoint: Endpoint, actor: Actor) -> Endpoint:
    actor.require(Permission.MANAGE, endpoint.pipeline.environment.project)
    return get_endpoint(admission.lock_pipeline(endpoint.pipeline_id), endpoint.trigger)


def _named_service(pipeline: Pipeline, name: str, actor: Actor) -> ServicePrincipal:
    project = pipeline.environment.project
    for service in usable_services(project, actor):
        if service.name == name:
            return service
    raise InvalidArgument.of(
        "service", f"Name a service principal that you manage and that holds {Permission.RUN} in {project}."
    )


def _own_service(endpoint: Endpoint, actor: Actor) -> ServicePrincipal:
    """It has no bearer secret, so the endpoint is the only way to act in its name."""
    service = ServicePrincipal.objects.create(
        name=_own_service_name(endpoint),
        project=endpoint.pipeline.environment.project,
        permissions=[Permission.RUN.value],
        created_at=endpoint.created_at,
        created_by=actor.name,
    )
    record(actor, "service.create", service.project, str(service), permissions=service.permissions)
    return service


def _own_service_name(endpoint: Endpoint) -> str:
    return f"webhook-{endpoint.trigger[:46]}-{endpoint.pk.hex[:8]}"


def _record(actor: Actor, action: str, endpoint: Endpoint, **detail: object) -> None:
    environment = endpoint.pipeline.environment
    target = f"{environment}/{endpoint}"
    record(actor, action, environment.project, target, endpoint=str(endpoint.pk), **detail)
