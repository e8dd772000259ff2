"""A run's tasks on one time axis, with waiting drawn apart from running."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from pipelines.spec.transfer_plans import is_export_task
from runs.models import Attempt, Run, Task
from runs.states import AttemptStatus, TaskStatus

_THINNEST_BAR = 0.6  # percent
_TICK_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600)
_MOST_TICKS = 4
# What someone who opens a run wants to see.
MOST_URGENT_FIRST = (TaskStatus.FAILED, TaskStatus.TIMED_OUT, TaskStatus.RETRYING, TaskStatus.RUNNING)


@dataclass(frozen=True)
class Bar:
    status: str  # the attempt's; empty for a wait
    left: float  # percent of the axis
    width: float
    length: timedelta


@dataclass(frozen=True)
class Row:
    task: Task
    attempts: list[Attempt]
    bars: list[Bar]

    @property
    def last_attempt(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def time_running(self) -> timedelta | None:
        lengths = [bar.length for bar in self.bars if bar.status]
        return sum(lengths, timedelta()) if lengths else None


@dataclass(frozen=True)
class Timeline:
    rows: list[Row]
    ticks: list[tuple[float, timedelta]]  # percent of the axis, and the time since admission

    @property
    def succeeded(self) -> int:
        return sum(row.task.status in (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED) for row in self.rows)

    @property
    def rows_written(self) -> int:
        writes = (row for row in self.rows if not is_export_task(row.task.name))
        return sum(attempt.rows or 0 for row in writes for attempt in row.attempts)

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.task.status in (TaskStatus.FAILED, TaskStatus.TIMED_OUT)]

    @property
    def retrying(self) -> list[Row]:
        return [row for row in self.rows if row.task.status == TaskStatus.RETRYING]

    @property
    def unsettled(self) -> list[Row]:
        """Only a rescuer that cannot reach the lake leaves a message on a running attempt."""
        running = (row for row in self.rows if row.task.status == TaskStatus.RUNNING)
        return [row for row in running if row.last_attempt and row.last_attempt.message]

    @property
    def most_urgent(self) -> Row | None:
        return next(
            (row for status in MOST_URGENT_FIRST for row in self.rows if row.task.status == status), None
        )


def timeline_of(run: Run, *, now: datetime) -> Timeline:
    # The axis begins at admission: an hour spent held would squeeze every task into one pixel.
    start, end = run.admitted_at or now, run.finished_at or now
    span = max(end - start, timedelta(milliseconds=10))

    def bar(status: str, begins: datetime, ends: datetime) -> Bar:
        left = min(max(100 * (begins - start) / span, 0), 100 - _THINNEST_BAR)
        width = min(max(100 * (ends - begins) / span, _THINNEST_BAR), 100 - left)
        return Bar(status, round(left, 1), round(width, 1), ends - begins)

    tasks = list(run.tasks.order_by("position"))
    attempts = defaultdict(list)
    for attempt in Attempt.objects.filter(task__run=run).order_by("number"):
        attempts[attempt.task_id].append(attempt)
    rows = [Row(task, attempts[task.pk], list(_bars(task, attempts[task.pk], end, bar))) for task in tasks]
    return Timeline(rows, _ticks(span) if run.admitted_at else [])


def _bars(
    task: Task, attempts: list[Attempt], end: datetime, bar: Callable[[str, datetime, datetime], Bar]
) -> Iterator[Bar]:
    previous_end = None
    for attempt in attempts:
        yield bar("", previous_end or attempt.queued_at, attempt.started_at or attempt.finished_at or end)
        if attempt.started_at and attempt.status != AttemptStatus.QUEUED:
            yield bar(attempt.status, attempt.started_at, attempt.finished_at or end)
        previous_end = attempt.finished_at
    if task.status == TaskStatus.RETRYING and previous_end:
        yield bar("", previous_end, end)


def _ticks(span: timedelta) -> list[tuple[float, timedelta]]:
    seconds = span.total_seconds()
    step = next((step for step in _TICK_STEPS if seconds / step <= _MOST_TICKS), seconds / _MOST_TICKS)
    moments = (count * step for count in range(_MOST_TICKS + 1))
    # A label too near the end would be cut off.
    return [(round(100 * at / seconds, 1), timedelta(seconds=at)) for at in moments if at < 0.85 * seconds]
