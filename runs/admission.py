"""Deciding which waiting runs may go.

A hold cannot be overtaken: admission shares a lock that placing a hold takes exclusively. Locks are always
taken in one order: that lock, a pipeline's row, a run's row.
"""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

from console.locks import lock_for_transaction
from pipelines.models import Pipeline
from runs import dispatch
from runs.concurrency import Lanes
from runs.gates import Wait
from runs.models import Run
from runs.states import UNFINISHED, WAITING, RunStatus, TaskStatus

_LOCK = "admission"


def suspend_admission() -> None:
    """Wait for every admission under way, and let none begin until this transaction ends."""
    lock_for_transaction(_LOCK, shared=False)


def lock_pipeline(pipeline_id: int) -> Pipeline:
    lock_for_transaction(_LOCK, shared=True)
    pipelines = Pipeline.objects.select_related("environment__project")
    return pipelines.select_for_update(of=["self"], no_key=True).get(pk=pipeline_id)


def admit_pipelines(pipeline_ids: Iterable[int], *, now: datetime) -> None:
    """Look again at these pipelines' waiting runs, beginning with the one that has waited longest."""
    wanted = set(pipeline_ids)
    waiting = Run.objects.filter(status__in=WAITING).order_by("created_at").values_list("pipeline", flat=True)
    if len(wanted) == 1:
        waiting = waiting.filter(pipeline__in=wanted)
    for pipeline_id in dict.fromkeys(waiting):
        if pipeline_id in wanted:
            with transaction.atomic():
                admit(lock_pipeline(pipeline_id), now=now)


def admit(pipeline: Pipeline, *, now: datetime) -> None:
    """Admit what may go, and give every other waiting run its reason. `lock_pipeline` comes first."""
    unfinished = Run.objects.filter(pipeline=pipeline, status__in=UNFINISHED).select_for_update(no_key=True)
    runs = sorted(unfinished, key=lambda run: run.number)
    gate_wait = _ask_gates(pipeline, now)
    lanes = Lanes(pipeline, runs)
    for run in runs:
        # One past its queueTimeout is about to be cancelled, and must not slip out when a hold ends.
        if run.status not in WAITING or (run.wait and run.deadline and run.deadline <= now):
            continue
        if wait := gate_wait or lanes.why_wait(run):
            _keep_waiting(run, wait)
        else:
            run.change(status=RunStatus.ADMITTED, admitted_at=max(now, run.created_at), wait=None, hold_id="")
            dispatch.queue_first_attempts(run, run.tasks.filter(status=TaskStatus.PENDING), now=now)


def _ask_gates(pipeline: Pipeline, now: datetime) -> Wait | None:
    for gate in settings.ADMISSION_GATES:
        if wait := import_string(gate)(pipeline, now):
            return wait
    return None


def _keep_waiting(run: Run, wait: Wait) -> None:
    if run.wait != asdict(wait):
        status = RunStatus.HELD if wait.hold_id else RunStatus.QUEUED
        run.change(status=status, wait=asdict(wait), hold_id=wait.hold_id)
