"""Bar charts over a grid's runs. Places are in percent, so a chart fits any width with legible text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import median

from django.utils.http import urlencode

from console.templatetags.quantities import counted, duration
from pipelines.spec.transfer_plans import is_export_task
from runs.history.grids import Grid
from runs.models import Attempt, Run
from runs.states import RunStatus

_MOST_STEPS = 4
_MOST_RUN_LABELS = 5
_FEWEST_PLACES = 8  # so that one run is not drawn as a wall
_SECOND_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)


@dataclass(frozen=True)
class Point:
    run: Run
    status: str
    value: float | None


@dataclass(frozen=True)
class Bar:
    status: str
    url: str
    number: int
    text: str
    left: float
    middle: float
    top: float
    height: float


@dataclass(frozen=True)
class Chart:
    title: str
    typical: str  # the median of those that succeeded
    bar_width: float
    bars: list[Bar]
    levels: list[tuple[float, str]]
    run_labels: list[tuple[float, int]]


def pipeline_charts(grid: Grid) -> list[Chart]:
    seconds, rows = [], []
    for run in grid.runs:
        results = (each for name, each in grid.results[run.number].items() if not is_export_task(name))
        written = [each.rows for each in results if each.rows is not None]
        seconds.append(Point(run, run.status, None if run.duration is None else run.duration.total_seconds()))
        rows.append(Point(run, run.status, sum(written) if written else None))
    return _charts(seconds, rows, query="")


def task_charts(grid: Grid, name: str) -> list[Chart]:
    """The duration is that of the task's last attempt."""
    attempts = Attempt.objects.filter(task__run__in=grid.runs, task__name=name).order_by("number")
    lengths = {
        run_id: (finished_at - started_at).total_seconds()
        for run_id, started_at, finished_at in attempts.values_list("task__run", "started_at", "finished_at")
        if started_at and finished_at
    }
    seconds, rows = [], []
    for run in grid.runs:
        status, written = grid.results[run.number].get(name, ("", None))
        seconds.append(Point(run, status, lengths.get(run.pk)))
        rows.append(Point(run, status, written))
    verb = "delivered" if is_export_task(name) else "written"
    return _charts(seconds, rows, query=f"?{urlencode({'task': name})}", verb=verb)


def _charts(
    seconds: Sequence[Point], rows: Sequence[Point], *, query: str, verb: str = "written"
) -> list[Chart]:
    return [
        _chart("Duration", seconds, query, _time_step, duration, _time_label),
        _chart(f"Rows {verb}", rows, query, _count_step, lambda n: counted(round(n), "row"), _count_label),
    ]


def _chart(
    title: str,
    points: Sequence[Point],
    query: str,
    step_for: Callable[[float], float],
    in_full: Callable[[float], str],
    in_short: Callable[[float], str],
) -> Chart:
    highest = max((point.value or 0 for point in points), default=0)
    step = step_for(highest / _MOST_STEPS)
    steps = max(math.ceil(highest / step), 1)
    places = max(len(points), _FEWEST_PLACES)
    place = 100 / places
    every = math.ceil(places / _MOST_RUN_LABELS)
    bars, run_labels = [], []
    for index, point in enumerate(points):
        middle = round((index + 0.5) * place, 2)
        if (len(points) - 1 - index) % every == 0:
            run_labels.append((middle, point.run.number))
        if point.value is not None:
            height = round(max(100 * point.value / (step * steps), 1), 2)  # 0 differs from no figure
            url, left = point.run.get_absolute_url() + query, round(middle - 0.35 * place, 2)
            text, top = in_full(point.value), round(100 - height, 2)
            bars.append(Bar(point.status, url, point.run.number, text, left, middle, top, height))
    good = [each.value for each in points if each.status == RunStatus.SUCCEEDED and each.value is not None]
    levels = [(round(100 - 100 * n / steps, 2), in_short(n * step) if n else "0") for n in range(steps + 1)]
    return Chart(
        title, in_full(median(good)) if good else "", round(0.7 * place, 2), bars, levels, run_labels
    )


def _count_step(least: float) -> float:
    return next(step for power in count() for lead in (1, 2, 5) if (step := lead * 10**power) >= least)


def _time_step(least: float) -> float:
    return next((step for step in _SECOND_STEPS if step >= least), 3600 * _count_step(least / 3600))


def _count_label(amount: float) -> str:
    unit, suffix = next(
        each for each in ((1e9, " B"), (1e6, " M"), (1e3, " k"), (1, "")) if amount >= each[0]
    )
    return f"{amount / unit:g}{suffix}"


def _time_label(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:g} ms"
    if seconds < 120:
        return f"{seconds:g} s"
    return f"{seconds / 60:g} min" if seconds < 7200 else f"{seconds / 3600:g} h"
