"""On a stream's host: making its process agree with people and with holds, and reporting on it."""

import threading
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from console.duties import due_at, without_stopping_others
from console.errors import FailedPrecondition, Refusal
from console.projects.models import Environment
from console.text import storable
from pipelines.lakes import lake_of
from pipelines.plane.streams.control import Status
from pipelines.plane.streams.progress import Progress
from runs import admission
from runs.gates import Wait
from runs.streams import hosting, sinks
from runs.streams.models import Stream
from runs.streams.signals import stream_wrote

_LOG_LINES = 50
_LONGEST_LINE = 1000
_FIRST_PAUSE = timedelta(seconds=5)
_LONGEST_PAUSE = timedelta(minutes=10)
_NO_FOLDER = (
    "Its folder, and with it its checkpoint, is not in {root} on this host. Put the folder back, or "
    "delete the stream and create it again: it will then read its source from the start."
)


@dataclass(frozen=True)
class Barrier:
    """What `settings.STREAM_GATE` answers for an environment whose streams may not start."""

    wait: Wait
    stops_running: bool


@due_at(Stream.objects.all(), "needs_tending_since")
def tend_streams(now: datetime) -> None:
    # A start takes seconds and may take a minute, which another stream's stop must not wait for.
    for name in names_to_tend():
        threading.Thread(target=_tend_aside, args=[name], name=f"stream {name}", daemon=True).start()


def names_to_tend() -> list[str]:
    here = Stream.objects.filter(host=hosting.this_host(), needs_tending_since__isnull=False)
    return list(here.values_list("name", flat=True))


def tend(name: str, *, may_start: bool = True, wait: bool = True) -> None:
    with hosting.in_charge_of(name, wait=wait) as is_ours:
        stream = Stream.objects.select_related("environment__project").filter(name=name).first()
        if not is_ours or stream is None:
            return
        now, process = timezone.now(), hosting.process_of(name)
        barrier = _barrier(stream.environment, now) if stream.is_wanted else None
        refusal = None
        try:
            if process.is_running():
                if not stream.is_wanted or (barrier and barrier.stops_running):
                    with hosting.as_refusals():
                        process.stop()
                    stream.failed_starts, stream.retry_at = 0, None
                elif stream.retry_at and stream.retry_at + _LONGEST_PAUSE < now:
                    stream.failed_starts, stream.retry_at = 0, None
            elif may_start and stream.is_wanted and not barrier and (stream.retry_at or now) <= now:
                _start(stream, now)
        except Refusal as refused:
            refusal = refused.message
        _report(stream, barrier, refusal)


def refuse_if_held(environment: Environment, now: datetime) -> None:
    if barrier := _barrier(environment, now):
        raise FailedPrecondition(f"{environment} is held. {barrier.wait.reason}", reason="held")


def _tend_aside(name: str) -> None:
    try:
        with without_stopping_others(f"Tending the stream {name}"):
            tend(name, wait=False)
    finally:
        connection.close()


def _barrier(environment: Environment, now: datetime) -> Barrier | None:
    # Under admission's lock, so that a hold which has been placed is seen.
    with transaction.atomic():
        admission.begin_admission()
        return import_string(settings.STREAM_GATE)(environment, now)


def _start(stream: Stream, now: datetime) -> None:
    # Counted as failed until it has lasted, so that an engine that dies at once is not restarted at once.
    stream.retry_at = now + min(_FIRST_PAUSE * 2 ** min(stream.failed_starts, 10), _LONGEST_PAUSE)
    stream.failed_starts += 1
    process = hosting.process_of(stream.name)
    if process.exists():
        format = sinks.writable_format(stream.environment, stream.table) if stream.table else "iceberg"
        with hosting.as_refusals():
            process.start(lake_of(stream.environment) if stream.table else None, format=format)


def _report(stream: Stream, barrier: Barrier | None, refusal: str | None) -> None:
    process = hosting.process_of(stream.name)
    if process.exists():
        status = process.status()
    else:
        status = Status(False, None, stream.progress, _NO_FOLDER.format(root=hosting.root()))
    # A refused start is not in the engine's files, and stays the reason until the next one.
    kept = stream.error if stream.is_wanted and stream.retry_at and not stream.is_running else ""
    rows = Stream.objects.filter(pk=stream.pk)
    with transaction.atomic():
        rows.update(
            is_running=status.running,
            pid=status.pid,
            stored_progress=status.progress.to_json(),
            error=storable(refusal or ("" if status.running else kept or status.error)),
            log=storable("\n".join(line.strip()[:_LONGEST_LINE] for line in process.log_tail(_LOG_LINES))),
            wait=asdict(barrier.wait) if barrier and not status.running else None,
            failed_starts=stream.failed_starts,
            retry_at=stream.retry_at,
            reported_at=timezone.now(),
        )
        rows.filter(is_wanted=False, is_running=False).update(needs_tending_since=None)
        _note_commit(stream, status.progress)


def _note_commit(stream: Stream, progress: Progress) -> None:
    if progress.last_commit_id and progress.last_commit_id != stream.noted_commit:
        at = progress.last_commit_at or timezone.now()
        Stream.objects.filter(pk=stream.pk).update(noted_commit=progress.last_commit_id, written_at=at)
        stream_wrote.send(Stream, stream=stream, at=at)
