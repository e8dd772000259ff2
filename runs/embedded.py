"""Executing an embedded home: a worker and a scheduler inside the process that holds the home's lock."""

import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db.models import Q

from console import doorbell
from console.errors import FailedPrecondition
from runs import dispatch, processes, rescue
from runs.models import Process, Run, Task
from runs.needs import needs_of
from runs.planes import remedy_for
from runs.scheduler import Scheduler
from runs.states import UNFINISHED, UNFINISHED_TASKS
from runs.worker import Worker


def require_own_database() -> None:
    """Without a broker, this process would take a deployment's running tasks for abandoned ones."""
    if (
        settings.IS_EMBEDDED
        and processes.alive(Process.Role.WORKER).exclude(plane_id=settings.PLANE).exists()
    ):
        raise FailedPrecondition("This database has workers of its own. Set HEADRACE_BROKER_URL to use them.")


@contextmanager
def open_doorbell() -> Iterator[socket.socket]:
    # Not in the home, whose path may be longer than a socket's is allowed to be.
    with (
        tempfile.TemporaryDirectory(prefix="headrace-") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as bell,
    ):
        bell.bind(f"{folder}/bell")
        yield bell


@contextmanager
def executing_everything(bell: socket.socket) -> Iterator[None]:
    with executing(Worker(settings.WORKER_SLOTS), Scheduler()):
        threading.Thread(target=doorbell.listen, args=[bell], name="doorbell", daemon=True).start()
        yield


@contextmanager
def executing_only(run: Run) -> Iterator[None]:
    """With it go the earlier runs of its pipeline, which it would otherwise wait behind for ever."""
    only = Q(task__run__pipeline=run.pipeline_id, task__run__number__lte=run.number)
    worker = Worker(min(settings.WORKER_SLOTS, run.task_count), only=only)
    require_able(worker.process, run)
    with executing(worker, Scheduler(["runs", "rescue"])):
        yield


def require_able(worker: Process, run: Run) -> None:
    """It, or a run that it waits behind, may have been accepted by a process with other settings."""
    numbers = Q(run__number__lte=run.number) if run.wait and run.wait["blocking_run_id"] else Q(run=run)
    tasks = Task.objects.filter(numbers, run__pipeline=run.pipeline_id, run__status__in=UNFINISHED)
    for number, version_id, name in tasks.filter(status__in=UNFINISHED_TASKS).values_list(
        "run__number", "run__version", "name"
    ):
        needs = needs_of(version_id, name)
        if not needs.are_met_by(worker):
            raise FailedPrecondition(
                f"{run} goes on waiting, because {name} in run #{number} needs a worker that "
                f"{needs.in_words}. {remedy_for(needs)} Or cancel run #{number}."
            )


@contextmanager
def executing(worker: Worker, scheduler: Scheduler) -> Iterator[None]:
    require_own_database()
    # We hold the lock, so whichever process executed this home before is gone, and its broker with it.
    Process.objects.all().delete()
    rescue.rescue_every_attempt()
    worker.start()
    try:
        dispatch.resend_everything()
        scheduler.start()
        try:
            yield
        finally:
            scheduler.stop()
    finally:
        worker.stop()
