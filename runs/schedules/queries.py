from datetime import datetime, timedelta
from itertools import islice

from django.db.models import QuerySet

from pipelines.models import Pipeline
from pipelines.spec.fires import fires_after
from runs.schedules.models import Schedule, Tick

_FIRES_SHOWN = 5


def schedule_of(pipeline: Pipeline) -> Schedule | None:
    """None unless one is declared. With `select_related("schedule")` it costs no query."""
    schedule: Schedule | None = getattr(pipeline, "schedule", None)
    return schedule if schedule and schedule.cron else None


def next_fires(schedule: Schedule, now: datetime) -> list[datetime]:
    """The next few, beginning with one that is waiting out its jitter. None while it is paused."""
    if schedule.next_fire_at is None:
        return []
    moment = max(now - schedule.delay, schedule.next_fire_at - timedelta(seconds=1))
    return list(islice(fires_after(schedule.cron, schedule.timezone, moment), _FIRES_SHOWN))


def ticks_of(pipeline: Pipeline) -> QuerySet[Tick]:
    return pipeline.ticks.select_related("run").order_by("-scheduled_for")
