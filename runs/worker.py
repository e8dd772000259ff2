"""A worker: a Celery consumer with a thread and a warm runner process for each slot."""

import gc
import threading
from collections.abc import Collection
from queue import LifoQueue
from typing import ClassVar

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from pipelines.plane.runner import Runner
from runs import attempts
from runs.compute import engines_here, train_here
from runs.loops import Loop
from runs.models import Process, Queue
from runs.needs import broker_queues_of
from runs.processes import Presence
from runs.streams.tending import tend_streams
from runs.supervision import Supervision


class Worker:
    current: ClassVar["Worker"]  # the process's one worker, for the Celery task to find

    def __init__(self, slots: int, *, queues: Collection[str] = (), only: Q | None = None) -> None:
        """With no `queues` it serves them all. `only` limits the attempts that it will claim."""
        self._slots = slots
        self._only = only or Q()
        # One that serves a single run is about to leave.
        self._streams = None if only else Loop("streams", {tend_streams: 1})
        self._draining = threading.Event()
        self._shutting_down = threading.Event()
        # Last in, first out: a chain of tasks stays on the runner whose caches are warm.
        self._idle_runners: LifoQueue[Runner | None] = LifoQueue()
        self._presence = Presence(
            Process.Role.WORKER,
            slots=slots,
            engines=engines_here(),
            train=train_here(),
            queues=[queue for queue in Queue.values if queue in queues or not queues],
        )
        self.process = self._presence.process

    def start(self) -> None:
        # On a laptop, a further runner takes its memory only once tasks run side by side.
        for slot in reversed(range(self._slots)):
            self._idle_runners.put(None if slot and settings.IS_EMBEDDED else Runner())
        Worker.current = self
        self._presence.announce()
        from console.celery import Consumer  # slow to import, so the runners get a head start

        self._consumer = Consumer(self._slots, broker_queues_of(self.process))
        self._consumer.start()
        if self._streams:
            self._streams.start()
        gc.freeze()  # the collector need never again walk what was imported

    def execute(self, attempt_id: int) -> None:
        runner = self._idle_runners.get()
        try:
            if self._draining.is_set():
                return
            attempt = attempts.claim(attempt_id, self.process, only=self._only, now=timezone.now())
            if attempt:
                runner = runner or Runner()
                Supervision(attempt, self._shutting_down).run_on(runner)
        finally:
            self._idle_runners.put(runner)

    def is_consuming(self) -> bool:
        return self._consumer.is_alive()

    def stop(self, *, drain_seconds: float = 0) -> None:
        """Claim no more, and give running attempts this long. Any left are stopped and queued again."""
        self._draining.set()
        self.process.is_draining = True  # its next heartbeat says so
        self._consumer.stop_consuming()
        if self._streams:
            self._streams.stop()  # the streams themselves go on
        patience = threading.Timer(drain_seconds, self._shutting_down.set)
        patience.start()
        runners = [self._idle_runners.get() for _ in range(self._slots)]
        patience.cancel()
        for runner in runners:
            if runner:
                runner.close()
            self._idle_runners.put(runner)  # so that a thread that was just asking for one is not stranded
        self._consumer.wait()
        self._presence.withdraw()
