"""Keeping schedules in step with the applied revision, whose transaction has locked the pipelines' rows."""

from datetime import datetime
from typing import Any

from django.dispatch import receiver

from console.projects.models import Environment
from pipelines.queries import declared_pipelines
from pipelines.signals import revision_applied
from pipelines.spec.fires import fields_of
from pipelines.spec.plans import SchedulePlan
from runs.schedules.models import Schedule, delay_of


@receiver(revision_applied)
def declare_schedules(environment: Environment, now: datetime, **kwargs: Any) -> None:
    schedules = Schedule.objects.filter(pipeline__environment=environment)
    known = {schedule.pk: schedule for schedule in schedules}
    changed = []
    for pipeline in declared_pipelines(environment):
        assert pipeline.version
        if plan := pipeline.version.plan.schedule:
            schedule = known.pop(pipeline.pk, None) or Schedule()
            schedule.pipeline = pipeline
            if _declare(schedule, plan, now):
                changed.append(schedule)
    every_field = [field.name for field in Schedule._meta.fields if not field.primary_key]
    Schedule.objects.bulk_create(
        changed, update_conflicts=True, unique_fields=["pipeline"], update_fields=every_field
    )
    # The rows stay, so that a pause outlives a folder that is briefly gone.
    withdrawn = [schedule.pk for schedule in known.values() if schedule.cron]
    Schedule.objects.filter(pk__in=withdrawn).update(cron="", next_fire_at=None, due_at=None)


def _declare(schedule: Schedule, plan: SchedulePlan, now: datetime) -> bool:
    """Whether it changed, and so must be saved."""
    declared = plan.cron, plan.timezone, plan.paused, delay_of(schedule.pipeline, plan.jitter)
    if declared == (schedule.cron, schedule.timezone, schedule.paused_in_git, schedule.delay):
        return False
    before = _what_decides_fires(schedule)
    schedule.cron, schedule.timezone, schedule.paused_in_git, schedule.delay = declared
    if schedule.paused_override == plan.paused:
        schedule.follow_git()
    if _what_decides_fires(schedule) == before:
        schedule.due_at = schedule.next_run_at
    else:
        schedule.continue_after(now)
    return True


def _what_decides_fires(schedule: Schedule) -> tuple[object, ...]:
    return fields_of(schedule.cron), schedule.timezone, schedule.is_paused
