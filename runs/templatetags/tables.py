"""What `runs` knows about a table, for the pages of a package that cannot import it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django import template

from pipelines.tables.models import Table
from runs.models import Attempt, CheckResult, Materialization, Run
from runs.states import AttemptStatus
from runs.streams.models import Stream
from runs.withholding import Discretion

if TYPE_CHECKING:
    from pipelines.plane.formats.history import Commit

register = template.Library()

RUNS_IN_CHECK_HISTORY = 30


@dataclass(frozen=True)
class Need:
    consumer: str
    access: str
    wanted: timedelta | None
    stale_at: datetime | None
    is_stale: bool


@dataclass(frozen=True)
class Recency:
    written_at: datetime | None  # by a run or a stream
    needs: list[Need]  # the most demanding first


@dataclass(frozen=True)
class CheckHistory:
    name: str
    results: list[tuple[str, CheckResult, Run]]  # the oldest first, each with its status

    @property
    def failures(self) -> int:
        return sum(not result.passed for _, result, _ in self.results)


@register.simple_tag(takes_context=True)
def recency_of(context: Any, table: Table) -> Recency:
    return with_recency(context, [{"table": table}])[0]["recency"]


@register.simple_tag(takes_context=True)
def with_recency(context: Any, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    request = context["request"]
    names = [row["table"].name for row in rows]
    latest = Materialization.objects.filter(environment=request.environment, asset__in=names)
    streamed = Stream.objects.filter(
        environment=request.environment, table__in=names, written_at__isnull=False
    )
    writes = latest.values_list("asset", "at").union(streamed.values_list("table", "written_at"))
    written = dict(sorted(writes))
    return [
        {**row, "recency": _recency(row["table"], written.get(row["table"].name), request.now)}
        for row in rows
    ]


@register.simple_tag
def with_attempts(commits: Iterable["Commit"], table: Table) -> list[tuple["Commit", Attempt | None]]:
    """Each with the attempt that made it, unless that is gone or another tool's."""
    ids = {}
    for commit in commits:
        with suppress(ValueError):  # another tool may have written anything there
            ids[commit.id] = UUID(commit.task_id)
    attempts = Attempt.objects.filter(
        task__in=ids.values(), status=AttemptStatus.SUCCEEDED, task__run__environment=table.environment_id
    )
    by_task = {attempt.task_id: attempt for attempt in attempts.select_related("task__run__pipeline")}
    return [(commit, by_task.get(ids[commit.id]) if commit.id in ids else None) for commit in commits]


@register.simple_tag
def check_history(table: Table) -> list[CheckHistory]:
    """Over the latest runs of the pipeline that writes it. Those that failed last come first."""
    writer = table.uses.filter(writes=True).values_list("pipeline", flat=True).first()
    latest = Run.objects.filter(pipeline=writer).order_by("-created_at", "-id")[:RUNS_IN_CHECK_HISTORY]
    runs = {run.pk: run for run in latest.select_related("environment")} if writer else {}
    results = CheckResult.objects.filter(attempt__task__run__in=list(runs), attempt__task__name=table.name)
    by_name: dict[str, dict[UUID, CheckResult]] = {}
    for result in results.select_related("attempt__task").defer("sample_columns", "sample_rows"):
        by_name.setdefault(result.name, {})[result.attempt.task.run_id] = (
            result  # a run's last attempt counts
        )
    histories = [
        CheckHistory(
            name, [(_status(found[pk]), found[pk], runs[pk]) for pk in reversed(runs) if pk in found]
        )
        for name, found in by_name.items()
    ]
    return sorted(histories, key=lambda history: history.results[-1][1].passed)


@register.simple_tag(takes_context=True)
def is_withheld(context: Any, run: Run, task_name: str) -> bool:
    return _discretion(context).withholds(run, task_name)


@register.simple_tag(takes_context=True)
def error_of(context: Any, run: Run, task_name: str, attempt: Attempt | None) -> str:
    return _discretion(context).error_of(run, task_name, attempt) if attempt else ""


def _discretion(context: Any) -> Discretion:
    request = context["request"]
    if not hasattr(request, "discretion"):
        request.discretion = Discretion(request.actor)
    return request.discretion


def _recency(table: Table, written_at: datetime | None, now: datetime) -> Recency:
    """As `runs.freshness` judges: a table never written counts from when the need was declared."""
    since, needs = written_at or table.needed_since, []
    for consumer in () if table.removed_at else table.needs:
        stale_at = since + consumer.freshness if since and consumer.freshness else None
        is_stale = stale_at is not None and stale_at <= now
        needs.append(Need(consumer.name, consumer.access, consumer.freshness, stale_at, is_stale))
    return Recency(written_at, needs)


def _status(result: CheckResult) -> str:
    return "passed" if result.passed else "warned" if result.severity == "warn" else "failed"
