"""The runs whose failure still stands. Each query does a few index lookups for each pipeline or table."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Count, Exists, Max, OuterRef, Q, Subquery

from console.projects.models import Environment
from pipelines.models import Pipeline, PipelineVersion
from pipelines.tables.models import Table
from runs.models import Attempt, Materialization, PartitionResult, Run, Task
from runs.states import UNFINISHED, RunStatus, TaskStatus

_FAILED = (RunStatus.FAILED, RunStatus.TIMED_OUT)


@dataclass(frozen=True)
class Failure:
    run_id: UUID
    pipeline_id: int
    finished_at: datetime
    other_partitions: int = 0  # of its pipeline, which have failed too


# Built once, because Django takes longer to build these than the database takes to answer them.
# Excluding statuses keeps the database on the index of numbers, where it stops at the first match.
_JUDGED = (
    Run.objects.filter(pipeline=OuterRef("pk"))
    .exclude(status__in=[*UNFINISHED, RunStatus.CANCELLED])
    .order_by("-number")
)
_DECISIVE = _JUDGED.exclude(Q(status=RunStatus.SUCCEEDED) & ~Q(assets=[]))
_LAST_FAILURES = (
    Pipeline.objects.alias(last=Subquery(_DECISIVE.values("status")[:1]))
    .filter(last__in=_FAILED, removed_at=None)
    .values_list(Subquery(_DECISIVE.values("pk")[:1]), flat=True)
)
_DONE_SINCE = Task.objects.filter(
    run__pipeline=OuterRef(OuterRef("pipeline")),
    run__number__gt=OuterRef(OuterRef("number")),
    name=OuterRef("name"),
    status=TaskStatus.SUCCEEDED,
)
_UNDONE = Task.objects.filter(~Exists(_DONE_SINCE), run=OuterRef("pk")).exclude(
    status__in=[TaskStatus.SUCCEEDED, TaskStatus.SKIPPED]
)
_STANDINGS = Run.objects.values(
    "pk", "pipeline", "assets", "status", "partition_key", "finished_at", stands=Exists(_UNDONE)
)


def standing_failures(environment: Environment) -> list[Failure]:
    """At most one for each pipeline, the newest first."""
    newest: dict[int, Failure] = {}
    found = [*_failed_partitions(environment), *_failed_wholes(environment)]
    for failure in sorted(found, key=lambda failure: failure.finished_at, reverse=True):
        newest.setdefault(failure.pipeline_id, failure)
    return list(newest.values())


def _failed_wholes(environment: Environment) -> Iterator[Failure]:
    """Among runs with no partition. A run of some assets speaks only for those assets."""
    found = list(_STANDINGS.filter(pk__in=list(_LAST_FAILURES.filter(environment=environment))))
    # A failure of some assets, since put right, must not hide an earlier one of the whole pipeline.
    if partial := [run["pipeline"] for run in found if run["assets"]]:
        last_whole = Subquery(_JUDGED.filter(assets=[]).values("pk")[:1])
        earlier = Pipeline.objects.filter(pk__in=partial).values_list(last_whole, flat=True)
        found += _STANDINGS.filter(pk__in=list(earlier))
    return (
        Failure(run["pk"], run["pipeline"], run["finished_at"])
        for run in found
        if run["finished_at"] and run["stands"] and run["status"] in _FAILED and not run["partition_key"]
    )


def _failed_partitions(environment: Environment) -> list[Failure]:
    """For each pipeline, the run of its last failed partition, and how many others there are."""
    failed = PartitionResult.objects.filter(
        status=RunStatus.FAILED, pipeline__environment=environment, pipeline__removed_at=None
    )
    groups = list(
        failed.values_list("pipeline__version", "partitioning").annotate(count=Count("pk"), last=Max("pk"))
    )
    if not groups:
        return []
    versions = PipelineVersion.objects.in_bulk([version_id for version_id, *_ in groups])
    counts = {
        last: count
        for version_id, partitioning, count, last in groups
        if versions[version_id].plan.partitioning == partitioning
    }
    columns = ("pk", "run", "pipeline", "run__finished_at")
    results = PartitionResult.objects.filter(pk__in=counts).values_list(*columns)
    return [
        Failure(run_id, pipeline_id, finished_at, counts[pk] - 1)
        for pk, run_id, pipeline_id, finished_at in results
        if finished_at
    ]


def first_errors(run_ids: Collection[UUID]) -> dict[UUID, Attempt]:
    """For each run, the last attempt of the first task that failed."""
    tasks = Task.objects.filter(run__in=run_ids, status__in=[TaskStatus.FAILED, TaskStatus.TIMED_OUT])
    attempts = Attempt.objects.filter(task__in=tasks).select_related("task")
    attempts = attempts.only("message", "error_class", "task__run", "task__name")
    return {attempt.task.run_id: attempt for attempt in attempts.order_by("-task__position", "number")}


def flawed_writes(environment: Environment) -> list[tuple[UUID, str]]:
    """The run and the table of each latest write that was published with a failing check, newest first."""
    declared = Table.objects.filter(environment=environment, removed_at=None).values("name")
    writes = Materialization.objects.filter(is_flawed=True, environment=environment, asset__in=declared)
    return list(writes.order_by("-at").values_list("run", "asset"))
