"""The updates that wait for a tick, and when each policy makes one of them."""

import itertools
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pipelines.builder import inputs
from pipelines.builder.declarations import Update
from pipelines.builder.errors import PipelineError
from pipelines.builder.terms import RunPolicy

# An iterator is not read further while this many rows wait.
MOST_WAITING_ROWS = 250_000


@dataclass(frozen=True)
class Arrival:
    source: str
    update: Update
    time: float

    @property
    def rows(self) -> int:
        return sum(getattr(part, "num_rows", 1) for part in self.update)


def by_source(arrivals: Iterable[Arrival]) -> dict[str, list[Update]]:
    updates = defaultdict(list)
    for arrival in arrivals:
        updates[arrival.source].append(arrival.update)
    return dict(updates)


class Inbox:
    """Any thread may put. An update stays here until its tick has committed."""

    def __init__(self, takes_all_at_once: bool) -> None:
        self._takes_all_at_once = takes_all_at_once
        self._changed = threading.Condition()
        self._waiting: deque[Arrival] = deque()
        self._rows = 0
        self._open: set[str] = set()  # the sources whose iterators have not ended
        self._heard: set[str] = set()
        self._failures: list[PipelineError] = []
        self._last_beat: float | None = None  # of the clock that batched ticks keep to
        self._is_closed = False
        self.is_stopping = False

    def put(self, source: str, updates: Iterable[Update]) -> None:
        with self._changed:
            for update in updates:
                self._waiting.append(Arrival(source, update, time.monotonic()))
                self._rows += self._waiting[-1].rows
                self._heard.add(source)
            self._changed.notify_all()

    def listen(self, source: str, stream: Iterator[Any]) -> None:
        """In a thread, so that a tick falls due even while the iterator blocks."""
        self._open.add(source)
        threading.Thread(target=self._read, args=(source, stream), daemon=True).start()

    def waiting(self, most: int | None = None) -> list[Arrival]:
        with self._changed:
            return list(itertools.islice(self._waiting, most))

    def next_tick(
        self, policy: RunPolicy, needed: Collection[str] = (), at_once: bool = False
    ) -> list[Arrival]:
        """Wait until a tick is due, and say what it takes. Nothing, once there is nothing more to come.

        Each source in `needed` must have spoken or ended. With `at_once` there need be no update.
        """
        with self._changed:
            self._wait(lambda: not self._open.intersection(needed) - self._heard)
            if self._takes_all_at_once:
                self._wait(lambda: not self._open)
                self._raise_failure()  # a batch with a part missing is no batch
                return self.waiting()
            self._wait(lambda: bool(at_once or self._waiting or self._failures or not self._open))
            if not self._waiting or set(needed) - self._heard:
                self._raise_failure()
            if not self._waiting or policy.kind == "immediate":
                return self.waiting(1)
            if policy.kind == "coalesce":
                self._wait(lambda: not self._open or self._is_full, self._waiting[0].time + policy.seconds)
            else:
                self._last_beat = self._next_beat(policy.seconds)
                self._wait(lambda: False, self._last_beat)
            return self.waiting()

    def remove(self, count: int) -> list[Arrival]:
        with self._changed:
            removed = [self._waiting.popleft() for _ in range(count)]
            self._rows -= sum(arrival.rows for arrival in removed)
            self._changed.notify_all()
        return removed

    def stop(self, *, for_good: bool = False) -> None:
        with self._changed:
            self.is_stopping = True
            self._is_closed |= for_good
            self._changed.notify_all()

    @property
    def _is_full(self) -> bool:
        return self._rows >= MOST_WAITING_ROWS and not self._takes_all_at_once

    def _next_beat(self, interval: float) -> float:
        now = time.monotonic()
        if self._last_beat is None:
            return now
        beats = max(math.ceil((self._waiting[0].time - self._last_beat) / interval), 1)
        # A tick that overran its interval does not make the next ones crowd together.
        return self._last_beat + max(beats, math.floor((now - self._last_beat) / interval)) * interval

    def _wait(self, is_over: Callable[[], bool], until: float | None = None) -> None:
        seconds = None if until is None else until - time.monotonic()
        self._changed.wait_for(lambda: self.is_stopping or is_over(), seconds)

    def _raise_failure(self) -> None:
        if self._failures:
            raise self._failures[0] if self._takes_all_at_once else self._failures.pop(0)

    def _read(self, source: str, stream: Iterator[Any]) -> None:
        failure = None
        try:
            for item in stream:
                self.put(source, filter(None, [inputs.update(source, item)]))
                with self._changed:
                    self._changed.wait_for(
                        lambda: self._is_closed or not self._is_full or source not in self._heard
                    )
                if self._is_closed:
                    break
        except PipelineError as error:
            failure = error
        except Exception as error:
            message = f"Its iterator raised {error!r}."
            failure = PipelineError(f"source {source}", message, "Give it the rest with feed().")
            failure.__cause__ = error
        finally:
            with self._changed:
                self._failures += [failure] if failure else []
                self._open.discard(source)
                self._changed.notify_all()
