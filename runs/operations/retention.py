"""Removing old logs and runs, in transactions so small that nothing else waits long for them.

Each transaction holds its own audit record, so the work may be abandoned at any point.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, Subquery

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.duties import without_stopping_others
from console.locks import lock_for_transaction
from console.models import IdempotencyKey
from pipelines.models import Pipeline
from runs import admission, sweeps
from runs.backfills.models import Backfill
from runs.backfills.retention import clear_old_backfills
from runs.models import Attempt, LogLine, Run, Task
from runs.operations.needed_runs import removable_roots
from runs.schedules.models import Tick
from runs.spend.months import Month

_LINES_AT_ONCE = 2000
_RUNS_AT_ONCE = 100
_TASKS_AT_ONCE = 500
_SQLITE_REST_SECONDS = 0.1  # its waiting writers poll, and would never find the lock free
_SCHEDULER = Actor.system("retention")


@dataclass(frozen=True)
class Removed:
    runs_with_values: int
    backfills_with_values: int
    log_lines: int
    runs: int


def remove_old_history(now: datetime) -> None:
    """The scheduler's duty. Parameter values have duties of their own."""
    _remove_logs(dry_run=False, actor=_SCHEDULER, now=now)
    for pipeline in _with_old_runs(now):
        with without_stopping_others(f"Removing the old runs of {pipeline}"):
            _remove_runs(pipeline, dry_run=False, actor=_SCHEDULER, now=now)


def apply_retention(*, dry_run: bool, actor: Actor, now: datetime) -> Removed:
    actor.require(Permission.MANAGE, None)
    ended = Backfill.objects.filter(finished_at__lt=now - sweeps.PARAMETER_VALUES_KEPT)
    backfills = ended.exclude(parameters={}).count()
    if dry_run:
        cleared = sweeps.with_old_parameter_values(now).count()
    else:
        cleared = sweeps.clear_old_parameter_values(now, actor=actor)
        if backfills:
            record(actor, "retention.backfill_values", None, "backfills", backfills=backfills)
            clear_old_backfills(now)
    lines = _remove_logs(dry_run=dry_run, actor=actor, now=now)
    runs = sum(_remove_runs(each, dry_run=dry_run, actor=actor, now=now) for each in _with_old_runs(now))
    return Removed(cleared, backfills, lines, runs)


def _remove_logs(*, dry_run: bool, actor: Actor, now: datetime) -> int:
    """Ids follow time, so this reads from the oldest line and stops where the lines are young."""
    if not settings.LOGS_KEPT:
        return 0
    cutoff, removed, after = now - settings.LOGS_KEPT, 0, 0
    in_order = LogLine.objects.order_by("pk").values_list("pk", "at")
    # Looked up line by line, where a join would have PostgreSQL read every task for each batch.
    ended_at = Subquery(Attempt.objects.filter(pk=OuterRef("attempt")).values("task__run__finished_at"))
    while lines := list(in_order.filter(pk__gt=after)[:_LINES_AT_ONCE]):
        if all(at >= cutoff for _, at in lines):
            break
        batch = LogLine.objects.filter(pk__gt=after, pk__lte=lines[-1][0]).alias(ended_at=ended_at)
        old, after = batch.filter(ended_at__lt=cutoff), lines[-1][0]
        if dry_run:
            removed += old.count()
            continue
        with transaction.atomic():
            lock_for_transaction("retention-of-logs", shared=False)
            if count := old.delete()[0]:
                record(actor, "retention.logs", None, "logs", lines=count, ended_before=cutoff.isoformat())
        removed += count
        _let_others_write(len(lines) == _LINES_AT_ONCE)
    return removed


def _cutoff_for_runs(now: datetime) -> datetime:
    """This month's spend is added up from this month's attempts."""
    assert settings.RUNS_KEPT
    return min(now - settings.RUNS_KEPT, Month.of(now).start)


def _with_old_runs(now: datetime) -> list[Pipeline]:
    if not settings.RUNS_KEPT:
        return []
    old = Run.objects.filter(pipeline=OuterRef("pk"), created_at__lt=_cutoff_for_runs(now))
    return list(Pipeline.objects.filter(Exists(old)).select_related("environment__project").order_by("pk"))


def _remove_runs(pipeline: Pipeline, *, dry_run: bool, actor: Actor, now: datetime) -> int:
    cutoff, removed, after = _cutoff_for_runs(now), 0, 0
    roots = removable_roots(pipeline, ended_before=cutoff).order_by("number")
    while found := list(
        roots.filter(number__gt=after).values_list("pk", "number", "task_count")[:_RUNS_AT_ONCE]
    ):
        batch = found[: max(_TASKS_AT_ONCE // max(1, *(tasks for _, _, tasks in found)), 1)]
        ids, after = [pk for pk, _, _ in batch], batch[-1][1]
        if dry_run:
            removed += len(ids) + Run.objects.filter(root__in=ids).count()
        else:
            removed += _delete(pipeline, ids, cutoff, actor)
            _let_others_write(len(found) == _RUNS_AT_ONCE or len(batch) < len(found))
    return removed


@transaction.atomic
def _delete(pipeline: Pipeline, root_ids: Sequence[UUID], cutoff: datetime, actor: Actor) -> int:
    admission.lock_pipeline(pipeline.pk)
    # Asked again under the lock, because someone may have just started a repair.
    still = removable_roots(pipeline, ended_before=cutoff).filter(pk__in=root_ids)
    roots = list(still.values_list("pk", flat=True))
    runs = list(
        Run.objects.filter(Q(pk__in=roots) | Q(root__in=roots)).only("number", "principal", "idempotency_key")
    )
    if not runs:
        return 0
    project, ids = pipeline.environment.project, [run.pk for run in runs]
    # The key stays and matches no request, so that a late repeat is refused and does not run a second time.
    IdempotencyKey.objects.filter(
        principal__in={run.principal for run in runs},
        project=project.slug,
        call__in=["StartRun", "RepairRun"],
        key__in={run.idempotency_key for run in runs},
        result__in=[str(pk) for pk in ids],
    ).update(body_digest="")
    Tick.objects.filter(Q(run__in=ids) | Q(blocking_run__in=ids)).delete()
    Task.objects.filter(run__in=ids).delete()
    Run.objects.filter(root__in=roots).update(parent=None, root=None)
    Run.objects.filter(pk__in=ids).delete()
    numbers = sorted(run.number for run in runs)
    record(actor, "retention.runs", project, f"{pipeline.environment}/{pipeline}", numbers=numbers)
    return len(runs)


def _let_others_write(has_more: bool) -> None:
    if has_more and connection.vendor == "sqlite":
        time.sleep(_SQLITE_REST_SECONDS)
