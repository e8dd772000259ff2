"""Finding out what an attempt did when it did not report success.

The order is what makes a write land once: revoke the lease, then look for the task's marker and fence the
table, and only then record anything.
"""

import logging
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from console.duties import DATABASE_TROUBLE, due_at
from console.text import storable
from pipelines.lakes import lake_of
from pipelines.plane.orders import Lake, Outcome
from pipelines.plane.volumes import find_volume
from pipelines.sites import site_of
from pipelines.spec.transfer_plans import is_export_task
from runs import attempts
from runs.graphs import graph_of
from runs.models import Attempt, LogLine, Task
from runs.states import AttemptStatus, Stop

logger = logging.getLogger(__name__)


def settle(attempt: Attempt, outcome: Outcome) -> Outcome:
    """The final outcome of an attempt whose runner can no longer have its lease confirmed."""
    from pipelines.plane import lakehouse  # slow to import

    task = attempt.task
    if is_export_task(task.name):
        return outcome  # it leaves no marker, and may repeat
    lake = lake_of(task.run.environment)
    if receipt := lakehouse.settle(lake, task.name, str(task.pk), task.run.plan.format):
        _archive_loaded_files(task, lake)
        return outcome.model_copy(update={"status": "succeeded", "receipt": receipt})
    return outcome


def _archive_loaded_files(task: Task, lake: Lake) -> None:
    """The write has landed, and nothing here may say otherwise."""
    if load := graph_of(task.run.version_id).assets[task.name].load:
        from pipelines.plane.loading.ledger import archive_loaded  # slow to import

        try:
            volume = find_volume(load.volume, task.run.plan.surroundings, site_of(task.run.environment), lake)
            archive_loaded(volume, lake, task.name)
        except Exception as error:
            logger.warning("The files of %s are left for its next load to archive: %s", task.name, error)


# Not from the lease's end, which only the database's clock may judge.
@due_at(Attempt.objects.filter(status=AttemptStatus.RUNNING), "queued_at")
def rescue_lost_attempts(now: datetime) -> None:
    _rescue(Attempt.objects.filter(status=AttemptStatus.RUNNING, lease_expires_at__lt=Now()))


def rescue_every_attempt() -> None:
    """For a process that knows that no other worker is alive, and so need not wait for leases to run out."""
    _rescue(Attempt.objects.filter(status=AttemptStatus.RUNNING))


def _rescue(lost: QuerySet[Attempt]) -> None:
    for attempt in lost.select_related("task__run__environment__project"):
        # Conditional, because its worker may have woken and renewed the lease since we looked.
        lost.filter(pk=attempt.pk, stop="").update(stop=Stop.WORKER_LOST)
        if attempts.holds_lease(attempt):
            continue
        try:
            attempts.record(attempt, settle(attempt, Outcome(status="stopped")), now=timezone.now())
        except DATABASE_TROUBLE:
            raise
        except Exception as error:
            _try_again_later(attempt, error)


def _try_again_later(attempt: Attempt, error: Exception) -> None:
    text = storable(
        f"Whether the write landed cannot be told until the lake can be read and written: {error}"
    )
    logger.warning("%s: %s", attempt, text)
    unsettled = Attempt.objects.filter(pk=attempt.pk, status=AttemptStatus.RUNNING)
    if unsettled.filter(message="").update(message=text):
        LogLine.objects.create(attempt=attempt, at=timezone.now(), level="warning", text=text)
    unsettled.update(lease_expires_at=Now() + settings.LEASE)
