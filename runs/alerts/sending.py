"""Sending the messages that wait.

A scheduler leases a channel and serves it on a thread of its own, so a slow one delays nothing else.
A message is marked as sent only after its service has accepted it: a crash between the two repeats that one.
"""

import logging
import threading
import time
from datetime import datetime, timedelta
from uuid import uuid4

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from console.duties import DATABASE_TROUBLE, due_at
from runs.alerts import incidents
from runs.alerts.destinations import Destination, Undeliverable
from runs.alerts.models import Channel, Message

LEASE = timedelta(minutes=2)  # renewed for each message
GIVEN_UP_AFTER = timedelta(days=1)
_FIRST_WAIT = timedelta(seconds=10)
_LONGEST_WAIT = timedelta(minutes=10)

logger = logging.getLogger(__name__)
senders: dict[int, threading.Thread] = {}  # this process's, by channel


@due_at(Channel.objects.all(), "send_at")
def send_messages(now: datetime) -> None:
    due = Channel.objects.filter(send_at__lte=now)
    for channel in due:
        if channel.pk in senders and senders[channel.pk].is_alive():
            continue
        channel.lease = uuid4()
        if due.filter(pk=channel.pk).update(lease=channel.lease, send_at=now + LEASE):
            senders[channel.pk] = threading.Thread(
                target=Sender(channel, now).serve, name="channel", daemon=True
            )
            senders[channel.pk].start()


def with_link(body: str, link: str) -> str:
    return f"{body}\n{settings.PUBLIC_URL}{link}" if settings.PUBLIC_URL else body


class Sender:
    def __init__(self, channel: Channel, now: datetime) -> None:
        self._channel = channel
        self._leased = Channel.objects.filter(pk=channel.pk, lease=channel.lease)
        self._pending = Message.objects.filter(channel=channel, status=Message.Status.PENDING)
        self._began = now, time.monotonic()

    @property
    def _now(self) -> datetime:
        return self._began[0] + timedelta(seconds=time.monotonic() - self._began[1])

    def serve(self) -> None:
        try:
            try:
                self._send_all()
            except Undeliverable as error:
                self._back_off(str(error))
            except DATABASE_TROUBLE:
                raise
            except Exception as error:  # without its text or traceback, which may hold the URL
                self._back_off(f"Headrace met an unexpected {type(error).__name__}.")
        except DATABASE_TROUBLE as error:
            logger.warning("The database did not answer: %s", error)
        finally:
            connection.close()

    def _send_all(self) -> None:
        destination = None
        while message := self._take_next():
            destination = destination or Destination.unsealed(self._channel.sealed_url)
            destination.send(message.title, with_link(message.body, message.link), _tone(message))
            with transaction.atomic():
                incidents.lock()
                self._pending.filter(pk=message.pk).update(status=Message.Status.SENT, sent_at=self._now)
                self._leased.update(failures=0, error="", last_sent_at=self._now)

    @transaction.atomic
    def _take_next(self) -> Message | None:
        incidents.lock()  # or a message queued just now could be left with no time to be sent at
        if not self._leased.update(send_at=self._now + LEASE):
            return None
        if message := _next_among(self._pending):
            self._pending.filter(pk=message.pk).update(tries=F("tries") + 1)
        else:
            self._leased.update(send_at=None, lease=None)
        return message

    def _back_off(self, error: str) -> None:
        self._pending.filter(created_at__lt=self._now - GIVEN_UP_AFTER).update(status=Message.Status.EXPIRED)
        failures = self._leased.values_list("failures", flat=True).first() or 0
        wait = min(_FIRST_WAIT * 2 ** min(failures, 10), _LONGEST_WAIT)
        self._leased.update(failures=failures + 1, error=error, send_at=self._now + wait, lease=None)
        logger.warning("The channel %s was not sent its message. %s", self._channel, error)


def _next_among(pending: QuerySet[Message]) -> Message | None:
    """One that its service refuses must not block the rest. Those about one subject keep their order."""
    earlier = pending.filter(
        pk__lt=OuterRef("pk"),
        incident__key=OuterRef("incident__key"),
        incident__kind=OuterRef("incident__kind"),
    )
    return pending.filter(~Exists(earlier)).select_related("incident").order_by("tries", "pk").first()


def _tone(message: Message) -> str:
    if message.is_recovery:
        return "success"
    return "warning" if message.incident.is_warning else "failure"
