"""What holds are doing to runs, and what one would do if it were placed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q

from console.accounts.actors import Actor
from holds.actions import may_release
from holds.models import Hold
from pipelines.models import Pipeline
from runs.models import Run
from runs.states import WAITING, RunStatus

_RUNS_NAMED = 3


@dataclass(frozen=True)
class Standing:
    hold: Hold
    runs_held: int
    may_release: bool


@dataclass(frozen=True)
class Forecast:
    pipelines: int
    waiting: int
    in_flight: int
    outlasted: int  # waiting runs whose queueTimeout ends before the hold would
    first_outlasted: list[Run]


def standings(holds: Iterable[Hold], actor: Actor) -> list[Standing]:
    """A run under two holds counts for both, since it takes the end of both to free it."""
    holds = list(holds)
    held = Run.objects.filter(actor.sees("project"), status=RunStatus.HELD)
    counts = (
        list(held.values_list("project", "environment", "pipeline").annotate(Count("pk"))) if holds else []
    )
    return [
        Standing(
            hold,
            runs_held=sum(
                count
                for project, environment, pipeline, count in counts
                if hold.project_id in (None, project)
                and hold.environment_id in (None, environment)
                and hold.pipeline_id in (None, pipeline)
            ),
            may_release=may_release(hold, actor),
        )
        for hold in holds
    ]


def forecast(draft: Hold, *, until: datetime) -> Forecast:
    scope = {
        "environment__project": draft.project_id,
        "environment": draft.environment_id,
        "pk": draft.pipeline_id,
    }
    pipelines = Pipeline.objects.filter(**{name: pk for name, pk in scope.items() if pk})
    in_flight = (RunStatus.ADMITTED, RunStatus.RUNNING)
    outlasted = Q(status__in=WAITING, deadline__lte=until)
    # Through the pipelines, because the index on status has them, and a scope's own index has every old run.
    runs = Run.objects.filter(status__in=(*WAITING, *in_flight), pipeline__in=pipelines)
    counts = runs.aggregate(
        waiting=Count("pk", filter=Q(status__in=WAITING)),
        in_flight=Count("pk", filter=Q(status__in=in_flight)),
        outlasted=Count("pk", filter=outlasted),
    )
    first = runs.filter(outlasted).select_related("pipeline").order_by("deadline")[:_RUNS_NAMED]
    return Forecast(
        pipelines=pipelines.filter(removed_at=None).count(), first_outlasted=list(first), **counts
    )
