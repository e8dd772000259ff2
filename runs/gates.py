"""A gate says why a pipeline's runs must wait, or returns None. `settings.ADMISSION_GATES` lists them."""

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


def tables_ready(pipeline: Pipeline, now: datetime) -> Wait | None:
    if pipeline.readiness == Readiness.READY:
        return None
    return Wait("tables", pipeline.readiness_reason, pipeline.get_absolute_url())
