"""Pipelines, with what their runs say about them."""

from datetime import datetime

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import duration, require_fields, timestamp
from console.api.paging import Pager
from console.api.targets import named_environment
from pipelines import queries
from pipelines.rpc import declared_summary, description
from pipelines.tables.queries import drifted_tables_of
from runs.models import Materialization
from runs.schedules.queries import schedule_of
from runs.spend.messages import spend_message
from runs.spend.months import spend_of
from runs.track_records import TrackRecord, track_records


def list_pipelines(
    request: messages.ListPipelinesRequest, *, actor: Actor, now: datetime
) -> messages.ListPipelinesResponse:
    environment = named_environment(request.project, request.environment, Permission.READ, actor)
    pager = Pager(request)
    pipelines = queries.declared_pipelines(environment).filter(name__gt=pager.after or "")
    page, token = pager.page(pipelines.select_related("schedule"), lambda pipeline: pipeline.name)
    summaries = [_summary(record) for record in track_records(page, now=now)]
    return messages.ListPipelinesResponse(pipelines=summaries, next_page_token=token)


def get_pipeline(
    request: messages.GetPipelineRequest, *, actor: Actor, now: datetime
) -> messages.GetPipelineResponse:
    environment = named_environment(request.project, request.environment, Permission.READ, actor)
    require_fields(request, "name")
    pipeline = queries.get_pipeline(environment, request.name)
    (record,) = track_records([pipeline], now=now)
    response = description(pipeline, _summary(record))
    response.spend = spend_message(spend_of([pipeline], now)[0])
    response.drift = [
        messages.TableDrift(
            table=table.name,
            differences=table.drift,
            reason=table.drift_reason,
            first_seen_at=timestamp(table.drifted_at),
        )
        for table in drifted_tables_of(pipeline)
    ]
    return response


def list_asset_materializations(
    request: messages.ListAssetMaterializationsRequest, *, actor: Actor, now: datetime
) -> messages.ListAssetMaterializationsResponse:
    environment = named_environment(request.project, request.environment, Permission.READ, actor)
    require_fields(request, "pipeline")
    pipeline = queries.get_pipeline(environment, request.pipeline)
    pager = Pager(request)
    assets = sorted(asset.name for asset in pipeline.plan.assets if asset.name > (pager.after or ""))
    page, token = pager.page(assets, lambda name: name)
    writes = Materialization.objects.filter(environment=environment, asset__in=page)
    materializations = [
        messages.AssetMaterialization(asset=write.asset, run_id=str(write.run_id), at=timestamp(write.at))
        for write in sorted(writes, key=lambda write: write.asset)
    ]
    return messages.ListAssetMaterializationsResponse(
        materializations=materializations, next_page_token=token
    )


def _summary(record: TrackRecord) -> messages.PipelineSummary:
    summary = declared_summary(record.pipeline)
    if schedule := schedule_of(record.pipeline):
        summary.paused, summary.next_run_at = schedule.is_paused, timestamp(schedule.next_run_at)
    summary.recent_statuses = [
        messages.RunStatus[run.status.upper()] for run in reversed(record.strip) if run
    ]
    summary.succeeded_30d, summary.finished_30d = record.succeeded, record.finished
    summary.median_duration = duration(record.median_duration)
    if record.last_run:
        summary.latest_status = summary.recent_statuses[0]
        summary.latest_run_at = timestamp(record.last_run_at)
    return summary
