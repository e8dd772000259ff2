"""Checking a backfill: everything that can be refused or foreseen before it has a run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime

from django.utils.crypto import salted_hmac

from console.errors import InvalidArgument
from pipelines.models import Pipeline
from pipelines.spec.partitions import Partitions, partitions_of
from runs import planning
from runs.backfills import estimates, unsafe_steps
from runs.backfills.models import Backfill, BackfillStatus
from runs.backfills.selection import Selection, selected_keys
from runs.backfills.standings import MISSING, Standing, declared_partitions, standings_of
from runs.planes import KnownPlanes

MOST_CONCURRENT = 32


def check(
    pipeline: Pipeline, selection: Selection, parameters: Mapping[str, str], limit: int | None, now: datetime
) -> Backfill:
    """A draft that is not yet saved. `limit` is maxConcurrent."""
    planning.require_startable(pipeline)
    plan = declared_partitions(pipeline)
    partitions, standings = partitions_of(plan), standings_of(pipeline)
    keys = selected_keys(selection, partitions, standings, now)
    planning.checked_values(pipeline.plan.parameters, parameters)
    limit = usual_limit(pipeline) if limit is None else limit
    if not 1 <= limit <= MOST_CONCURRENT:
        raise InvalidArgument.of("maxConcurrent", f"From 1 to {MOST_CONCURRENT} runs may go at a time.")
    warnings = estimates.warnings_about(pipeline, keys) + unsafe_steps.warnings_about(pipeline, keys)
    if plan.depends_on_past:
        _require_the_past(keys, partitions, standings)
        if limit > 1:
            warnings.append("Because of dependsOnPast, the partitions run one at a time, in order.")
        limit = 1
    estimated_duration, basis = estimates.estimate(pipeline, len(keys), limit)
    # The time is left out: every run that ends moves it a little, and no check could then be confirmed.
    checked = json.dumps([str(pipeline.version_id), keys, dict(parameters), limit], sort_keys=True)
    assert pipeline.version_id
    KnownPlanes().require(pipeline.version_id)
    return Backfill(
        pipeline=pipeline,
        version_id=pipeline.version_id,
        status=BackfillStatus.DRAFT,
        selection=asdict(selection),
        draft_keys=keys,
        first_key=keys[0],
        last_key=keys[-1],
        total=len(keys),
        parameters=dict(parameters),
        max_concurrent=limit,
        estimated_duration=estimated_duration,
        estimate_basis=basis,
        warnings=warnings,
        # Keyed, because a plain hash would let a reader guess parameter values.
        digest=salted_hmac("backfill", checked, algorithm="sha256").hexdigest()[:32],
        created_at=now,
    )


def usual_limit(pipeline: Pipeline) -> int:
    schedule = pipeline.plan.schedule
    return min(schedule.max_concurrent_runs, MOST_CONCURRENT) if schedule else 1


def _require_the_past(keys: Sequence[str], partitions: Partitions, standings: Mapping[str, Standing]) -> None:
    included = set(keys)
    for key in keys:
        previous = partitions.previous(key)
        if previous is None or previous in included:
            continue
        if standings.get(previous, MISSING).state not in ("succeeded", "running"):
            raise InvalidArgument(
                f"Because of dependsOnPast, {key} needs {previous}, which has not succeeded. Include it.",
                reason="past_not_succeeded",
            )
