"""Webhooks and storage rules: starts from outside, and how each fills the pipeline's parameters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from pipelines.spec.findings import Place, Report
from pipelines.spec.parameters import check_value
from pipelines.spec.plans import Parameter, ParameterType, PipelinePlan, StorageRulePlan, WebhookPlan
from pipelines.spec.rules.keys import require_one_key
from pipelines.spec.rules.parameters import MAX_PARAMETERS, ORDERED_TYPES
from pipelines.spec.rules.scope import PipelineScope, ProjectScope, refuse_past, refuse_repeats
from pipelines.spec.schema.pipeline import Webhook
from pipelines.spec.schema.surroundings import StorageRuleSpec

MAX_WEBHOOKS = 16
MAX_POINTER_DEPTH = 16
# Each with the types of parameter that could take what it points at.
_WORD = ("string", "enum")
_COUNT = ("integer", "decimal", *_WORD)
_MOMENT = ("timestamp", "string")
BATCH_POINTERS = {
    "/batch/id": ("string",),
    "/batch/files": _COUNT,
    "/batch/bytes": _COUNT,
    "/batch/firstArrival": _MOMENT,
    "/batch/lastArrival": _MOMENT,
    "/batch/closeReason": _WORD,
    "/rule/name": _WORD,
}
SINGLE_FILE_POINTERS = {
    "/objects/0/size": _COUNT,
    "/objects/0/key": get_args(ParameterType),  # a file may be named 2026-03-08
    "/objects/0/uri": _WORD,
}

_POINTER = re.compile(rf"(/([^/~]|~[01])*){{1,{MAX_POINTER_DEPTH}}}")


def compile_webhooks(pipeline: PipelineScope, parameters: Sequence[Parameter]) -> tuple[WebhookPlan, ...]:
    triggers, report = pipeline.spec.triggers, pipeline.report
    if triggers is None:
        return ()
    refuse_past(MAX_WEBHOOKS, len(triggers.webhooks), "webhooks", triggers.at("webhooks"), report)
    refuse_repeats(((webhook.name, webhook.at("name")) for webhook in triggers.webhooks), "webhook", report)
    return tuple(_compile_webhook(webhook, parameters, report) for webhook in triggers.webhooks)


def _compile_webhook(webhook: Webhook, parameters: Sequence[Parameter], report: Report) -> WebhookPlan:
    for parameter, pointer, place in _check_mapping(webhook, parameters, report):
        if not _POINTER.fullmatch(pointer) or "-" in pointer.split("/"):
            remedy = (
                f"Write a JSON Pointer such as /data/region: at most {MAX_POINTER_DEPTH} levels, "
                "with ~0 and ~1 as its only escapes and no level that is just -."
            )
            report.error(place, "pointer-invalid", f"from cannot be '{pointer}'.", remedy)
        if remedy := _missing_constraint(parameter):
            message = f"The sender could put anything in {parameter.name}."
            report.error(place, "parameter-unconstrained", message, remedy)
    sources = webhook.parameters.items()
    return WebhookPlan(
        name=webhook.name,
        pointers={name: source.pointer for name, source in sources if source.pointer is not None},
        constants={name: source.value for name, source in sources if source.value is not None},
        **(webhook.limits.accepted() if webhook.limits else {}),
    )


def _missing_constraint(parameter: Parameter) -> str:
    if parameter.type == "string" and parameter.pattern is None:
        return "Give the parameter a pattern, or make it an enum."
    if parameter.type in ORDERED_TYPES and None in (parameter.min, parameter.max):
        return "Give the parameter both a min and a max."
    return ""


def compile_storage_rule(
    name: str,
    rule: StorageRuleSpec,
    labels: dict[str, str],
    plans: Mapping[str, PipelinePlan],
    project: ProjectScope,
) -> StorageRulePlan:
    check_storage_rule(rule, plans, project)
    sources = rule.parameters.items()
    return StorageRulePlan(
        name=name,
        volume=rule.volume,
        pipeline=rule.pipeline,
        pattern=rule.pattern,
        pointers={name: source.pointer for name, source in sources if source.pointer is not None},
        constants={name: source.value for name, source in sources if source.value is not None},
        labels=labels,
        **(rule.batch.accepted() if rule.batch else {}),
    )


def check_storage_rule(
    rule: StorageRuleSpec, plans: Mapping[str, PipelinePlan], project: ProjectScope
) -> None:
    report, batch = project.report, rule.batch
    project.check_resource("Volume", rule.volume, rule.at("volume"))
    project.check_resource("Pipeline", rule.pipeline, rule.at("pipeline"))
    if batch and batch.quiet is not None and batch.max_wait is not None and batch.max_wait < batch.quiet:
        message = "maxWait is shorter than quiet."
        report.error(batch.at("maxWait"), "max-wait-too-short", message, "Raise it, or lower quiet.")
    if rule.pipeline not in plans:
        return
    plan = plans[rule.pipeline]
    if plan.partitions and plan.partitions.kind == "static":
        message = f"The rule could not choose which static partition of {plan.name} to run."
        remedy = "Name another pipeline, or partition that one by time."
        report.error(rule.at("pipeline"), "partition-key-unsupplied", message, remedy)
    pointers = BATCH_POINTERS | (SINGLE_FILE_POINTERS if batch and batch.max_files == 1 else {})
    for parameter, pointer, place in _check_mapping(rule, plan.parameters, report):
        if pointer not in pointers:
            remedy = f"Write one of {', '.join(pointers)}."
            if pointer in SINGLE_FILE_POINTERS:
                remedy = "Set batch.maxFiles to 1, so that a batch has one file to point at."
            report.error(place, "pointer-invalid", f"from cannot be '{pointer}'.", remedy)
        elif parameter.type not in pointers[pointer]:
            message = f"{parameter.name} has the type {parameter.type}, which nothing at {pointer} has."
            report.error(place, "pointer-invalid", message, f"Give it the type {pointers[pointer][0]}.")


def _check_mapping(
    trigger: Webhook | StorageRuleSpec, parameters: Sequence[Parameter], report: Report
) -> Iterator[tuple[Parameter, str, Place]]:
    """Check all but the pointers, which are yielded: what they may point at depends on the trigger."""
    declared = {parameter.name: parameter for parameter in parameters}
    refuse_past(MAX_PARAMETERS, len(trigger.parameters), "parameters", trigger.at("parameters"), report)
    for parameter in parameters:
        if parameter.required and parameter.name not in trigger.parameters:
            message = f"Nothing supplies the required parameter {parameter.name}."
            remedy = "Map it under parameters, with from or value."
            report.error(trigger.at("parameters"), "parameter-unsupplied", message, remedy)
    for name, source in trigger.parameters.items():
        require_one_key(source, ("from", "value"), report)
        if name not in declared:
            remedy = f"{report.suggest(name, declared)}Declare it under the pipeline's parameters."
            report.error(source.at(), "parameter-unknown", f"The pipeline has no parameter {name}.", remedy)
        elif source.pointer is not None:
            yield declared[name], source.pointer, source.at("from")
        elif source.value is not None:
            try:
                check_value(declared[name], source.value)
            except ValueError as error:
                message = f"The constant is not a value that {name} takes."
                report.error(source.at("value"), "parameter-constant", message, str(error))
