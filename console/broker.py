"""The embedded broker: kombu's memory transport, woken by an event rather than by polling."""

import threading
from queue import Empty
from typing import Any

from celery.worker import state
from kombu.transport import memory

_activity = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        _activity.set()

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        # An acknowledgement frees a slot, so a message that was waiting can now be delivered.
        super().basic_ack(delivery_tag, multiple)
        _activity.set()


class Transport(memory.Transport):
    Channel = Channel
    cycle: Any

    def drain_events(self, connection: Any, timeout: float | None = None, **options: Any) -> None:
        # Cleared before looking, so that a message put in between is not slept through.
        _activity.clear()
        try:
            self.cycle.get(self._deliver, timeout=timeout)
        except Empty:
            if state.should_stop is None:  # Celery asks once more on its way out
                _activity.wait(timeout)
            raise TimeoutError from None  # the consumer sees whether it should stop, then asks again


def wake() -> None:
    _activity.set()
