"""What needs a person in an environment, most urgent first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core.paginator import Page, Paginator
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from console.accounts.actors import CLI, Actor
from console.errors import InvalidArgument
from console.pages import environment_url
from console.projects.models import Environment
from console.templatetags.quantities import counted, duration
from pipelines.models import Pipeline, Readiness, SyncState
from pipelines.queries import sync_state
from pipelines.tables.models import Table
from runs.freshness import Freshness, stale_tables
from runs.models import CheckResult, Run, run_url
from runs.overview import failures
from runs.schedules.catching_up import GRACE
from runs.schedules.models import Schedule
from runs.states import UNFINISHED, WAITING, AttemptStatus, RunStatus
from runs.withholding import Discretion

_IN_BRIEF = 5
_ON_A_PAGE = 50
# Django spends longer on each column of a query than on a few rows.
_RUNS = Run.objects.select_related("pipeline").only(
    *("pipeline__name", "environment", "version", "number", "partition_key"),
    *("status", "wait", "error_class", "created_at", "finished_at"),
)
_OF_A_CHECK = (
    *("name", "summary", "attempt__status", "attempt__finished_at", "attempt__task__name"),
    *(f"attempt__task__run__{field}" for field in ("pipeline__name", "environment", "version", "number")),
)


@dataclass(frozen=True)
class Concern:
    name: str
    link: str
    reason: str
    at: datetime | None = None
    tag: str = ""
    is_error: bool = False  # the reason is an engine's own words
    aside: str = ""
    aside_link: str = ""
    pipeline_id: int | None = None


@dataclass(frozen=True)
class Group:
    key: str
    title: str
    icon: str
    tone: str
    page: "Page[Any]"
    concerns: list[Concern]


class Attention:
    def __init__(self, environment: Environment, now: datetime, actor: Actor = CLI) -> None:
        self.environment, self.now = environment, now
        self.discretion = Discretion(actor)

    def groups(self, only: str = "", page_number: str | None = None) -> list[Group]:
        """The first few of each kind that has any; or with `only`, a page of that kind."""
        environment = self.environment
        kinds: dict[str, tuple[str, str, str, Any, Any]] = {
            "failed": ("Failed", "circle-x", "bad", self._find_failures, self._failures),
            "source": ("Not applied", "git-commit-horizontal", "bad", self._find_source, self._source),
            "late": ("Late", "alarm-clock", "warn", self._find_late, self._late),
            "waiting": ("Held or waiting", "circle-pause", "warn", self._find_waiting, self._waiting),
            "checks": (
                "Published with failing checks",
                "triangle-alert",
                "warn",
                self._find_flaws,
                self._flaws,
            ),
            "stale": ("Stale tables", "hourglass", "warn", self._find_stale, self._stale),
            "unready": ("Not ready", "circle-dashed", "warn", self._find_unready, self._unready),
            "drift": ("Drifted tables", "git-compare-arrows", "warn", self._find_drift, self._drift),
        }
        if only and only not in kinds:
            raise InvalidArgument(f"The overview of {environment} shows one of: {', '.join(kinds)}.")
        groups = []
        for key in [only] if only else kinds:
            title, icon, tone, find, describe = kinds[key]
            pages = Paginator(find(), _ON_A_PAGE if only else _IN_BRIEF)
            if pages.count:
                page = pages.get_page(page_number if only else 1)
                groups.append(Group(key, title, icon, tone, page, list(describe(list(page)))))
        return groups

    def _url(self, route: str, *arguments: object) -> str:
        return environment_url(route, self.environment, *arguments)

    def _find_failures(self) -> list[failures.Failure]:
        return failures.standing_failures(self.environment)

    def _failures(self, found: Sequence[failures.Failure]) -> Iterator[Concern]:
        runs = _RUNS.in_bulk([failure.run_id for failure in found])
        errors = failures.first_errors(runs)
        repairs = Run.objects.filter(parent__in=runs).values_list("parent", "pk", "number", "status")
        under_way = {
            parent_id: (f"Repair #{number} is {status}", run_url(run_id))
            for parent_id, run_id, number, status in repairs
            if status in UNFINISHED
        }
        for failure in found:
            if (run := runs.get(failure.run_id)) is None:  # retention has just removed it
                continue
            attempt, aside, aside_link = errors.get(run.pk), "", ""
            if run.pk in under_way:
                aside, aside_link = under_way[run.pk]
            elif failure.other_partitions:
                aside = f"{counted(failure.other_partitions, 'other partition')} failed too"
                aside_link = self._url("pipeline-partitions", run.pipeline.name)
            if attempt and run.status == RunStatus.FAILED:
                run.environment = self.environment
                message = self.discretion.error_of(run, attempt.task.name, attempt)
                reason = f"{attempt.task.name}: {_first_line(message) or attempt.error_class}"
            else:
                reason = (
                    "It went past its runTimeout." if run.status == RunStatus.TIMED_OUT else run.error_class
                )
            yield _about(run, reason, run.finished_at, is_error=True, aside=aside, aside_link=aside_link)

    def _find_source(self) -> list[SyncState]:
        state = sync_state(self.environment)
        return [state] if state and (state.error or (state.head and not state.head.applied)) else []

    def _source(self, states: Iterable[SyncState]) -> Iterator[Concern]:
        for state in states:
            if state.error or not state.head:
                yield Concern("The source cannot be read", self._url("revisions"), _first_line(state.error))
                continue
            errors = [finding for finding in state.head.findings if finding.severity == "error"]
            reason = "".join(f"{first.file}:{first.line}: {first.message}" for first in errors[:1])
            yield Concern(
                f"Commit {state.head} was refused", self._url("revisions"), reason, state.head.seen_at
            )

    def _find_late(self) -> list[tuple[str, datetime, str]]:
        """Schedules whose last fire started nothing and has not been made up for, or that nobody serves."""
        in_force = Schedule.objects.filter(pipeline__environment=self.environment, next_fire_at__isnull=False)
        suspects = in_force.filter(Q(next_fire_at__lt=self.now - GRACE) | ~Q(idle_reason=""))
        since = Run.objects.filter(pipeline=OuterRef("pk"), created_at__gt=OuterRef("last_fire_at"))
        late = []
        for name, next_at, delay, last_at, reason, made_up in suspects.values_list(
            "pipeline__name", "next_fire_at", "delay", "last_fire_at", "idle_reason", Exists(since)
        ):
            if next_at + delay < self.now - GRACE:
                late.append((name, next_at + delay, "It is due, and no scheduler has started it."))
            elif reason and not made_up:
                late.append((name, last_at, f"Its last tick started no run. {reason}"))
        return sorted(late, key=lambda each: (each[1], each[0]))

    def _late(self, late: Iterable[tuple[str, datetime, str]]) -> Iterator[Concern]:
        return (Concern(name, self._url("pipeline-schedule", name), reason, at) for name, at, reason in late)

    def _find_waiting(self) -> list[UUID]:
        unfinished = self.environment.runs.filter(status__in=UNFINISHED)
        # Sorted here: asked for them in order, a database may walk all of the environment's runs.
        waiting = unfinished.filter(Q(status__in=WAITING) | Q(wait__isnull=False))
        return [run_id for _, run_id in sorted(waiting.values_list("created_at", "pk"))]

    def _waiting(self, run_ids: Sequence[UUID]) -> Iterator[Concern]:
        for run in _RUNS.filter(pk__in=run_ids).order_by("created_at"):
            yield _about(
                run, run.wait["reason"] if run.wait else "It is about to be admitted.", run.created_at
            )

    def _find_flaws(self) -> list[tuple[UUID, str]]:
        return failures.flawed_writes(self.environment)

    def _flaws(self, writes: Sequence[tuple[UUID, str]]) -> Iterator[Concern]:
        checks = CheckResult.objects.filter(
            attempt__task__run__in={run_id for run_id, _ in writes}, passed=False
        )
        failing: dict[tuple[UUID, str], list[CheckResult]] = {}
        for check in checks.select_related("attempt__task__run__pipeline").only(*_OF_A_CHECK):
            if check.attempt.status == AttemptStatus.SUCCEEDED:
                failing.setdefault((check.attempt.task.run_id, check.attempt.task.name), []).append(check)
        for first, *others in (failing[write] for write in writes if write in failing):
            task = first.attempt.task
            task.run.environment = self.environment
            summary = "failed." if self.discretion.withholds(task.run, task.name) else first.summary
            more = f" (and {counted(len(others), 'more check')})" if others else ""
            yield Concern(
                task.name,
                f"{task.run.get_absolute_url()}?task={task.name}#checks",
                f"{first.name}: {summary}{more}",
                first.attempt.finished_at,
                tag=str(task.run),
                pipeline_id=task.run.pipeline_id,
            )

    def _find_stale(self) -> list[Freshness]:
        return stale_tables(self.environment, now=self.now)

    def _stale(self, tables: Iterable[Freshness]) -> Iterator[Concern]:
        for stale in tables:
            age = (
                f"Written {duration(self.now - stale.written_at)} ago"
                if stale.written_at
                else "Never written"
            )
            reason = f"{age}, and {stale.consumer} needs it within {duration(stale.wanted)}."
            yield Concern(stale.table, self._url("table", stale.table), reason, stale.stale_at)

    def _find_unready(self) -> QuerySet[Pipeline]:
        unready = self.environment.pipelines.filter(removed_at=None).exclude(readiness=Readiness.READY)
        return unready.order_by("readiness", "name")

    def _unready(self, pipelines: Iterable[Pipeline]) -> Iterator[Concern]:
        return (
            Concern(each.name, self._url("pipeline", each.name), each.readiness_reason) for each in pipelines
        )

    def _find_drift(self) -> QuerySet[Table]:
        drifted = self.environment.tables.filter(removed_at=None, drifted_at__isnull=False)
        return drifted.order_by(F("drifted_at").desc(), "name")

    def _drift(self, tables: Iterable[Table]) -> Iterator[Concern]:
        for table in tables:
            yield Concern(table.name, self._url("table", table.name), " ".join(table.drift), table.drifted_at)


def _about(run: Run, reason: str, at: datetime | None, **more: Any) -> Concern:
    return Concern(
        str(run), run.get_absolute_url(), reason, at, run.partition_key, pipeline_id=run.pipeline_id, **more
    )


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]
