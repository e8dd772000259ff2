"""Deleting the lake's files that nothing needs: those of expired snapshots, and those of dead attempts."""

import time
from datetime import datetime, timedelta

from django.db.models import Min

from console.duties import without_stopping_others
from console.locks import exclusively
from console.projects.models import Environment
from pipelines.lakes import lake_of
from runs.models import Attempt
from runs.states import AttemptStatus

# Another tool may be writing to a table, and the storage's clock may differ from ours.
ORPHANS_AFTER = timedelta(days=1)
_SETTLED_AT = time.monotonic() + 120


def sweep_lakes_once_settled(now: datetime) -> None:
    """A process that has just started has better things to do."""
    if time.monotonic() >= _SETTLED_AT:
        sweep_lakes(now)


def sweep_lakes(now: datetime) -> None:
    from pipelines.plane import lakehouse  # slow to import

    with exclusively("sweep-lakes", wait=False) as taken:
        for environment in Environment.objects.select_related("project") if taken else ():
            lake, names = lake_of(environment), []
            with without_stopping_others(f"Listing the tables of {environment}"):
                names = lakehouse.list_tables(lake)
            # A running task may be reading what has expired since it began, and has files of its own.
            moment = min(now, _oldest_running(environment) or now)
            older_than = (moment - ORPHANS_AFTER).timestamp()
            for name in names:
                with without_stopping_others(f"Removing unneeded files of {name} in {environment}"):
                    lakehouse.remove_unneeded_files(lake, name, now=moment.timestamp(), older_than=older_than)


def _oldest_running(environment: Environment) -> datetime | None:
    """However long it has been stalled, an attempt that is not settled may yet commit its files."""
    running = Attempt.objects.filter(status=AttemptStatus.RUNNING, task__run__environment=environment)
    return running.aggregate(since=Min("started_at"))["since"]
