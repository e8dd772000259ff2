"""What starts a pipeline without a person, and the partitions that its runs cover."""

from collections.abc import Sequence

from pipelines.spec.durations import spell_duration
from pipelines.spec.graph import find_cycles
from pipelines.spec.plans import AutomationPlan, PartitionsPlan, PipelinePlan, SchedulePlan
from pipelines.spec.rules.keys import refuse_keys, require_keys
from pipelines.spec.rules.scope import PipelineScope, refuse_past, refuse_repeats
from pipelines.spec.rules.tables import TIME_TYPES, check_column_type
from pipelines.spec.schema.pipeline import Partitions

MAX_WATCHES = 64


def compile_schedule(pipeline: PipelineScope) -> SchedulePlan | None:
    schedule, report = pipeline.spec.schedule, pipeline.report
    if schedule is None:
        return None
    plan = SchedulePlan(**{"cron": schedule.cron, **schedule.accepted()})
    if plan.max_concurrent_runs > 1 and not pipeline.spec.wrote("partitions"):
        message = "Two runs at once would both write the same tables."
        remedy = "Leave it at 1, or give the pipeline partitions."
        report.error(schedule.at("maxConcurrentRuns"), "concurrency-needs-partitions", message, remedy)
    if plan.overlap != "queue" and plan.max_queued_runs != SchedulePlan(cron="").max_queued_runs:
        refuse_keys(schedule, ("maxQueuedRuns",), "without overlap: queue", report)
    if (
        plan.overlap == "cancel_previous"
        and pipeline.spec.partitions
        and pipeline.spec.partitions.depends_on_past
    ):
        message = "cancel_previous would cancel the partition that dependsOnPast makes the new run wait for."
        report.error(schedule.at("overlap"), "field-not-applicable", message, "Use overlap: queue.")
    return plan


def compile_partitions(pipeline: PipelineScope) -> PartitionsPlan | None:
    partitions = pipeline.spec.partitions
    if partitions is None or not partitions.kind:
        return None
    if partitions.kind == "time":
        _check_time_partitions(partitions, pipeline)
    else:
        _check_static_partitions(partitions, pipeline)
    return PartitionsPlan(**partitions.accepted())


def _check_time_partitions(partitions: Partitions, pipeline: PipelineScope) -> None:
    report = pipeline.report
    require_keys(partitions, ("granularity", "start", "column"), "kind: time", report)
    refuse_keys(partitions, ("values",), "with kind: time", report)
    is_hourly = partitions.granularity == "hourly"
    if is_hourly and partitions.timezone not in (None, "UTC"):
        message = "Hourly partitions are in UTC, where no hour is repeated or skipped."
        report.error(partitions.at("timezone"), "partition-timezone", message, "Remove the timezone.")
    elif partitions.timezone not in (None, "UTC") and pipeline.project.is_quick_start:
        message = "Where a partition begins in this zone depends on its column's type, which is not declared."
        remedy = "Declare a Layer and the pipeline's Tables, or remove the timezone."
        report.error(partitions.at("timezone"), "partition-timezone", message, remedy)
    types = TIME_TYPES[1:] if is_hourly else TIME_TYPES
    for asset in pipeline.spec.assets:
        check_column_type(asset.name, partitions.column, types, partitions.at("column"), pipeline.project)


def _check_static_partitions(partitions: Partitions, pipeline: PipelineScope) -> None:
    spec, report = pipeline.spec, pipeline.report
    require_keys(partitions, ("values",), "kind: static", report)
    refuse_keys(partitions, ("granularity", "start", "timezone", "column"), "with kind: static", report)
    refuse_repeats(partitions.each("values"), "partition", report)
    for value, place in partitions.each("values"):
        if not value:
            report.error(place, "name-invalid", "A partition's key is empty.", "Give it a name.")
    for starter in ("schedule", "automation", "triggers"):
        if spec.wrote(starter):
            message = f"The {starter} could not choose which static partition to run."
            report.error(
                spec.at(starter), "partition-key-unsupplied", message, "Remove it, or partition by time."
            )
    for asset in spec.assets:
        table = pipeline.project.tables.get(asset.name)
        if asset.materialization != "snapshot" or (table is None and not pipeline.project.is_quick_start):
            continue
        if not table or not table.partition_by or table.partition_by[0].transform != "identity":
            message = f"{asset.name} has no partitionBy column to hold the partition's key."
            remedy = "Declare its Table, with that column first in partitionBy."
            report.error(asset.at("name"), "table-unpartitioned", message, remedy)


def compile_automation(pipeline: PipelineScope, sources: tuple[str, ...]) -> AutomationPlan | None:
    automation, report = pipeline.spec.automation, pipeline.report
    if automation is None:
        return None
    plan = AutomationPlan(
        condition=automation.condition,
        watches=automation.assets or sources,
        watches_defaulted=not automation.assets,
        **automation.accepted(only=("debounce", "max_wait")),
    )
    refuse_repeats(automation.each("assets"), "table", report)
    refuse_past(MAX_WATCHES, len(plan.watches), "tables to watch", automation.at("assets"), report)
    for table, place in automation.each("assets"):
        pipeline.project.check_table(table, place)
    if not plan.watches:
        message = "The pipeline reads no table, so nothing would ever start it."
        report.error(automation.at(), "automation-watches-nothing", message, "List tables under assets.")
    if plan.condition == "on_cron" and not pipeline.spec.wrote("schedule"):
        message = "on_cron is evaluated at the schedule's ticks, and there is no schedule."
        report.error(automation.at("condition"), "automation-needs-schedule", message, "Add schedule.cron.")
    if plan.condition == "on_cron":
        refuse_keys(automation, ("debounce", "maxWait"), "with on_cron", report)
    elif plan.max_wait is not None and plan.max_wait < plan.debounce:
        message = f"maxWait is shorter than the debounce of {spell_duration(plan.debounce)}."
        report.error(automation.at("maxWait"), "max-wait-too-short", message, "Raise it, or lower debounce.")
    return plan


def refuse_automation_cycles(pipelines: Sequence[PipelineScope], plans: Sequence[PipelinePlan]) -> None:
    writers = {asset.name: plan.name for plan in plans for asset in plan.assets}
    upstream = {
        plan.name: [writers[table] for table in plan.automation.watches if table in writers]
        for plan in plans
        if plan.automation
    }
    by_name = {pipeline.name: pipeline for pipeline in pipelines}
    for cycle in find_cycles(upstream):
        pipeline = by_name[cycle[0]]
        message = f"These pipelines would start each other for ever: {' → '.join(cycle)}."
        remedy = "List under automation.assets only tables that are not made from this pipeline's."
        pipeline.report.error(pipeline.spec.at("automation"), "automation-cycle", message, remedy)
