"""Workers and schedulers announce themselves, so that the console can tell when none is alive."""

import os
import socket
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from runs.loops import Loop
from runs.models import Process

_HEARTBEAT_SECONDS = 5
_PRESUMED_DEAD_AFTER = timedelta(seconds=20)


def alive(role: Process.Role) -> QuerySet[Process]:
    return Process.objects.filter(role=role, seen_at__gt=Now() - _PRESUMED_DEAD_AFTER)


class Presence:
    def __init__(self, role: Process.Role, **details: Any) -> None:
        name = f"{socket.gethostname()}:{os.getpid()}"
        self.process = Process(role=role, name=name, started_at=timezone.now(), seen_at=Now(), **details)
        self._heartbeat = Loop(f"{role} heartbeat", {lambda now: self.process.save(): _HEARTBEAT_SECONDS})

    def announce(self) -> None:
        Process.objects.filter(seen_at__lt=Now() - timedelta(days=1)).delete()
        self.process.save()
        self._heartbeat.start()

    def withdraw(self) -> None:
        self._heartbeat.stop()
        Process.objects.filter(pk=self.process.pk).delete()
