"""A spend cap has no row: it is in force for as long as a pipeline's estimate is at its budget."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count

from console.accounts.actors import Actor
from pipelines.models import Pipeline
from runs.models import Run
from runs.spend.months import Spend, spend_of
from runs.states import RunStatus

CAP_ID_PREFIX = "spend-cap-"


@dataclass(frozen=True)
class CapStanding:
    spend: Spend
    runs_held: int


def caps_reached(pipelines: Iterable[Pipeline], now: datetime) -> list[Spend]:
    """A pipeline with no cap costs no query."""
    capped = [pipeline for pipeline in pipelines if pipeline.plan.monthly_budget_usd is not None]
    return [spend for spend in spend_of(capped, now) if spend.is_at_cap]


def caps_holding_runs(actor: Actor, now: datetime) -> list[CapStanding]:
    """A run under an emergency hold as well counts here too, since it takes the end of both to free it."""
    held = Run.objects.filter(actor.sees("project"), status=RunStatus.HELD)
    counts = dict(held.values_list("pipeline").annotate(Count("pk")))
    pipelines = Pipeline.objects.filter(pk__in=counts).select_related("environment__project")
    in_order = pipelines.order_by("environment__project__slug", "environment__name", "name")
    return [CapStanding(spend, counts[spend.pipeline.pk]) for spend in caps_reached(in_order, now)]
