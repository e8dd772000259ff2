"""The scheduler's duty: look into each storage rule's volume, record what has arrived, and start runs.

A listing is recorded only if nothing else has been since it began. So listings count in the order in which
they were made, however many schedulers there are, and no file is taken for gone or new by mistake.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.db.models import F

from console.duties import due_at, without_stopping_others
from console.errors import Unavailable
from pipelines.plane.loading import areas
from pipelines.plane.volumes import Entry, FolderVolume, Volume
from runs.arrivals.batching import close_batches
from runs.arrivals.models import Arrival, StorageRule
from runs.arrivals.reaching import reach
from runs.arrivals.starting import start_batches
from runs.states import CancelClass

FOLDER_INTERVAL = timedelta(seconds=2)
BUCKET_INTERVAL = timedelta(seconds=10)
_REST_FOR_EACH_FILE = timedelta(microseconds=200)  # so that a crowded folder takes a small share of a core
_REST_AFTER_FAULT = timedelta(seconds=30)
_ROWS_AT_ONCE = 500

# Kept in the process, because another scheduler may well reach what this one cannot.
_resting_until: dict[UUID, datetime] = {}


@due_at(StorageRule.objects.all(), "look_at")
def watch_volumes(now: datetime) -> None:
    due = StorageRule.objects.filter(look_at__lte=now).select_related("volume__environment__project")
    for rule in due.order_by("look_at"):
        if _resting_until.get(rule.pk, now) > now and rule.problem:
            continue
        with without_stopping_others(f"The storage rule {rule}"):
            if _look(rule, now):
                start_batches(rule, now)


def _look(rule: StorageRule, now: datetime) -> bool:
    """Whether this scheduler's listing was recorded."""
    unchanged = StorageRule.objects.filter(pk=rule.pk, generation=rule.generation)
    _resting_until.pop(rule.pk, None)
    try:
        with reach(rule.volume, by="The scheduler") as volume:
            listed = _listing(volume)
            files = {
                areas.printable(file.entry.path): file.entry
                for file in listed
                if areas.matches(rule.plan.pattern, file.name) and not areas.is_unfinished(file.name)
            }
            gone, whole, new = _compare(rule, volume, files, now)
    except Unavailable as fault:
        if fault.__cause__:  # a missing folder is cheap to ask about again, and a dead server is not
            _resting_until[rule.pk] = now + _REST_AFTER_FAULT
        if rule.problem != fault.message:
            unchanged.update(problem=fault.message)
        return False
    interval = FOLDER_INTERVAL if isinstance(volume, FolderVolume) else BUCKET_INTERVAL
    look_at = now + max(interval, _REST_FOR_EACH_FILE * len(listed))
    with transaction.atomic():
        if not unchanged.update(generation=F("generation") + 1, look_at=look_at, looked_at=now, problem=""):
            return False
        for some in _in_parts(gone):
            Arrival.objects.filter(pk__in=some).delete()
        for some in _in_parts(whole):
            Arrival.objects.filter(pk__in=some).update(state=Arrival.State.WHOLE)
        Arrival.objects.bulk_create(new, batch_size=_ROWS_AT_ONCE)
        if gone:
            rule.batches.filter(start_at__isnull=False, arrivals=None).delete()
        if files:
            _reopen_expired(rule)
            close_batches(rule, now)
    return True


def _listing(volume: Volume) -> list[areas.AreaFile]:
    incoming = Path(volume.location, areas.INCOMING)
    listed = areas.list_area(volume, areas.INCOMING)
    # An empty mount point must not make the rule forget its files, which would all start runs again.
    if not listed and isinstance(volume, FolderVolume) and not incoming.is_dir():
        raise Unavailable(f"The scheduler has no folder {incoming}. Create or mount it, or upload a file.")
    return listed


def _compare(
    rule: StorageRule, volume: Volume, files: Mapping[str, Entry], now: datetime
) -> tuple[list[int], list[int], list[Arrival]]:
    """The arrivals that have gone or changed, those that have proved whole, and the new ones."""
    gone, whole, unknown = [], [], dict(files)
    for pk, path, version, state in rule.arrivals.values_list("pk", "path", "version", "state"):
        if path not in files or files[path].version != version:
            gone.append(pk)
            continue
        entry = unknown.pop(path)
        if state == Arrival.State.SEEN and not volume.is_open_for_writing(f"{areas.INCOMING}/{entry.path}"):
            whole.append(pk)
    new = [
        Arrival(rule=rule, path=path, version=entry.version, size_bytes=entry.size_bytes, seen_at=now)
        for path, entry in sorted(unknown.items(), key=lambda pair: pair[1].modified_at)
    ]
    return gone, whole, new


def _reopen_expired(rule: StorageRule) -> None:
    """A run that waited past its queueTimeout, as under a long hold, has not looked at its files."""
    expired = rule.arrivals.filter(
        batch__run__cancel_class=CancelClass.QUEUE_TIMEOUT, batch__run__repairs=None
    )
    expired.update(state=Arrival.State.WHOLE, batch=None)


def _in_parts(ids: list[int]) -> list[list[int]]:
    return [ids[first : first + _ROWS_AT_ONCE] for first in range(0, len(ids), _ROWS_AT_ONCE)]
