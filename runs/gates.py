"""A gate says, by pipeline id, whose runs must wait and why. `settings.ADMISSION_GATES` lists them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pipelines.models import Pipeline, Readiness


@dataclass(frozen=True)
class Wait:
    kind: str
    reason: str  # a sentence
    link: str  # the cause's page
    hold_id: str = ""  # with a hold the run is held, and not merely queued
    placed_by: str = ""
    expires_at: str = ""
    hold_reason: str = ""
    blocking_run_id: str = ""


def tables_ready(pipelines: Sequence[Pipeline], now: datetime) -> dict[int, Wait]:
    return {
        pipeline.pk: Wait("tables", pipeline.readiness_reason, pipeline.get_absolute_url())
        for pipeline in pipelines
        if pipeline.readiness != Readiness.READY
    }
