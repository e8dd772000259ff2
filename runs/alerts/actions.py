"""Managing channels. The audit log gets a channel's service and routing, and never its URL."""

import re
from collections.abc import Collection
from datetime import datetime

from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import InvalidArgument, NotFound, Unavailable
from console.text import checked_text
from runs.alerts import incidents
from runs.alerts.causes import some_of
from runs.alerts.destinations import Destination, Undeliverable
from runs.alerts.models import Channel, Kind, Scope, Watch
from runs.alerts.routing import owners_in
from runs.alerts.sending import with_link
from runs.alerts.watching import start_watching


def add_channel(
    name: str,
    *,
    url: str,
    scope: Scope = None,
    owner: str = "",
    kinds: Collection[str] = (),
    actor: Actor,
    now: datetime,
) -> Channel:
    """No kinds means every kind."""
    channel = Channel(created_at=now, created_by=actor.name)
    _route(channel, name, scope, owner, kinds, actor)
    _address(channel, url)
    with transaction.atomic():
        start_watching(now)
        _require_free_name(channel)
        channel.save()
        Watch.objects.update(due_at=now)
        _record(actor, "channel.create", channel, **_routing(channel))
    return channel


def change_channel(
    channel: Channel,
    *,
    name: str,
    url: str = "",
    scope: Scope,
    owner: str,
    kinds: Collection[str],
    actor: Actor,
    now: datetime,
) -> Channel:
    """With no URL it keeps the one that it has. With one, the messages that wait go there at once."""
    actor.require(Permission.MANAGE, channel.project)
    changed = Channel(pk=channel.pk, owner=channel.owner, service=channel.service)
    _route(changed, name, scope, owner, kinds, actor)
    fields = ["name", "project", "environment", "pipeline", "owner", "kinds"]
    if url:
        _address(changed, url)
        fields += ["sealed_url", "service", "failures", "error"]
    with transaction.atomic():
        before = _lock(channel)
        _require_free_name(changed)
        if changed.project_id not in (None, before.project_id):
            # Its new project's admins could read these, or send them wherever they like.
            before.messages.exclude(incident__project=changed.project).exclude(
                incident__project=None
            ).delete()
        changed.save(update_fields=fields)
        if url:
            _try_again(channel, now)
        _record(actor, "channel.change", changed, new_url=bool(url), **_routing(changed))
    return Channel.objects.get(pk=channel.pk)


@transaction.atomic
def delete_channel(channel: Channel, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE, channel.project)
    _lock(channel).delete()
    _record(actor, "channel.delete", channel)


def send_test(channel: Channel, *, actor: Actor, now: datetime) -> None:
    """From this process, at once. Raises Unavailable, saying what went wrong."""
    actor.require(Permission.MANAGE, channel.project)
    _record(actor, "channel.test", channel)
    body = with_link(f"{actor.name} sent this to test the channel {channel}.", channel.get_absolute_url())
    unchanged = Channel.objects.filter(pk=channel.pk, sealed_url=channel.sealed_url)
    try:
        Destination.unsealed(channel.sealed_url).send("A test from Headrace", body, "info")
    except Undeliverable as error:
        unchanged.update(error=str(error))
        raise Unavailable(f"The test was not sent. {error}", reason="channel_failed") from None
    unchanged.update(failures=0, error="", last_sent_at=now)
    _try_again(channel, now)


def _route(
    channel: Channel, name: str, scope: Scope, owner: str, kinds: Collection[str], actor: Actor
) -> None:
    channel.place_in(scope)
    actor.require(Permission.MANAGE, channel.project)
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,62}", name):
        raise InvalidArgument.of(
            "name", "Use up to 63 lower-case letters, digits, dots, dashes and underscores."
        )
    if set(kinds) - set(Kind.values):
        raise InvalidArgument.of("kinds", f"Choose among these kinds: {', '.join(Kind.values)}.")
    owner = checked_text("owner", owner, longest=200)
    # A misspelled owner would be a channel that never says anything.
    if owner and owner != channel.owner and owner.lower() not in (owners := owners_in(channel)):
        known = f" The owners there: {some_of(sorted(owners - {''}))}." if any(owners) else ""
        raise InvalidArgument.of("owner", f"No pipeline in {channel.where} has this owner.{known}")
    channel.name, channel.owner = name, owner
    channel.kinds = [] if set(kinds) == set(Kind.values) else [kind for kind in Kind.values if kind in kinds]


def _address(channel: Channel, url: str) -> None:
    url = checked_text("url", url, shortest=1, longest=4000)
    try:
        destination = Destination(url)
    except Undeliverable as error:
        raise InvalidArgument.of("url", str(error)) from None
    channel.sealed_url, channel.service = destination.sealed(), destination.name[:100]


def _lock(channel: Channel) -> Channel:
    incidents.lock()
    if current := Channel.objects.filter(pk=channel.pk, project=channel.project).first():
        return current
    raise NotFound(f"The channel {channel} has just been deleted or moved. Look at the list again.")


def _require_free_name(channel: Channel) -> None:
    if Channel.objects.filter(name=channel.name, project=channel.project).exclude(pk=channel.pk).exists():
        raise InvalidArgument.of(
            "name", f"There is already a channel called {channel.name}. Choose another name."
        )


def _try_again(channel: Channel, now: datetime) -> None:
    Channel.objects.filter(pk=channel.pk, lease=None, send_at__gt=now).update(send_at=now)


def _routing(channel: Channel) -> dict[str, object]:
    return {
        "service": channel.service,
        "scope": channel.where,
        "owner": channel.owner,
        "kinds": channel.kinds,
    }


def _record(actor: Actor, action: str, channel: Channel, **detail: object) -> None:
    record(actor, action, channel.project, channel.name, **detail)
