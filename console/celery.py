"""The Celery app. A message only carries an id: the database says what is to be done."""

import threading
from typing import Any

from celery import Celery, Task
from celery.worker import state
from django.conf import settings
from django.db import close_old_connections

from console import broker


class DatabaseTask(Task):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        close_old_connections()
        return self.run(*args, **kwargs)


# Celery's Django fix-up puts the current folder on sys.path, where a project's pipelines/ would shadow ours.
app = Celery("headrace", fixups=[], task_cls=DatabaseTask, include=settings.CELERY_TASK_MODULES)
app.conf.update(
    broker_url="memory://localhost",
    broker_transport="console.broker:Transport",
    task_ignore_result=True,
    # Together these keep a busy worker from reserving work that an idle one could do.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)


class Consumer:
    """Celery's worker on a thread, which leaves the main thread and its signals to the command."""

    def __init__(self, slots: int) -> None:
        controller = app.WorkController(
            concurrency=slots,
            pool_cls="threads",
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        self._thread = threading.Thread(target=controller.start, name="consumer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        state.should_stop = 0  # an exit code
        broker.wake()
        self._thread.join(timeout=5)
