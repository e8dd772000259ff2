"""Waking a worker. A ring may be lost: the scheduler's sweeps ring again for whatever still waits."""

import json
import logging
import socket
import time
from functools import partial

from django.conf import settings
from django.db import transaction

from console import home_lock

logger = logging.getLogger(__name__)

ANY_WORKER = "headrace:any"  # the queue that every worker reads

_QUIET_SECONDS = 1.0
_quiet_until = 0.0


def ring(task_name: str, row_id: int, queue: str = ANY_WORKER) -> None:
    """Send the task once the current transaction has committed."""
    transaction.on_commit(partial(_send, task_name, row_id, queue), robust=True)


def listen(bell: socket.socket) -> None:
    """Pass the rings of other processes on to this one's broker, for as long as it lives."""
    while True:
        _send(*json.loads(bell.recv(1024)))


def _send(task_name: str, row_id: int, queue: str = ANY_WORKER) -> None:
    if not settings.IS_EMBEDDED or home_lock.is_ours():
        _send_to_broker(task_name, row_id, queue)
    elif (holder := home_lock.holder()) and holder.bell:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(0.2)
            try:
                sender.sendto(json.dumps([task_name, row_id, queue]).encode(), holder.bell)
            except OSError as error:
                logger.info("Nobody answered the doorbell: %s", error)


def _send_to_broker(task_name: str, row_id: int, queue: str) -> None:
    global _quiet_until
    # Slow to import, and most commands never need them.
    from kombu.exceptions import OperationalError

    from console.celery import app

    if time.monotonic() < _quiet_until:
        return
    try:
        app.send_task(task_name, (row_id,), queue=queue)
    except OperationalError as error:
        # Otherwise a run of a hundred tasks would wait out a hundred timeouts before it got its answer.
        _quiet_until = time.monotonic() + _QUIET_SECONDS
        logger.warning("The broker did not answer: %s", error)
