"""Saying why an admitted run stands still: an attempt of it is stranded, with no worker alive for it."""

from dataclasses import asdict
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from runs.gates import Wait
from runs.models import Attempt, LogLine, Run
from runs.needs import needs_of
from runs.planes import remedy_for
from runs.states import AttemptStatus

_RUNS_AT_ONCE = 100  # the sweep shares its thread with timeouts


def mark(queued: QuerySet[Attempt], *, stranded: bool, now: datetime) -> None:
    """Writes only what has changed, so a long wait costs one query a sweep."""
    changed = queued.exclude(is_stranded=stranded)
    for run_id in changed.values_list("task__run", flat=True).distinct()[:_RUNS_AT_ONCE]:
        with transaction.atomic():
            run = Run.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=run_id).first()
            names = dict(changed.filter(task__run=run_id).values_list("pk", "task__name"))
            if run is None or not names:
                continue  # left for the next sweep, or claimed or cancelled since we looked
            Attempt.objects.filter(pk__in=names).update(is_stranded=stranded)
            if stranded:
                LogLine.objects.bulk_create(
                    LogLine(
                        attempt_id=pk,
                        at=now,
                        level="warning",
                        text=wait_for_a_worker(run.version_id, name).reason,
                    )
                    for pk, name in names.items()
                )
            explain(run)


def explain(run: Run) -> None:
    """Give the locked run the reason of its first stranded attempt, or none."""
    stranded = Attempt.objects.filter(task__run=run, status=AttemptStatus.QUEUED, is_stranded=True)
    name = stranded.order_by("task__position").values_list("task__name", flat=True).first()
    run.change(wait=asdict(wait_for_a_worker(run.version_id, name)) if name else None)


def wait_for_a_worker(version_id: UUID, name: str) -> Wait:
    needs = needs_of(version_id, name)
    reason = f"{name} waits for a worker that {needs.in_words}, and none is alive. {remedy_for(needs)}"
    return Wait("worker", reason, reverse("processes"))
