"""Holds and spend caps, as sources of incidents."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Q, QuerySet

from holds.actions import EXPIRY
from holds.caps import caps_reached
from holds.models import Hold
from pipelines.models import Pipeline
from runs.alerts.incidents import Ending, Finding, Look, in_utc
from runs.alerts.models import Kind
from runs.models import Run
from runs.spend.rates import dollars
from runs.states import RunStatus

WARNING = timedelta(minutes=15)
_OVERLAP = timedelta(minutes=5)  # a release is committed after its time was read, by another machine's clock


def placed_holds(look: Look) -> Iterator[Finding]:
    lately = Q(released_at__gt=(look.previous or look.now) - _OVERLAP)
    for hold in _holds(Q(released_at=None) | lately | Q(pk__in=look.open_keys)):
        cancels = " Its active runs were cancelled." if hold.cancel_active else ""
        yield Finding(
            str(hold.pk),
            hold.pipeline or hold.environment or hold.project,
            f"A hold was placed on {hold}",
            f"{hold.placed_by_name} placed it: {hold.reason}\n"
            f"No run starts there until {in_utc(hold.expires_at)}, unless it is released.{cancels}",
            hold.get_absolute_url(),
            hold.placed_at,
            _ending(hold),
        )


def expiring_holds(look: Look) -> Iterator[Finding]:
    soon = Q(released_at=None, expires_at__range=(look.now, look.now + WARNING))
    for hold in _holds(soon | Q(pk__in=look.open_keys)):
        # Of a short hold, the first message has only just said when it expires.
        if hold.expires_at - hold.placed_at >= 2 * WARNING:
            yield Finding(
                str(hold.pk),
                hold.pipeline or hold.environment or hold.project,
                f"The hold on {hold} is about to expire",
                f"Its held runs go ahead at {in_utc(hold.expires_at)}. "
                "To keep them waiting, place another hold.\n"
                f"{hold.placed_by_name} placed it: {hold.reason}",
                hold.get_absolute_url(),
                hold.expires_at - WARNING,
                _ending(hold, shared_with=Kind.HOLD_PLACED),
            )


def reached_caps(look: Look) -> Iterator[Finding]:
    """Spend grows only by running. A cap that was lowered is found when it holds a run."""
    held = Run.objects.filter(status=RunStatus.HELD).values_list("pipeline", flat=True).distinct()
    suspects = {*look.pipelines_that_ran, *map(int, look.open_keys), *held}
    pipelines = Pipeline.objects.filter(pk__in=suspects, removed_at=None).select_related(
        "environment__project"
    )
    for spend in caps_reached(pipelines, look.now):
        pipeline, month_turns = spend.pipeline, ", or the month ends" if spend.cap_usd else ""
        yield Finding(
            str(pipeline.pk),
            pipeline,
            f"{pipeline.environment}/{pipeline} has reached its spend cap",
            f"The estimate for {spend.month} is {dollars(spend.usd)}, "
            f"and the cap is {dollars(spend.cap_usd or 0)}. "
            f"New runs are held until budget.monthlyUsd is raised{month_turns}.",
            f"{pipeline.get_absolute_url()}#spend",
            look.now,
        )


def _holds(which: Q) -> QuerySet[Hold]:
    return Hold.objects.filter(which).select_related("project", "environment__project", "pipeline")


def _ending(hold: Hold, shared_with: Kind | None = None) -> Ending | None:
    if hold.released_at is None:
        return None
    has_expired = hold.released_by == EXPIRY.principal
    text = "It expired." if has_expired else f"{hold.released_by_name} released it: {hold.release_reason}"
    return Ending(text, hold.released_at, hold.get_absolute_url(), shared_with)
