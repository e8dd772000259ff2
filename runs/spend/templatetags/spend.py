from django import template

from runs.spend import rates
from runs.timelines import Timeline

register = template.Library()


@register.filter
def estimated_usd(timeline: Timeline) -> float | None:
    return rates.price_of(attempt for row in timeline.rows for attempt in row.attempts)


@register.filter
def dollars(amount: float | None) -> str:
    return "\N{EN DASH}" if amount is None else rates.dollars(amount)
