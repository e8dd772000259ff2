from datetime import datetime
from zoneinfo import ZoneInfo

from django import template
from django.utils import timezone

from runs.schedules import queries, wording

register = template.Library()

register.filter("schedule_of", queries.schedule_of)
register.filter("cron_in_words", wording.cron_in_words)


@register.filter
def day_in(moment: datetime, zone: str) -> str:
    """As "Sun, Mar 8"."""
    local = moment.astimezone(ZoneInfo(zone))
    year = "" if local.year == timezone.now().year else f" {local.year}"
    return f"{local:%a, %b} {local.day}{year}"


@register.filter
def time_in(moment: datetime, zone: str) -> str:
    """With the zone's abbreviation, which tells apart the two copies of a repeated hour."""
    return f"{moment.astimezone(ZoneInfo(zone)):%H:%M %Z}"
