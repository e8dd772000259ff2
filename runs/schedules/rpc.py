"""The API's calls about schedules."""

from datetime import datetime

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import duration, moment, require_fields, timestamp
from console.api.paging import Pager
from console.api.targets import named_environment, named_project
from pipelines.models import Pipeline
from pipelines.queries import get_pipeline
from runs.schedules import queries, wording
from runs.schedules.models import Tick
from runs.schedules.previews import USUAL_COUNT, preview


def get_pipeline_schedule(
    request: messages.GetPipelineScheduleRequest, *, actor: Actor, now: datetime
) -> messages.GetPipelineScheduleResponse:
    pipeline = _named_pipeline(request, actor)
    return messages.GetPipelineScheduleResponse(schedule=schedule_message(pipeline, now=now))


def preview_schedule(
    request: messages.PreviewScheduleRequest, *, actor: Actor, now: datetime
) -> messages.PreviewScheduleResponse:
    named_project(request.project, Permission.READ, actor)
    require_fields(request, "cron")
    after = now if request.after is None else moment(request.after)
    fires = preview(request.cron, request.timezone, after=after, count=request.count or USUAL_COUNT)
    return preview_message(request.cron, fires)


def list_schedule_ticks(
    request: messages.ListScheduleTicksRequest, *, actor: Actor, now: datetime
) -> messages.ListScheduleTicksResponse:
    ticks = queries.ticks_of(_named_pipeline(request, actor))
    pager = Pager(request)
    if pager.after:
        ticks = ticks.filter(scheduled_for__lt=pager.after)
    page, token = pager.page(ticks, lambda tick: tick.scheduled_for.isoformat())
    return messages.ListScheduleTicksResponse(ticks=list(map(tick_message, page)), next_page_token=token)


def schedule_message(pipeline: Pipeline, *, now: datetime) -> messages.PipelineSchedule:
    schedule, plan = queries.schedule_of(pipeline), pipeline.plan.schedule
    if schedule is None or plan is None:
        reason = "The pipeline declares no schedule."
        return messages.PipelineSchedule(pipeline=pipeline.name, state="none", reason=reason)
    return messages.PipelineSchedule(
        pipeline=pipeline.name,
        state="paused" if schedule.is_paused else "active",
        reason=wording.why_in_its_state(schedule),
        cron=schedule.cron,
        timezone=schedule.timezone,
        description=wording.full_description(schedule.cron),
        catchup=plan.catchup,
        overlap=plan.overlap,
        max_concurrent_runs=plan.max_concurrent_runs,
        max_queued_runs=plan.max_queued_runs,
        delay=duration(schedule.delay),
        paused_in_git=schedule.paused_in_git,
        paused_override=schedule.paused_override,
        next_run_at=timestamp(schedule.next_run_at),
        next_fires=_fire_messages(queries.next_fires(schedule, now)),
    )


def preview_message(cron: str, fires: list[datetime]) -> messages.PreviewScheduleResponse:
    description = wording.full_description(cron)
    return messages.PreviewScheduleResponse(fires=_fire_messages(fires), description=description)


def tick_message(tick: Tick) -> messages.ScheduleTick:
    return messages.ScheduleTick(
        scheduled_for=timestamp(tick.scheduled_for),
        outcome=tick.outcome,
        reason=tick.reason,
        run_id=str(tick.run_id or ""),
        blocking_run_id=str(tick.blocking_run_id or ""),
        decided_at=timestamp(tick.decided_at),
    )


def _fire_messages(fires: list[datetime]) -> list[messages.ScheduleFire]:
    return [messages.ScheduleFire(at=timestamp(fire)) for fire in fires]


def _named_pipeline(
    request: messages.GetPipelineScheduleRequest | messages.ListScheduleTicksRequest, actor: Actor
) -> Pipeline:
    environment = named_environment(request.project, request.environment, Permission.READ, actor)
    require_fields(request, "pipeline")
    return get_pipeline(environment, request.pipeline)


CALLS = {
    "GetPipelineSchedule": get_pipeline_schedule,
    "PreviewSchedule": preview_schedule,
    "ListScheduleTicks": list_schedule_ticks,
}
