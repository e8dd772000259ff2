"""The metrics of holds, which `runs.operations.scraping` finds by this module's name."""

from collections.abc import Iterator

from holds.models import Hold
from runs.operations.scraping import PLACE, Gauge, Scope


def gauges(scope: Scope) -> Iterator[Gauge]:
    holds = list(Hold.objects.in_force(scope.now).values_list("project__slug", "environment"))
    counts: dict[tuple[str, ...], float] = {
        place: sum(
            slug in (None, place[0]) and environment_id in (None, pk) for slug, environment_id in holds
        )
        for pk, place in scope.places.items()
    }
    yield Gauge("holds_in_force", "Emergency holds on all or part of the environment.", PLACE, counts)
