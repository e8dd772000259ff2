"""How one thread stops the task that another is running."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pipelines.plane.failures import Stopped

INTERRUPT_EVERY_SECONDS = 0.05


class StopSignal:
    """Belongs to one attempt, so that a late request cannot reach the next."""

    def __init__(self) -> None:
        self._requested = threading.Event()
        self._lock = threading.Lock()
        self._interrupt: Callable[[], object] | None = None

    def request(self) -> None:
        self._requested.set()
        threading.Thread(target=self._keep_interrupting, daemon=True).start()

    @property
    def is_requested(self) -> bool:
        return self._requested.is_set()

    def check(self) -> None:
        if self.is_requested:
            raise Stopped

    @contextmanager
    def interrupting(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """While the block runs, a request calls `interrupt`."""
        self._interrupt = interrupt
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._interrupt = None

    def _keep_interrupting(self) -> None:
        # An engine loses an interrupt that comes between two statements.
        while True:
            with self._lock:
                if self._interrupt is None:
                    return
                with suppress(Exception):  # an engine that is out of reach now may answer the next time
                    self._interrupt()
            time.sleep(INTERRUPT_EVERY_SECONDS)
