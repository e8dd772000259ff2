"""Beginning and ending incidents. Each change and its messages are one transaction, under one lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from console.locks import lock_for_transaction
from console.text import storable
from runs.alerts.models import Channel, Incident, Kind, Message, Scope
from runs.alerts.routing import channels_for


@dataclass(frozen=True)
class Ending:
    text: str
    at: datetime
    link: str = ""
    # The channels that were told of this kind of incident, under the same key, hear of the end from that one.
    shared_with: Kind | None = None


@dataclass(frozen=True)
class Finding:
    """Something wrong. Some services take markup in a title, so it holds no free text, only names."""

    key: str
    scope: Scope
    title: str
    detail: str
    link: str
    at: datetime
    ending: Ending | None = None  # if it is already over


@dataclass(frozen=True)
class Look:
    """What a source in ALERT_SOURCES is given. It returns all that is wrong now: the rest has ended."""

    now: datetime
    previous: datetime | None
    open_keys: frozenset[str]
    pipelines_that_ran: Sequence[int]  # since the previous look


def lock() -> None:
    lock_for_transaction("alerts", shared=False)


def draft(kind: str, finding: Finding) -> Incident:
    """Not saved until its first occurrence is recorded."""
    incident = Incident(kind=kind, key=finding.key, began_at=finding.at, occurrences=0)
    incident.place_in(finding.scope)
    return incident


def record(incident: Incident, finding: Finding) -> Incident:
    incident.title, incident.detail, incident.link = finding.title, storable(finding.detail), finding.link
    incident.last_at = finding.at
    incident.occurrences += 1
    incident.save()
    return incident


def announce(
    incident: Incident, *, news_at: datetime, now: datetime, unless_wanted: Kind | None = None
) -> None:
    """To each channel that has not been told, and for which `news_at` is not history."""
    incident.messages.filter(status=Message.Status.EXPIRED).delete()  # those channels never heard
    told = incident.messages.values("channel")
    listening = Channel.objects.filter(created_at__lte=news_at).exclude(pk__in=told)
    channels = [
        channel.pk
        for channel in channels_for(incident, listening)
        if not (unless_wanted and channel.wants(unless_wanted))
    ]
    body = f"{incident.detail}\n\nSince {in_utc(incident.began_at)}."
    _queue(incident, channels, now, is_recovery=False, title=incident.title, body=body, link=incident.link)


def end(incident: Incident, ending: Ending, *, now: datetime) -> None:
    """Only those who heard of it hear that it is over."""
    incident.ended_at, incident.ending = max(ending.at, incident.began_at), storable(ending.text)
    incident.outstanding = {}
    incident.save()
    told = incident.messages.exclude(status=Message.Status.EXPIRED)
    if ending.shared_with:
        twins = Message.objects.filter(incident__kind=ending.shared_with, incident__key=incident.key)
        told = told.exclude(channel__in=twins.values("channel"))
    _queue(
        incident,
        list(told.values_list("channel", flat=True)),
        now,
        is_recovery=True,
        title=f"Resolved: {incident.title}",
        body=f"{incident.ending}\n\nFrom {in_utc(incident.began_at)} to {in_utc(incident.ended_at)}.",
        link=ending.link or incident.get_absolute_url(),
    )


def in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _queue(incident: Incident, channel_ids: Sequence[int], now: datetime, **content: object) -> None:
    if channel_ids:
        Message.objects.bulk_create(
            Message(incident=incident, channel_id=channel_id, created_at=now, **content)
            for channel_id in channel_ids
        )
        Channel.objects.filter(pk__in=channel_ids, send_at=None).update(send_at=now)
