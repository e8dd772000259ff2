"""What another orchestrator must know of a project: its pipelines, their order and what each one takes."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any

from console.errors import FailedPrecondition, NotFound
from pipelines.spec.graph import find_cycles
from pipelines.spec.plans import Parameter, PipelinePlan, ProjectPlan
from pipelines.spec.suggestions import did_you_mean
from runs.orchestrators.client import PARTITION


@dataclass(frozen=True)
class Choices:
    name: str  # of the file, and of the DAG or the job in it
    slug: str
    environment: str = ""  # empty for the project's only one
    pipelines: Collection[str] = ()  # empty for all
    cron: str = ""
    timezone: str = "UTC"
    retries: int = 0


def outline(project: ProjectPlan, choices: Choices) -> tuple[dict[str, Any], list[str]]:
    """Plain values, to be written out as a literal; and what the user should know before using them."""
    plans = {plan.name: plan for plan in project.pipelines}
    for name in choices.pipelines:
        if name not in plans:
            hint = did_you_mean(name, plans) or f"It has {', '.join(plans)}."
            raise NotFound(f"The project has no pipeline {name}. {hint}".rstrip())
    if not plans:
        raise FailedPrecondition("The project has no pipeline. Add pipelines/NAME/pipeline.yaml.")
    needs = _needs(plans, set(choices.pipelines or plans))
    remarks: list[str] = []
    for name in needs:
        _refuse_unsupplied(plans[name], choices)
        remarks += _remarks(plans[name], project, choices)
        remarks += _partition_remarks(plans[name], [plans[needed] for needed in needs[name]])
    outlined = {
        "name": choices.name,
        "slug": choices.slug,
        "environment": choices.environment,
        "cron": choices.cron,
        "timezone": choices.timezone,
        "pipelines": {name: _pipeline(plans[name], needs[name], choices) for name in needs},
    }
    return outlined, remarks


def _needs(plans: Mapping[str, PipelinePlan], chosen: set[str]) -> dict[str, list[str]]:
    """In the order to run them. One that was left out hands on what it needs."""
    writers = {asset.name: plan.name for plan in plans.values() for asset in plan.assets}
    upstream = {
        name: {writers[table]: table for table in sorted(plan.sources) if table in writers}
        for name, plan in plans.items()
    }
    needs = {}
    for name in sorted(chosen):
        seen, pending = {name}, list(upstream[name])
        while pending:
            if (other := pending.pop()) not in seen:
                seen.add(other)
                pending += () if other in chosen else upstream[other]
        needs[name] = sorted(seen & chosen - {name})
    for cycle in find_cycles(needs):
        reads = (
            f"{one} reads {upstream[one].get(other, 'from a table')}, which {other} writes"
            for one, other in pairwise(cycle)
        )
        raise FailedPrecondition(
            f"These pipelines read each other, so none comes first: {'; '.join(reads)}. "
            "Name the pipelines to include, and leave one of these out."
        )
    return {name: needs[name] for name in TopologicalSorter(needs).static_order()}


def _pipeline(plan: PipelinePlan, needs: list[str], choices: Choices) -> dict[str, Any]:
    values = {
        each.name: {"required": each.required, "description": _describe(each)} for each in plan.parameters
    }
    partitions = None
    if plan.partitions:
        is_static = plan.partitions.kind == "static"
        default = "each of them in turn" if is_static else "the last one complete at the run's time"
        values[PARTITION] = {"required": False, "description": f"The partition. Default: {default}."}
        kept = {"kind", "values"} if is_static else {"kind", "granularity", "timezone"}
        partitions = plan.partitions.model_dump(mode="json", include=kept)
    return {
        "description": plan.description,
        "needs": needs,
        "retries": 0 if _unsafe_steps(plan) else choices.retries,
        "partitions": partitions,
        "values": values,
    }


def _describe(parameter: Parameter) -> str:
    kind = f"One of {', '.join(parameter.values)}." if parameter.values else f"Type: {parameter.type}."
    return f"{parameter.description} {kind}".strip()


def _unsafe_steps(plan: PipelinePlan) -> list[str]:
    return [asset.name for asset in plan.assets if asset.code and not asset.code.retry_safe]


def _refuse_unsupplied(plan: PipelinePlan, choices: Choices) -> None:
    for parameter in plan.parameters:
        if parameter.required and choices.cron:
            raise FailedPrecondition(
                f"{plan.name} requires the parameter {parameter.name}, which a schedule could not supply. "
                "Give it a default, leave the pipeline out, or drop --schedule."
            )


def _remarks(plan: PipelinePlan, project: ProjectPlan, choices: Choices) -> Iterator[str]:
    starts = {
        "its schedule": plan.schedule and not plan.schedule.paused,
        "its automation": plan.automation,
        "a storage rule": any(rule.pipeline == plan.name for rule in project.storage_rules),
    }
    if own := [how for how, applies in starts.items() if applies]:
        yield (
            f"Headrace also starts {plan.name}, by {' and '.join(own)}, so it would run twice. "
            "Remove that, or leave the pipeline out."
        )
    if required := [parameter.name for parameter in plan.parameters if parameter.required]:
        yield f"Each run must give {plan.name} its {', '.join(required)}."
    if choices.retries and (steps := _unsafe_steps(plan)):
        yield f"{plan.name} gets no retries, since its step {steps[0]} is not retrySafe."


def _partition_remarks(plan: PipelinePlan, needed: list[PipelinePlan]) -> Iterator[str]:
    own = plan.partitions
    for other in needed:
        theirs = other.partitions
        if own and theirs and own.kind == theirs.kind == "time" and own.granularity != theirs.granularity:
            yield (
                f"{plan.name} is {own.granularity} and reads {other.name}, which is {theirs.granularity}. "
                "A run takes only the last complete partition of each."
            )
