"""A thread that repeats duties, each at its own interval. One that fails does not stop the others."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from datetime import datetime

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

Duty = Callable[[datetime], object]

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
            clock = time.monotonic()
            for duty, interval in self._intervals.items():
                if due[duty] <= clock:
                    due[duty] = clock + interval
                    _perform(duty)
        connection.close()


def _perform(duty: Duty) -> None:
    try:
        duty(timezone.now())
    except (InterfaceError, OperationalError) as error:
        logger.warning("The database did not answer: %s", error)
        connection.close()
    except Exception:
        logger.exception("%s failed, and will be tried again", duty.__name__)
