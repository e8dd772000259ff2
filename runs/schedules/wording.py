"""A schedule in words."""

from functools import lru_cache

from cron_descriptor import Options, get_description

from pipelines.spec.cron import parse_cron
from pipelines.spec.fires import fields_of
from pipelines.spec.plans import SchedulePlan
from runs.schedules.models import Schedule

_CATCHUP = {"latest": "Runs the newest", "all": "Runs the newest five", "none": "Runs none"}


@lru_cache(maxsize=1024)
def cron_in_words(cron: str) -> str:
    fields = fields_of(cron)
    words = get_description(" ".join(fields), Options(use_24hour_time_format=True, locale_code="en_US"))
    if fields[2:] == ["*", "*", "*"] and fields[0].isdigit() and fields[1].replace(",", "").isdigit():
        return words.replace("At ", "Every day at ", 1)
    return words.replace(", only on ", " on ").replace(", only in ", " in ")


def day_rule(cron: str) -> str:
    """How the two day fields combine, if both are set."""
    _, _, days, _, weekdays = fields_of(cron)
    if "*" in (days, weekdays):
        return ""
    if parse_cron(cron).either_day_matches:
        return "It fires when either the day of the month or the day of the week matches."
    return "Both the day of the month and the day of the week must match, because one starts with *."


def full_description(cron: str) -> str:
    rule = day_rule(cron)
    return f"{cron_in_words(cron)}. {rule}" if rule else cron_in_words(cron)


def why_in_its_state(schedule: Schedule) -> str:
    if schedule.paused_override is not None:
        done, in_git = ("Paused", "active") if schedule.paused_override else ("Resumed", "paused")
        return f"{done} by {schedule.overridden_by}, overriding git, where it is {in_git}."
    if schedule.paused_in_git:
        return "Paused in git."
    if schedule.next_fire_at is None:
        return f"It never fires: the clocks of {schedule.timezone} skip every time that it names."
    return "Active in git."


def catchup_in_words(plan: SchedulePlan) -> str:
    return _CATCHUP[plan.catchup]


def overlap_in_words(plan: SchedulePlan) -> str:
    return {
        "skip": "Skips the tick",
        "queue": f"Queues up to {plan.max_queued_runs}",
        "cancel_previous": "Cancels the earlier run",
    }[plan.overlap]
