"""Searching the logs of many runs. One step reads a bounded stretch of runs, and says where it stopped."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from uuid import UUID

from django.db.models import Q, QuerySet

from runs.models import LogLine, Run
from runs.paging import key_of, newest_first

MOST_RUNS = 200
MOST_TASKS = 750
MOST_LINES = 20_000
MOST_HITS = 50
LEVELS = {"warning": ("warning", "error"), "error": ("error",)}

_CONTEXT = 80  # characters before the match
_SHOWN = 400


@dataclass(frozen=True)
class Hit:
    line: LogLine
    run: Run
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Step:
    hits: list[Hit]  # the newest run first, and its lines in order
    runs_read: int
    back_to: datetime | None  # when the oldest of those was created
    older: str  # where the next step begins; empty if no run is left
    is_cut: bool = False  # one run has more hits than are shown


def search_logs(
    runs: QuerySet[Run], *, text: str, level: str, before: str, withheld: Callable[[Sequence[UUID]], Q]
) -> Step:
    """`withheld` says which lines of some runs are not even searched, since a hit would tell."""
    keys = list(
        newest_first(runs, before=before).values_list("created_at", "pk", "task_count")[: MOST_RUNS + 1]
    )
    within_bounds = sum(
        tasks <= MOST_TASKS for tasks in accumulate(count for _, _, count in keys[:MOST_RUNS])
    )
    ids = [run_id for _, run_id, _ in keys[: max(within_bounds, 1)]]
    while len(ids) > 1 and _lines_of(ids)[MOST_LINES:].exists():
        ids = ids[: len(ids) // 2]

    lines = _lines_of(ids).exclude(withheld(ids)).filter(text__icontains=text)
    if level:
        lines = lines.filter(level__in=LEVELS[level])
    in_order = lines.order_by("-attempt__task__run__created_at", "-attempt__task__run_id", "pk")
    found = list(in_order.values_list("pk", "attempt__task__run")[: MOST_HITS + 1])
    is_cut = False
    if len(found) > MOST_HITS:
        # The step ends between two runs, so that the next repeats and misses no line.
        _, overflowing = found.pop()
        is_cut = found[0][1] == overflowing
        ids = ids[: ids.index(overflowing) + is_cut]
        found = [(pk, run_id) for pk, run_id in found if is_cut or run_id != overflowing]
    if not ids:
        return Step([], 0, None, "")
    created_at, run_id, _ = keys[len(ids) - 1]
    older = key_of(created_at, run_id) if len(keys) > len(ids) else ""
    return Step(_hits(found, text), len(ids), created_at, older, is_cut)


def _lines_of(run_ids: Sequence[UUID]) -> QuerySet[LogLine]:
    return LogLine.objects.filter(attempt__task__run__in=run_ids)


def _hits(found: Sequence[tuple[int, UUID]], text: str) -> list[Hit]:
    lines = LogLine.objects.select_related("attempt__task").only(
        "at", "level", "text", "attempt__number", "attempt__task__name"
    )
    by_id = lines.in_bulk([pk for pk, _ in found])
    runs = Run.objects.select_related("pipeline").only("number", "pipeline__name")
    runs_by_id = runs.in_bulk({run_id for _, run_id in found})
    return [
        Hit(by_id[pk], runs_by_id[run_id], *_around(by_id[pk].text, text))
        for pk, run_id in found
        if pk in by_id and run_id in runs_by_id  # retention may have just removed it
    ]


def _around(line: str, text: str) -> tuple[str, str, str]:
    match = re.search(re.escape(text), line, re.IGNORECASE)
    start, end = match.span() if match else (0, 0)
    before = line[:start] if start <= _CONTEXT else "…" + line[start - _CONTEXT : start]
    after = line[end:] if len(line) - end <= _SHOWN else line[end : end + _SHOWN] + "…"
    return before, line[start:end], after
