"""Whether each table is as fresh as its consumers need it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import DateTimeField, ExpressionWrapper, F, OuterRef, Prefetch, Subquery
from django.db.models.functions import Coalesce

from console.projects.models import Environment
from pipelines.models import Pipeline
from pipelines.tables.models import Table, TableUse
from runs.models import Materialization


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
    """In one environment, or in all. The longest stale comes first."""
    latest = Materialization.objects.filter(environment=OuterRef("environment"), asset=OuterRef("name"))
    stale_at = Coalesce("written_at", "needed_since") + F("fresh_within")
    writers = TableUse.objects.filter(writes=True).select_related("pipeline")
    tables = (
        (environment.tables if environment else Table.objects)
        .filter(removed_at=None, fresh_within__isnull=False)
        .annotate(written_at=Subquery(latest.values("at")))
        .annotate(stale_at=ExpressionWrapper(stale_at, DateTimeField()))
        .filter(stale_at__lte=now)
        .select_related("environment__project")
        .prefetch_related(Prefetch("uses", writers))
        .defer("plan_json")
        .order_by("stale_at", "name")
    )
    return [
        Freshness(
            environment=table.environment,
            table=table.name,
            writer=next((use.pipeline for use in table.uses.all()), None),
            consumer=table.needs[0].name,
            wanted=table.fresh_within or timedelta(),
            written_at=table.written_at,
            stale_at=table.stale_at,
        )
        for table in tables
    ]
