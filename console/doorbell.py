"""Waking a worker. A ring may be lost: the scheduler's sweeps ring again for whatever still waits."""

import json
import logging
import socket
from functools import partial

from django.db import transaction

from console import home_lock

logger = logging.getLogger(__name__)


def ring(task_name: str, row_id: int) -> None:
    """Send the task once the current transaction has committed."""
    transaction.on_commit(partial(_send, task_name, row_id), robust=True)


def listen(bell: socket.socket) -> None:
    """Pass the rings of other processes on to this one's broker, for as long as it lives."""
    while True:
        _send(*json.loads(bell.recv(1024)))


def _send(task_name: str, row_id: int) -> None:
    if home_lock.is_ours():
        from console.celery import app  # slow to import, and most commands never need it

        app.send_task(task_name, (row_id,))
    elif (holder := home_lock.holder()) and holder.bell:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(0.2)
            try:
                sender.sendto(json.dumps([task_name, row_id]).encode(), holder.bell)
            except OSError as error:
                logger.info("Nobody answered the doorbell: %s", error)
