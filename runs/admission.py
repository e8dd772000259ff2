"""Deciding which waiting runs may go.

A hold cannot be overtaken: admission shares a lock that placing a hold takes exclusively. Locks are always
taken in one order: that lock, a pipeline's row, a run's row.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Greatest
from django.utils.module_loading import import_string

from console.locks import lock_for_transaction
from pipelines.models import Pipeline
from runs import dispatch
from runs.concurrency import Lanes
from runs.gates import Wait
from runs.models import Run, Task
from runs.states import UNFINISHED, WAITING, RunStatus, TaskStatus

_LOCK = "admission"


def suspend_admission() -> None:
    """Wait for every admission under way, and let none begin until this transaction ends."""
    lock_for_transaction(_LOCK, shared=False)


def begin_admission() -> None:
    """Wait for a hold that is being placed, and let none be placed until this transaction ends."""
    lock_for_transaction(_LOCK, shared=True)


def lock_pipeline(pipeline_id: int) -> Pipeline:
    begin_admission()
    pipelines = Pipeline.objects.select_related("environment__project")
    return pipelines.select_for_update(of=["self"], no_key=True).get(pk=pipeline_id)


def lock_free_pipelines(pipeline_ids: Sequence[int]) -> dict[int, Pipeline]:
    """Those that nobody else has locked. Waiting for one while holding others could deadlock."""
    begin_admission()
    pipelines = Pipeline.objects.select_related("environment__project").filter(pk__in=pipeline_ids)
    return pipelines.select_for_update(of=["self"], no_key=True, skip_locked=True).in_bulk()


def admit_pipelines(pipeline_ids: Iterable[int], *, now: datetime) -> None:
    """Look again at these pipelines' waiting runs, beginning with the one that has waited longest."""
    wanted = set(pipeline_ids)
    waiting = Run.objects.filter(status__in=WAITING).order_by("created_at").values_list("pipeline", flat=True)
    if len(wanted) == 1:
        waiting = waiting.filter(pipeline__in=wanted)
    for pipeline_id in dict.fromkeys(waiting):
        if pipeline_id in wanted:
            with transaction.atomic():
                admit([lock_pipeline(pipeline_id)], now=now)


def admit(pipelines: Sequence[Pipeline], *, new: Sequence[Run] = (), now: datetime) -> None:
    """Admit what may go, and give every other waiting run its reason. The pipelines are locked.

    `new` has the runs that this transaction made, which are changed in place.
    """
    unfinished = Run.objects.filter(pipeline__in=pipelines, status__in=UNFINISHED)
    earlier = unfinished.exclude(pk__in=[run.pk for run in new]).select_for_update(no_key=True)
    runs = defaultdict(list)
    for run in sorted([*earlier, *new], key=lambda run: run.number):
        runs[run.pipeline_id].append(run)
    gate_waits = ask_gates(pipelines, now)
    admitted = [
        run.pk
        for pipeline in pipelines
        for run in _those_that_may_go(pipeline, runs[pipeline.pk], gate_waits.get(pipeline.pk), now)
    ]
    if admitted:
        Run.objects.filter(pk__in=admitted).update(
            status=RunStatus.ADMITTED, admitted_at=Greatest("created_at", Value(now)), wait=None, hold_id=""
        )
        dispatch.queue_first_attempts(
            Task.objects.filter(run__in=admitted, status=TaskStatus.PENDING), now=now
        )


def ask_gates(pipelines: Sequence[Pipeline], now: datetime) -> dict[int, Wait]:
    """For each pipeline whose runs must wait, the reason that the first gate gives."""
    waits: dict[int, Wait] = {}
    for gate in settings.ADMISSION_GATES:
        waits = import_string(gate)(pipelines, now) | waits
    return waits


def _those_that_may_go(
    pipeline: Pipeline, unfinished: Sequence[Run], gate_wait: Wait | None, now: datetime
) -> Iterator[Run]:
    lanes = Lanes(pipeline, unfinished)
    for run in unfinished:
        # One past its queueTimeout is about to be cancelled, and must not slip out when a hold ends.
        if run.status not in WAITING or (run.wait and run.deadline and run.deadline <= now):
            continue
        if wait := gate_wait or lanes.why_wait(run):
            _keep_waiting(run, wait)
        else:
            run.status = RunStatus.ADMITTED  # it takes a lane from those after it
            yield run


def _keep_waiting(run: Run, wait: Wait) -> None:
    if run.wait != asdict(wait):
        status = RunStatus.HELD if wait.hold_id else RunStatus.QUEUED
        run.change(status=status, wait=asdict(wait), hold_id=wait.hold_id)
