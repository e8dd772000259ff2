from typing import Any

from django import template

from pipelines.models import Pipeline
from runs.spend import rates
from runs.spend.months import Spend, spend_of
from runs.timelines import Timeline

register = template.Library()


@register.simple_tag(takes_context=True)
def spend_this_month(context: Any, pipeline: Pipeline) -> Spend:
    return spend_of([pipeline], context["request"].now)[0]


@register.filter
def estimated_usd(timeline: Timeline) -> float | None:
    return rates.price_of(attempt for row in timeline.rows for attempt in row.attempts)


@register.filter
def dollars(amount: float | None) -> str:
    return "\N{EN DASH}" if amount is None else rates.dollars(amount)
