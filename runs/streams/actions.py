from datetime import datetime

from django.db import IntegrityError, transaction

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import AlreadyExists, FailedPrecondition
from console.projects.models import Environment
from pipelines.plane.streams import control
from pipelines.spec.streams.definition import Definition
from runs.streams import hosting, sinks
from runs.streams.models import Stream


def create_stream(environment: Environment, definition: Definition, *, actor: Actor, now: datetime) -> Stream:
    """On this host, whose files it may read: so only for someone with a shell here."""
    actor.require(Permission.MANAGE, None)
    if definition.table:
        sinks.writable_format(environment, definition.table)
    name = definition.name
    taken = AlreadyExists(f"There is already a stream {name}. Delete it, or choose another name.")
    with hosting.in_charge_of(name), hosting.as_refusals():
        if Stream.objects.filter(name=name).exists():
            raise taken
        process = hosting.process_of(name)
        # A creation that was cut short, or a restored database, may have left the folder.
        if not (process.exists() and process.definition() == definition):
            control.Stream.create(hosting.root(), definition)
        try:
            with transaction.atomic():
                stream = Stream.objects.create(
                    name=name,
                    environment=environment,
                    stored_definition=definition.to_json(),
                    table=definition.table,
                    host=hosting.this_host(),
                    created_at=now,
                )
                _record(actor, "stream.create", stream, source=definition.source, sink=definition.sink)
        except IntegrityError:
            raise taken from None
    return stream


@transaction.atomic
def start_stream(stream: Stream, *, actor: Actor, now: datetime) -> None:
    """Say that it should run. Its host sees to that, once no hold is in the way."""
    actor.require(Permission.RUN, stream.environment.project)
    rows = Stream.objects.filter(pk=stream.pk).exclude(is_wanted=True, is_running=True)
    if not rows.update(is_wanted=True, needs_tending_since=now, error="", failed_starts=0, retry_at=None):
        raise FailedPrecondition(f"{stream} is already running.", reason="stream_running")
    _record(actor, "stream.start", stream)


@transaction.atomic
def stop_stream(stream: Stream, *, actor: Actor, now: datetime) -> None:
    """Repeating it changes nothing, but has its host look again."""
    actor.require(Permission.CANCEL, stream.environment.project)
    rows = Stream.objects.filter(pk=stream.pk)
    if rows.filter(is_wanted=True).update(is_wanted=False, wait=None):
        _record(actor, "stream.stop", stream)
    rows.update(needs_tending_since=now)


def delete_stream(stream: Stream, *, abandon: bool = False, actor: Actor) -> None:
    """With its checkpoint and log. `abandon` forgets one whose host is gone, and touches no file."""
    actor.require(Permission.MANAGE, None)
    is_here = stream.host == hosting.this_host()
    if not is_here and not abandon:
        raise FailedPrecondition(
            f"{stream} is on {stream.host}. Delete it there, or add --abandon if that host is gone for good."
        )
    with hosting.in_charge_of(stream.name), hosting.as_refusals():
        if is_here and (process := hosting.process_of(stream.name)).exists():
            process.delete()
        with transaction.atomic():
            _record(actor, "stream.delete", stream)
            stream.delete()


def _record(actor: Actor, action: str, stream: Stream, **detail: str) -> None:
    record(actor, action, stream.environment.project, f"{stream.environment}/{stream}", **detail)
