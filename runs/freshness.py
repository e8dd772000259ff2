"""Whether each table is as fresh as its consumers need it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from console.projects.models import Environment
from pipelines.models import Pipeline


@dataclass(frozen=True)
class Freshness:
    environment: Environment
    table: str
    writer: Pipeline | None
    consumer: str  # the most demanding one
    wanted: timedelta
    written_at: datetime | None
    stale_at: datetime  # for a table never written, counted from when the need was declared


def stale_tables(environment: Environment | None, *, now: datetime) -> list[Freshness]:
    """In one environment, or in all."""
    return []
