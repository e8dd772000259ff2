"""The runs whose failure still stands. Each query does a few index lookups for each pipeline or table."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Subquery

from console.projects.models import Environment
from pipelines.models import Pipeline, PipelineVersion
from runs.models import Attempt, CheckResult, Materialization, PartitionResult, Run, Task
from runs.states import UNFINISHED, AttemptStatus, RunStatus, TaskStatus

_FAILED = (RunStatus.FAILED, RunStatus.TIMED_OUT)


@dataclass(frozen=True)
class Failure:
    run_id: UUID
    other_partitions: int = 0  # of its pipeline, which have failed too


def standing_failures(environment: Environment) -> list[Failure]:
    """At most one for each pipeline, the newest first."""
    pipelines = environment.pipelines.filter(removed_at=None)
    others = _failed_partitions(pipelines)
    failed = Run.objects.filter(pk__in=[*others, *_failed_wholes(pipelines)])
    newest: dict[int, Failure] = {}
    for pipeline_id, run_id in failed.order_by("-finished_at").values_list("pipeline", "pk"):
        newest.setdefault(pipeline_id, Failure(run_id, others.get(run_id, 0)))
    return list(newest.values())


def _failed_wholes(pipelines: QuerySet[Pipeline]) -> list[UUID]:
    """Among runs with no partition. A run of some assets speaks only for those assets."""
    # Excluding statuses keeps the database on the index of numbers, where it stops at the first match.
    judged = Run.objects.filter(pipeline=OuterRef("pk")).exclude(
        status__in=[*UNFINISHED, RunStatus.CANCELLED]
    )
    judged = judged.order_by("-number")
    decisive = judged.exclude(Q(status=RunStatus.SUCCEEDED) & ~Q(assets=[]))
    failing = pipelines.alias(last=Subquery(decisive.values("status")[:1])).filter(last__in=_FAILED)
    failed = Run.objects.filter(
        pk__in=list(failing.values_list(Subquery(decisive.values("pk")[:1]), flat=True))
    )
    found = list(failed.values_list("pk", "pipeline", "assets"))
    # A failure of some assets, since put right, must not hide an earlier one of the whole pipeline.
    partial = Pipeline.objects.filter(pk__in=[pipeline_id for _, pipeline_id, assets in found if assets])
    earlier = partial.values_list(Subquery(judged.filter(assets=[]).values("pk")[:1]), flat=True)

    written_since = Materialization.objects.filter(
        environment=OuterRef(OuterRef("environment")),
        asset=OuterRef("name"),
        at__gt=OuterRef(OuterRef("finished_at")),
    )
    undone = Task.objects.filter(~Exists(written_since), run=OuterRef("pk")).exclude(
        status__in=[TaskStatus.SUCCEEDED, TaskStatus.SKIPPED]
    )
    candidates = Run.objects.filter(pk__in=[*(run_id for run_id, _, _ in found), *earlier])
    return [
        run_id
        for run_id, status, key, stands in candidates.values_list(
            "pk", "status", "partition_key", Exists(undone)
        )
        if stands and status in _FAILED and not key
    ]


def _failed_partitions(pipelines: QuerySet[Pipeline]) -> dict[UUID, int]:
    """For each pipeline, the run of its last failed partition, and how many others there are."""
    failed = PartitionResult.objects.filter(status=RunStatus.FAILED, pipeline__in=pipelines)
    groups = list(
        failed.values_list("pipeline__version", "partitioning").annotate(count=Count("pk"), last=Max("pk"))
    )
    versions = PipelineVersion.objects.in_bulk([version_id for version_id, *_ in groups])
    counts = {
        last: count
        for version_id, partitioning, count, last in groups
        if versions[version_id].plan.partitioning == partitioning
    }
    results = PartitionResult.objects.filter(pk__in=counts).values_list("pk", "run")
    return {run_id: counts[pk] - 1 for pk, run_id in results}


def first_errors(run_ids: Collection[UUID]) -> dict[UUID, Attempt]:
    """For each run, the last attempt of the first task that failed."""
    tasks = Task.objects.filter(run__in=run_ids, status__in=[TaskStatus.FAILED, TaskStatus.TIMED_OUT])
    attempts = Attempt.objects.filter(task__in=tasks).select_related("task")
    return {attempt.task.run_id: attempt for attempt in attempts.order_by("-task__position", "number")}


def flawed_writes(environment: Environment) -> list[tuple[UUID, str]]:
    """The run and the table of each latest write that was published with a failing check, newest first."""
    failing = CheckResult.objects.filter(
        attempt__task__run=OuterRef("run"), attempt__task__name=OuterRef("asset"), passed=False
    ).exclude(attempt__status__in=set(AttemptStatus) - {AttemptStatus.SUCCEEDED})
    declared = environment.tables.filter(removed_at=None).values("name")
    writes = Materialization.objects.filter(Exists(failing), environment=environment, asset__in=declared)
    return list(writes.order_by("-at").values_list("run", "asset"))
