"""Which run to compare another with, and how their parameters and their tasks differ."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q

from runs.models import Attempt, CheckResult, Run, Task
from runs.states import RunStatus, TaskStatus

_SUCCESSES_SEARCHED = 2000
_NOTABLE_RATIO = 2
_NOTABLE_TIME = timedelta(seconds=1)


@dataclass(frozen=True)
class ParameterPair:
    name: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    verdict: str  # differs, unknown or same


@dataclass(frozen=True)
class Work:
    """A task as one run left it."""

    status: str
    attempt: Attempt | None  # the last; for a task that a repair skipped, that of the run which did it
    checks: dict[str, CheckResult]

    @property
    def rows(self) -> int | None:
        return self.attempt.rows if self.attempt else None

    @property
    def duration(self) -> timedelta | None:
        return self.attempt.duration if self.attempt else None

    @property
    def engine(self) -> str:
        return self.attempt.engine if self.attempt else ""


@dataclass(frozen=True)
class TaskPair:
    name: str
    before: Work
    after: Work

    @property
    def has_failed(self) -> bool:
        return self.after.status in (TaskStatus.FAILED, TaskStatus.TIMED_OUT)

    @property
    def row_change(self) -> str:
        before, after = self.before.rows, self.after.rows
        return "" if before is None or after is None or before == after else f"{after - before:+,}"

    @property
    def pace_change(self) -> str:
        """No two runs take the same time, so only a large difference counts."""
        before, after = self.before.duration, self.after.duration
        if not before or not after or abs(after - before) < _NOTABLE_TIME:
            return ""
        ratio = max(before, after) / min(before, after)
        if ratio < _NOTABLE_RATIO or (self.has_failed and after < before):
            return ""
        return f"{ratio:.1f}\N{MULTIPLICATION SIGN} {'slower' if after > before else 'faster'}"

    @property
    def has_another_engine(self) -> bool:
        return bool(self.before.engine and self.after.engine) and self.before.engine != self.after.engine

    @property
    def checks(self) -> list[tuple[CheckResult | None, CheckResult, bool]]:
        """Each that ran this time, with the earlier one and whether they differ. Those that do are first."""
        pairs = [(self.before.checks.get(name), new) for name, new in self.after.checks.items()]
        judged = [
            (old, new, not old or (old.passed, old.figure) != (new.passed, new.figure)) for old, new in pairs
        ]
        return sorted(judged, key=lambda each: (each[1].passed, not each[2]))

    @property
    def has_other_figures(self) -> bool:
        checks_differ = any(differs for _, _, differs in self.checks)
        return bool(self.row_change or self.pace_change or self.has_another_engine or checks_differ)

    @property
    def differs(self) -> bool:
        done = (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED)
        return self.has_other_figures or self.before.status not in done or self.after.status not in done


def last_good_run(run: Run) -> Run | None:
    """The last earlier success that had all of this run's assets: of its partition, or else of any."""
    successes = Run.objects.filter(status=RunStatus.SUCCEEDED, pipeline=run.pipeline_id)
    if run.finished_at:
        successes = successes.filter(finished_at__lte=run.finished_at)
    recent = successes.order_by("-finished_at").values("pk")[:_SUCCESSES_SEARCHED]
    fitting = Run.objects.filter(Q(assets=[]) | Q(assets=run.assets), pk__in=recent, number__lt=run.number)
    same_partition = Q(partition_key=run.partition_key)
    return fitting.alias(same=same_partition).order_by("-same", "-number").first()


def parameter_pairs(before: Run, after: Run) -> list[ParameterPair]:
    old, new = ({each["name"]: each for each in run.parameters} for run in (before, after))

    def verdict(name: str) -> str:
        if name not in old or name not in new or old[name]["type"] != new[name]["type"]:
            return "differs"
        if before.parameters_cleared_at or after.parameters_cleared_at:
            return "unknown"
        return "same" if old[name]["value"] == new[name]["value"] else "differs"

    pairs = [ParameterPair(name, old.get(name), new.get(name), verdict(name)) for name in sorted(old | new)]
    return sorted(pairs, key=lambda pair: ("differs", "unknown", "same").index(pair.verdict))


def task_pairs(before: Run, after: Run) -> list[TaskPair]:
    """Three queries. Failures come first, then other figures, then the tasks that did not run."""
    tasks = list(Task.objects.filter(run__in=[before, after]).order_by("position"))
    doers = {before.pk, after.pk, *(task.done_by_id for task in tasks if task.done_by_id)}
    attempts = Attempt.objects.filter(task__run__in=doers).select_related("task").order_by("number")
    last = {(attempt.task.run_id, attempt.task.name): attempt for attempt in attempts}
    checks: dict[int, dict[str, CheckResult]] = defaultdict(dict)
    for check in CheckResult.objects.filter(attempt__task__run__in=doers).defer("sample_rows"):
        checks[check.attempt_id][check.name] = check

    def work_of(run: Run) -> dict[str, Work]:
        own = [
            (task, last.get((task.done_by_id or run.pk, task.name)))
            for task in tasks
            if task.run_id == run.pk
        ]
        return {task.name: Work(task.status, each, checks[each.pk] if each else {}) for task, each in own}

    old, new, absent = work_of(before), work_of(after), Work("", None, {})
    pairs = [TaskPair(name, old.get(name, absent), new.get(name, absent)) for name in new | old]
    return sorted(pairs, key=lambda pair: (not pair.has_failed, not pair.has_other_figures))
