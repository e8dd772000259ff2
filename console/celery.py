"""The Celery app. A message only carries an id: the database says what is to be done."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

from celery import Celery, Task
from celery.worker import state
from django.conf import settings
from django.db import close_old_connections

from console import broker
from console.doorbell import ANY_WORKER
from console.duties import DATABASE_TROUBLE

logger = logging.getLogger(__name__)


class DatabaseTask(Task):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        close_old_connections()
        try:
            return self.run(*args, **kwargs)
        except DATABASE_TROUBLE as error:
            logger.warning("The database did not answer, so a sweep will see to %s: %s", self.name, error)
            return None


# Celery's Django fix-up puts the current folder on sys.path, where a project's pipelines/ would shadow ours.
app = Celery("headrace", fixups=[], task_cls=DatabaseTask, include=settings.CELERY_TASK_MODULES)
app.set_default()  # the pool's threads would otherwise fall back on a blank app
app.conf.update(
    broker_url=settings.BROKER_URL or "memory://localhost",
    broker_transport=None if settings.BROKER_URL else "console.broker:Transport",
    # A sender gives up at once, since a sweep sends again. A worker tries to reconnect for ever.
    broker_transport_options={"socket_timeout": 2, "socket_connect_timeout": 2, "max_retries": 0},
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    worker_enable_prefetch_count_reduction=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    task_default_queue=ANY_WORKER,
    task_ignore_result=True,
    # Together these keep a busy worker from reserving work that an idle one could do.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)


class Consumer:
    """Celery's worker on a thread, which leaves the main thread and its signals to the command."""

    def __init__(self, slots: int, queues: Sequence[str]) -> None:
        controller = app.WorkController(
            concurrency=slots,
            queues=[ANY_WORKER, *queues],
            pool_cls="threads",
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        self._thread = threading.Thread(target=controller.start, name="consumer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop_consuming(self) -> None:
        state.should_stop = 0  # an exit code
        broker.wake()

    def wait(self) -> None:
        self._thread.join(timeout=5)
