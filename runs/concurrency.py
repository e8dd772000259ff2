"""Which of a pipeline's runs may be in flight together."""

from collections.abc import Sequence

from django.urls import reverse

from pipelines.models import Pipeline
from pipelines.spec.partitions import partitions_of
from runs.gates import Wait
from runs.models import PartitionResult, Run
from runs.states import IN_FLIGHT, RunStatus


class Lanes:
    """Asked about each waiting run in turn, oldest first, while admission changes their statuses."""

    def __init__(self, pipeline: Pipeline, unfinished: Sequence[Run]) -> None:
        self._pipeline = pipeline
        self._unfinished = unfinished

    def why_wait(self, run: Run) -> Wait | None:
        in_flight = [other for other in self._unfinished if other.status in IN_FLIGHT]
        earlier = [other for other in self._unfinished if other.number < run.number]
        for other in (*reversed(earlier), *in_flight):
            if _would_write_the_same_rows(run, other):
                what = (
                    f"partition {run.partition_key}"
                    if other.partition_key == run.partition_key != ""
                    else "a pipeline"
                )
                return _behind(other, f"{what} runs once at a time")
        if wait := self._for_the_past(run):
            return wait
        # A backfill paces its own runs, so they neither take a place here nor need one.
        competing = [other for other in in_flight if not other.backfill_id]
        schedule = self._pipeline.plan.schedule
        limit = schedule.max_concurrent_runs if schedule else 1
        if not run.backfill_id and len(competing) >= limit:
            return _behind(competing[0], f"the pipeline runs at most {limit} at a time")
        return None

    def _for_the_past(self, run: Run) -> Wait | None:
        plan = run.plan.partitions
        previous = partitions_of(plan).previous(run.partition_key) if plan and plan.depends_on_past else None
        if previous is None:
            return None
        for other in self._unfinished:
            if other.partition_key == previous:
                return _behind(other, f"partition {previous} must succeed first")
        result = PartitionResult.of(self._pipeline).filter(key=previous).select_related("run").first()
        if result and result.status == RunStatus.SUCCEEDED:
            return None
        reason = f"Waiting for partition {previous} to succeed, because of dependsOnPast."
        if result:
            return Wait("past", f"{reason} Repair run #{result.run.number}.", result.run.get_absolute_url())
        environment = self._pipeline.environment
        calendar = reverse(
            "pipeline-partitions", args=[environment.project.slug, environment.name, self._pipeline.name]
        )
        return Wait("past", f"{reason} Start or backfill it.", calendar)


def _would_write_the_same_rows(run: Run, other: Run) -> bool:
    if not run.partition_key or not other.partition_key or run.partition_key == other.partition_key:
        return True
    # After the declaration changes, a day and a month have different keys and yet overlap.
    return run.version_id != other.version_id and run.plan.partitioning != other.plan.partitioning


def _behind(run: Run, because: str) -> Wait:
    reason = f"Waiting for run #{run.number}, because {because}."
    return Wait("concurrency", reason, run.get_absolute_url(), blocking_run_id=str(run.pk))
