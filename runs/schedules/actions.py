from datetime import datetime

from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import FailedPrecondition
from pipelines.models import Pipeline
from runs import admission
from runs.schedules.models import Schedule
from runs.schedules.queries import schedule_of


@transaction.atomic
def set_paused(pipeline: Pipeline, paused: bool, *, actor: Actor, now: datetime) -> Schedule:
    """Override git's `paused`, or end the override by agreeing with git. Repeating it changes nothing."""
    project = pipeline.environment.project
    actor.require(Permission.RUN, project)
    schedule = schedule_of(admission.lock_pipeline(pipeline.pk))
    if schedule is None:
        raise FailedPrecondition(f"{pipeline.name} has no schedule. Add schedule.cron to its pipeline.yaml.")
    if schedule.is_paused == paused:
        return schedule
    if paused == schedule.paused_in_git:
        schedule.follow_git()
    else:
        schedule.paused_override, schedule.overridden_by, schedule.overridden_at = paused, actor.name, now
    schedule.continue_after(now)
    schedule.save()
    action, target = "schedule.pause" if paused else "schedule.resume", f"{pipeline.environment}/{pipeline}"
    record(actor, action, project, target, paused_in_git=schedule.paused_in_git)
    return schedule
