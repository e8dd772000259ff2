"""Whether each table is as fresh as its consumers need it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import DateTimeField, ExpressionWrapper, F, OuterRef, Prefetch, Subquery
from django.db.models.functions import Coalesce

from console.projects.models import Environment
from pipelines.models import Pipeline
from pipelines.tables.models import Table, TableUse
from runs.models import Materialization
from runs.streams.models import Stream


@dataclass(frozen=True)
class Freshness:
    environment: Environment
    table: str
    writer: Pipeline | None
    consumer: str  # the most demanding one
    wanted: timedelta
    written_at: datetime | None
    stale_at: datetime  # for a table never written, counted from when the need was declared


_LATEST_WRITE = Materialization.objects.filter(environment=OuterRef("environment"), asset=OuterRef("name"))
_STREAMED = Stream.objects.filter(
    environment=OuterRef("environment"), table=OuterRef("name"), written_at__isnull=False
)
_WRITTEN_AT = Coalesce(
    Subquery(_STREAMED.order_by("-written_at").values("written_at")[:1]), Subquery(_LATEST_WRITE.values("at"))
)
_STALE_AT = Coalesce("written_at", "needed_since") + F("fresh_within")
_NEEDED_TABLES = (
    Table.objects.filter(removed_at=None, fresh_within__isnull=False)
    .annotate(written_at=_WRITTEN_AT)
    .annotate(stale_at=ExpressionWrapper(_STALE_AT, DateTimeField()))
    .select_related("environment__project")
    .prefetch_related(Prefetch("uses", TableUse.objects.filter(writes=True).select_related("pipeline")))
    .defer("plan_json")
    .order_by("stale_at", "name")
)


def stale_tables(environment: Environment | None, *, now: datetime) -> list[Freshness]:
    """In one environment, or in all. The longest stale comes first."""
    tables = _NEEDED_TABLES.filter(stale_at__lte=now)
    if environment:
        tables = tables.filter(environment=environment)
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
