from datetime import timedelta
from typing import Any

from django import template

from holds import effects
from holds.actions import EXPIRY
from holds.caps import caps_reached
from holds.models import Hold
from holds.queries import longest_holds_on, visible_holds
from pipelines.models import Pipeline
from runs.spend.months import Spend

register = template.Library()


@register.simple_tag(takes_context=True)
def holds_in_force(context: Any) -> list[effects.Standing]:
    request = context["request"]
    return effects.standings(visible_holds(request.actor).in_force(request.now), request.actor)


@register.simple_tag(takes_context=True)
def longest_hold_on(context: Any, pipeline: Pipeline) -> Hold | None:
    return longest_holds_on([pipeline], context["request"].now).get(pipeline.pk)


@register.simple_tag(takes_context=True)
def cap_reached_by(context: Any, pipeline: Pipeline) -> Spend | None:
    return next(iter(caps_reached([pipeline], context["request"].now)), None)


@register.filter
def ending(hold: Hold) -> str:
    """The status of a hold that is no longer in force. It may have expired before the scheduler says so."""
    return "expired" if hold.released_by in ("", EXPIRY.principal) else "released"


@register.filter
def lasted(hold: Hold) -> timedelta:
    return (hold.released_at or hold.expires_at) - hold.placed_at
