"""Which of the fires that are due get a run, when there are several or they are late."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pipelines.spec.fires import last_fires
from runs.schedules.models import Schedule

GRACE = timedelta(minutes=1)  # a fire seen sooner than this is on time, so a restart misses nothing
MOST_LISTED = 25  # one tick stands for all the fires before these

_RUNS_CAUGHT_UP = {"none": 0, "latest": 1, "all": 5}
_RULES = {
    "none": "catchup: none makes up no runs",
    "latest": "catchup: latest runs only the newest",
    "all": "catchup: all runs only the newest five",
}


@dataclass(frozen=True)
class Backlog:
    missed: list[tuple[datetime, str]]  # each with its reason; oldest first, and older than those to start
    to_start: list[datetime]
    late_until: datetime  # a fire at or before this is being caught up
    ignores_overlap: bool


def backlog_of(schedule: Schedule, catchup: str, now: datetime) -> Backlog:
    first, until = schedule.next_fire_at, now - schedule.delay
    assert first
    due = last_fires(schedule.cron, schedule.timezone, first=first, until=until, count=MOST_LISTED + 1)
    late_until = until - GRACE
    on_time = sum(fire > late_until for fire in due)
    to_start = due[::-1][: max(_RUNS_CAUGHT_UP[catchup], on_time)][::-1]
    reason = f"No scheduler saw it in time, and {_RULES[catchup]}."
    missed = [(fire, reason) for fire in due if fire not in to_start]
    if len(due) > MOST_LISTED and due[0] > first:
        missed[0] = due[0], f"This and every fire back to {first:%Y-%m-%d %H:%M} UTC: no scheduler saw them."
    return Backlog(missed, to_start, late_until, ignores_overlap=catchup == "all" and len(due) > on_time)
