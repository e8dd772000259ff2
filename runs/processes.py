"""Workers and schedulers announce themselves, so that others can tell what is alive and what it can do."""

import os
import socket
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet, Sum
from django.db.models.functions import Now
from django.utils import timezone

from runs.loops import Loop
from runs.models import Process

_HEARTBEAT_SECONDS = 5
_PRESUMED_DEAD_AFTER = timedelta(seconds=20)
_KNOWN_FOR = timedelta(days=1)


def alive(role: Process.Role) -> QuerySet[Process]:
    return Process.objects.filter(role=role, has_left=False, seen_at__gt=Now() - _PRESUMED_DEAD_AFTER)


def taking_tasks() -> QuerySet[Process]:
    return alive(Process.Role.WORKER).filter(is_draining=False)


def kinds_of_known_worker() -> list[Process]:
    """One that is not saved for each set of abilities announced lately, even by a worker that is now down."""
    known = Process.objects.filter(role=Process.Role.WORKER, seen_at__gt=Now() - _KNOWN_FOR)
    return [Process(**abilities) for abilities in known.values("engines", "train", "queues").distinct()]


def live_slots() -> int:
    return taking_tasks().aggregate(slots=Sum("slots"))["slots"] or 0


class Presence:
    def __init__(self, role: Process.Role, **details: Any) -> None:
        name = f"{socket.gethostname()}:{os.getpid()}"
        self.process = Process(
            role=role, name=name, plane_id=settings.PLANE, started_at=timezone.now(), **details
        )
        self._heartbeat = Loop(f"{role} heartbeat", {self._beat: _HEARTBEAT_SECONDS})

    def announce(self) -> None:
        Process.objects.filter(seen_at__lt=Now() - _KNOWN_FOR).delete()
        self._beat(timezone.now())
        self._heartbeat.start()

    def _beat(self, now: datetime) -> None:
        self.process.seen_at = Now()
        self.process.save()

    def withdraw(self) -> None:
        self._heartbeat.stop()
        self.process.has_left = True
        self._beat(timezone.now())
