"""A pipeline's test cases, each as a whole."""

from collections.abc import Iterator, Mapping

from pipelines.spec.case_plans import CasePlan, FailurePlan
from pipelines.spec.documents import Block
from pipelines.spec.findings import Report
from pipelines.spec.layout import Declaration, find_cases
from pipelines.spec.parameters import InvalidValues, ResolvedValue, resolve_values
from pipelines.spec.partitions import BadKey, partitions_of
from pipelines.spec.plans import PipelinePlan
from pipelines.spec.resources import read_resource
from pipelines.spec.rules.case_assets import Selection
from pipelines.spec.rules.case_data import compile_expected, compile_file, compile_given
from pipelines.spec.rules.scope import PipelineScope, refuse_repeats
from pipelines.spec.schema.case import Case, CaseSpec, ExpectedFailure


def compile_cases(
    pipelines: list[PipelineScope],
    plans: Mapping[str, PipelinePlan],
    files: Mapping[str, bytes],
    report: Report,
) -> Iterator[CasePlan]:
    """Call it last: a case is related to its pipeline only if the rest of the project has no mistake."""
    is_sound = not report.findings
    for pipeline in pipelines:
        for declaration in find_cases(pipeline.name, pipeline.folder, report):
            before = len(report.findings)
            case = read_resource(declaration, files[declaration.path], report)
            if is_sound and isinstance(case, Case) and case.spec and len(report.findings) == before:
                yield _compile_case(declaration, case.spec, pipeline, plans[pipeline.name])


def _compile_case(
    declaration: Declaration, spec: CaseSpec, pipeline: PipelineScope, plan: PipelinePlan
) -> CasePlan:
    report, before = pipeline.report, len(pipeline.report.findings)
    if not spec.expect and not spec.expect_failure:
        message = "The case expects nothing, so it could never fail."
        report.error(spec.at("expect"), "field-required", message, "Add expect, or expectFailure.")
    if spec.wrote("run") and not spec.run:
        report.error(spec.at("run"), "field-required", "run names no asset.", "Name one, or leave run out.")
    for entry in spec.given:
        pipeline.project.check_table(entry.table, entry.at("table"))
    files = tuple(compile_file(file, pipeline) for file in spec.files)
    refuse_repeats(spec.each("run"), "asset", report)
    for entries in (spec.given, spec.expect):
        refuse_repeats(((entry.table, entry.at("table")) for entry in entries), "table", report)
    paths = (f"{file.volume}/{file.path}" for file in files)
    refuse_repeats(zip(paths, (file.at() for file in spec.files), strict=True), "file", report)
    return CasePlan(
        pipeline=plan.name,
        name=declaration.name,
        file=declaration.path,
        description=spec.description,
        assets=Selection(spec, plan, report).choose() if len(report.findings) == before else (),
        parameters=_parameters(spec, plan, report),
        partition_key=_partition_key(spec, plan, report),
        now=spec.now,
        given=tuple(compile_given(entry, pipeline) for entry in spec.given),
        files=files,
        expected=tuple(compile_expected(entry, pipeline) for entry in spec.expect),
        failure=_failure(spec.expect_failure, plan, report) if spec.expect_failure else None,
        data_files={path: pipeline.folder[path] for path in plan.data_files},
    )


def _parameters(spec: CaseSpec, plan: PipelinePlan, report: Report) -> tuple[ResolvedValue, ...]:
    try:
        return resolve_values(plan.parameters, spec.parameters)
    except InvalidValues as invalid:
        written = spec.block.get("parameters")
        places = written.places if isinstance(written, Block) else {}
        declared = {parameter.name for parameter in plan.parameters}
        for name, problem in invalid.problems.items():
            if name not in spec.parameters:
                rule, message = "parameter-unsupplied", f"The case gives the parameter {name} no value."
            else:
                rule = "parameter-constant" if name in declared else "parameter-unknown"
                message = f"The parameter {name} cannot be set like this."
            report.error(places.get(name, spec.at("parameters")), rule, message, problem)
        return ()


def _partition_key(spec: CaseSpec, plan: PipelinePlan, report: Report) -> str:
    place = spec.at("partition")
    if plan.partitions is None:
        if spec.partition:
            report.error(
                place, "field-not-applicable", f"{plan.name} has no partitions.", "Remove partition."
            )
        return ""
    partitions = partitions_of(plan.partitions)
    if not spec.partition:
        message = f"{plan.name} runs one partition at a time, and the case names none."
        report.error(place, "partition-key-unsupplied", message, f"Add partition: {partitions.key(0)}.")
        return ""
    try:
        partitions.index(spec.partition)
    except BadKey as problem:
        report.error(place, "value-unknown", "The partition cannot be run.", str(problem))
    return spec.partition


def _failure(failure: ExpectedFailure, plan: PipelinePlan, report: Report) -> FailurePlan:
    if not (failure.check or failure.error_class or failure.message):
        message = "Any failure would do, even one that a typo causes."
        report.error(failure.at(), "field-required", message, "Add check, errorClass or message.")
    for asset in plan.assets:
        checks = [check.name for check in asset.checks]
        if asset.name == failure.asset and failure.check and failure.check not in checks:
            remedy = f"{report.suggest(failure.check, checks)}It has {', '.join(checks) or 'none'}."
            message = f"{asset.name} has no check {failure.check}."
            report.error(failure.at("check"), "value-unknown", message, remedy)
    return FailurePlan(failure.asset, failure.check, failure.error_class, failure.message)
