"""A thread that repeats duties, each at its own interval. One that fails does not stop the others."""

import logging
import math
import threading
import time
from collections.abc import Mapping

from django.db import connection
from django.utils import timezone

from console.duties import DATABASE_TROUBLE, Duty, TimedDuty, without_stopping_others

logger = logging.getLogger(__name__)


class Loop:
    def __init__(self, name: str, intervals: Mapping[Duty, float]) -> None:
        self._intervals = intervals
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=2)  # every duty is safe to abandon

    def _repeat(self) -> None:
        due = dict.fromkeys(self._intervals, 0.0)
        while not self._stopping.wait(min(due.values()) - time.monotonic()):
            for duty, interval in self._intervals.items():
                if due[duty] <= time.monotonic():
                    due[duty] = time.monotonic() + interval
                    due[duty] = min(due[duty], _perform(duty))
        connection.close()


def _perform(duty: Duty) -> float:
    """Returns when it will be due, by the monotonic clock, if it is not yet and can tell."""
    try:
        with without_stopping_others(getattr(duty, "__name__", "A duty")):
            moment = duty.due_at() if isinstance(duty, TimedDuty) else timezone.now()
            if moment and moment > timezone.now():
                return time.monotonic() + (moment - timezone.now()).total_seconds()
            if moment:
                duty(timezone.now())
    except DATABASE_TROUBLE as error:
        logger.warning("The database did not answer: %s", error)
        connection.close()
    return math.inf
