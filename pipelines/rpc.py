"""Pipelines in the API. GetPipeline and ListPipelines are answered in `runs`, which adds the statistics."""

import json
from datetime import datetime

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.api.fields import duration, require_fields
from console.api.targets import named_environment
from pipelines.conditions import Compiled, compiled_condition
from pipelines.disclosure import disclosed_spec
from pipelines.files import read_file
from pipelines.models import Pipeline, Readiness
from pipelines.queries import get_pipeline
from pipelines.spec.plans import AutomationPlan, Parameter, PipelinePlan


def get_pipeline_file(
    request: messages.GetPipelineFileRequest, *, actor: Actor, now: datetime
) -> messages.GetPipelineFileResponse:
    environment = named_environment(request.project, request.environment, Permission.READ_FILE, actor)
    require_fields(request, "name")
    text = read_file(get_pipeline(environment, request.name), request.path, request.sha256, actor=actor)
    return messages.GetPipelineFileResponse(content=text.content, sha256=text.sha256, commit_sha=text.commit)


def declared_summary(pipeline: Pipeline) -> messages.PipelineSummary:
    """The part of a summary that needs no run."""
    assert pipeline.version is not None
    plan = pipeline.version.plan
    summary = messages.PipelineSummary(
        name=pipeline.name,
        owner=plan.owner,
        ready=pipeline.readiness == Readiness.READY,
        ready_reason=pipeline.readiness_reason,
    )
    if schedule := plan.schedule:
        summary.cron, summary.timezone, summary.paused = schedule.cron, schedule.timezone, schedule.paused
    if plan.automation:
        summary.automation = messages.PipelineAutomation(condition=plan.automation.condition, registered=True)
    return summary


def description(pipeline: Pipeline, summary: messages.PipelineSummary) -> messages.GetPipelineResponse:
    assert pipeline.version is not None
    plan, generation = pipeline.version.plan, pipeline.version.generation
    compiled = compiled_condition(pipeline)
    condition = messages.PipelineCondition(
        type="Compiled", status=not compiled.errors, reason=compiled.reason, message=compiled.message
    )
    return messages.GetPipelineResponse(
        conditions=[condition],
        pipeline=summary,
        spec_json=json.dumps(disclosed_spec(plan), ensure_ascii=False),
        source=_source(plan, generation, compiled),
        # One transaction stores a declaration and acts on it, so it is never ahead of what was observed.
        observed_generation=generation,
        parameters=messages.PipelineParameters(parameters=[*map(_parameter, plan.parameters)]),
        automation=_automation(pipeline, plan.automation) if plan.automation else None,
    )


def _source(plan: PipelinePlan, generation: int, compiled: Compiled) -> messages.PipelineSource:
    files = [
        messages.PipelineFile(
            path=file.path,
            role=file.role,
            size_bytes=file.size_bytes,
            sha256=file.sha256,
            used_by=list(file.used_by),
            problem=compiled.problem_of(file),
            generated_from=file.generated_from,
        )
        for file in plan.listing.files
    ]
    return messages.PipelineSource(
        digest=plan.listing.digest, generation=generation, files=files, warnings=list(plan.listing.warnings)
    )


def _parameter(parameter: Parameter) -> messages.PipelineParameter:
    return messages.PipelineParameter(
        name=parameter.name,
        type=parameter.type,
        description=parameter.description,
        required=parameter.required,
        default_value=parameter.default,
        max_length=parameter.max_length,
        pattern=parameter.pattern or "",
        min=parameter.min,
        max=parameter.max,
        scale=parameter.scale,
        values=list(parameter.values),
    )


def _automation(pipeline: Pipeline, automation: AutomationPlan) -> messages.PipelineAutomationDetail:
    declared = set(pipeline.environment.tables.filter(removed_at=None).values_list("name", flat=True))
    unknown = [table for table in automation.watches if table not in declared]
    defaulted = automation.watches_defaulted
    return messages.PipelineAutomationDetail(
        watches=[table for table in automation.watches if table in declared or not defaulted],
        watches_defaulted=defaulted,
        unresolved=[] if defaulted else unknown,
        debounce=duration(automation.debounce),
        max_wait=duration(automation.max_wait),
    )


CALLS = {"GetPipelineFile": get_pipeline_file}
