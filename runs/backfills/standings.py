"""Where each of a pipeline's partitions stands, whichever way its runs were started."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from console.errors import FailedPrecondition
from pipelines.models import Pipeline
from pipelines.spec.partitions import BadKey, Partitions
from pipelines.spec.plans import PartitionsPlan
from runs.models import PartitionResult
from runs.states import UNFINISHED

STATES = ("succeeded", "failed", "running", "missing")


class Standing(NamedTuple):
    state: str  # one of STATES
    run_id: UUID | None


MISSING = Standing("missing", None)


def declared_partitions(pipeline: Pipeline) -> PartitionsPlan:
    if plan := pipeline.plan.partitions:
        return plan
    raise FailedPrecondition(
        f"{pipeline.name} has no partitions. Declare spec.partitions first.", reason="not_partitioned"
    )


def standings_of(pipeline: Pipeline) -> dict[str, Standing]:
    """By key. A partition that is not here is missing."""
    # Read first, so that a run which ends between the two queries is still seen by one of them.
    unfinished = pipeline.runs.filter(status__in=UNFINISHED).order_by("-number")
    running = {key: Standing("running", run) for key, run in unfinished.values_list("partition_key", "pk")}
    results = PartitionResult.of(pipeline).values_list("key", "status", "run")
    return {key: Standing(status, run_id) for key, status, run_id in results} | running


def totals_of(standings: Mapping[str, Standing], partitions: Partitions, now: datetime) -> dict[str, int]:
    count, totals = partitions.count(now), Counter[str]()
    for key, standing in standings.items():
        try:
            totals[standing.state] += partitions.index(key) < count
        except BadKey:
            continue  # from before the declaration changed
    totals["missing"] = count - totals.total()
    return {state: totals[state] for state in STATES}
