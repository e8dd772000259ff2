"""A project's files in; every finding, and a plan if none is an error, out.

The steps: `layout` says what each path declares, `documents` reads its YAML, `schema` types each value, and
`rules` relates them and builds the plans. A step that meets a mistake reports it and hands on what is left.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pipelines.spec.case_plans import CasePlan
from pipelines.spec.findings import Finding, Place, Report
from pipelines.spec.layout import Declaration, find_declarations
from pipelines.spec.names import layer_of
from pipelines.spec.plans import ConsumerPlan, PipelinePlan, ProjectPlan, StorageRulePlan, Surroundings
from pipelines.spec.resources import KINDS, read_resource
from pipelines.spec.rules.access import access_plan, check_access
from pipelines.spec.rules.arrivals import with_expected_files
from pipelines.spec.rules.cases import compile_cases
from pipelines.spec.rules.pipelines import compile_pipeline
from pipelines.spec.rules.scope import PipelineScope, ProjectScope
from pipelines.spec.rules.starts import refuse_automation_cycles
from pipelines.spec.rules.surroundings import compile_surroundings
from pipelines.spec.rules.tables import compile_table
from pipelines.spec.rules.triggers import compile_storage_rule
from pipelines.spec.schema.catalog import Layer, Table
from pipelines.spec.schema.common import Resource
from pipelines.spec.schema.pipeline import Pipeline
from pipelines.spec.schema.surroundings import Connection, StorageRule, Volume

SURROUNDING_FOLDERS = ("volumes/", "connections/", "environments/")


@dataclass(frozen=True)
class Compilation:
    findings: tuple[Finding, ...]  # sorted by file and line
    plan: ProjectPlan | None  # None if any finding is an error
    # The file and line of each table's declaration; in quick-start mode, of the asset that writes it.
    table_locations: dict[str, tuple[str, int]]
    cases: tuple[CasePlan, ...] = ()  # complete only if there is a plan


def compile_project(
    files: Mapping[str, bytes], existing_formats: Mapping[str, str] | None = None
) -> Compilation:
    """`files` holds what `tree.is_project_file` accepts, by paths relative to the project's root.

    `existing_formats` gives the format of each table that is already in the lake, where the caller knows it.
    """
    report = Report()
    declarations = find_declarations(files, report)
    resources = [(each, read_resource(each, files[each.path], report)) for each in declarations]
    names = {kind: {each.name for each in declarations if each.kind == kind} for kind in KINDS}
    project = ProjectScope(report, names, existing_formats or {})
    project.surroundings = compile_surroundings(resources, report)

    pipelines = [
        PipelineScope(project, declaration.name, resource.spec, resource.labels, declaration.folder)
        for declaration, resource in resources
        if isinstance(resource, Pipeline) and resource.spec
    ]
    rules = [(each.name, resource) for each, resource in resources if isinstance(resource, StorageRule)]
    specs = [rule.spec for _, rule in rules if rule.spec]
    project.surroundings = with_expected_files(project.surroundings, pipelines, specs)
    locations = _written_tables(pipelines, report)
    project.written_formats = {asset.name: each.format for each in pipelines for asset in each.spec.assets}
    if not project.is_quick_start or len(pipelines) == len(names["Pipeline"]):
        # An asset with no Table is reported where it is declared, not again wherever it is read.
        project.readable = {*names["Table"], *locations}

    for declaration, resource in resources:
        if declaration.kind in ("Table", "Volume"):
            _check_layer(declaration, project)
        if isinstance(resource, Table) and resource.spec:
            locations[declaration.name] = resource.spec.at("columns")
            compile_table(declaration.name, resource.spec, project)
            if resource.spec.access:
                check_access(declaration.name, resource.spec.access, project)

    plans = {pipeline.name: compile_pipeline(pipeline) for pipeline in pipelines}
    refuse_automation_cycles(pipelines, list(plans.values()))
    storage_rules = tuple(
        compile_storage_rule(name, rule.spec, rule.labels, plans, project)
        for name, rule in rules
        if rule.spec
    )
    cases = tuple(compile_cases(pipelines, plans, files, report))

    findings = report.findings
    has_errors = any(finding.severity == "error" for finding in findings)
    plan = None if has_errors else _project_plan(project, plans, storage_rules, resources)
    lines = {name: (place.file, place.line) for name, place in locations.items()}
    return Compilation(findings, plan, lines, cases)


def compile_surroundings_alone(files: Mapping[str, bytes]) -> tuple[Surroundings, dict[str, Place], bool]:
    """Also says where each volume's path and connection's url is written, and whether all are valid."""
    report = Report()
    own = {path: files[path] for path in files if path.startswith(SURROUNDING_FOLDERS)}
    declarations = find_declarations(own, Report())
    resources = [(each, read_resource(each, own[each.path], report)) for each in declarations]
    surroundings = compile_surroundings(resources, report)
    places = {
        declaration.name: resource.spec.at("path" if isinstance(resource, Volume) else "url")
        for declaration, resource in resources
        if isinstance(resource, Volume | Connection) and resource.spec
    }
    return surroundings, places, not report.findings


def _project_plan(
    project: ProjectScope,
    pipelines: Mapping[str, PipelinePlan],
    storage_rules: tuple[StorageRulePlan, ...],
    resources: list[tuple[Declaration, Resource | None]],
) -> ProjectPlan:
    return ProjectPlan(
        layers=tuple(sorted(project.names["Layer"])),
        tables=tuple(project.tables[name] for name in sorted(project.tables)),
        pipelines=tuple(pipelines[name] for name in sorted(pipelines)),
        layer_descriptions={
            declaration.name: resource.spec.description
            for declaration, resource in resources
            if isinstance(resource, Layer) and resource.spec and resource.spec.description
        },
        labels={
            declaration.name: resource.labels
            for declaration, resource in resources
            if isinstance(resource, Layer | Table) and resource.labels
        },
        surroundings=project.surroundings,
        storage_rules=storage_rules,
        consumers=_consumers(resources),
        access={
            declaration.name: access_plan(resource.spec.access)
            for declaration, resource in resources
            if isinstance(resource, Layer | Table) and resource.spec and resource.spec.access
        },
    )


def _consumers(resources: list[tuple[Declaration, Resource | None]]) -> dict[str, tuple[ConsumerPlan, ...]]:
    found: dict[str, tuple[ConsumerPlan, ...]] = {}
    for declaration, resource in resources:
        if isinstance(resource, Pipeline | Table) and resource.spec and (routing := resource.spec.routing):
            consumers = tuple(ConsumerPlan(**consumer.model_dump()) for consumer in routing.consumers)
            assets = resource.spec.assets if isinstance(resource, Pipeline) else [declaration]
            for table in assets if consumers else ():
                found[table.name] = (*found.get(table.name, ()), *consumers)
    return found


def _check_layer(declaration: Declaration, project: ProjectScope) -> None:
    layer, layers = layer_of(declaration.name), project.names["Layer"]
    if layer not in layers and (layers or declaration.kind == "Table"):
        remedy = f"{project.report.suggest(layer, layers)}Add layers/{layer}.yaml, with kind: Layer."
        project.report.error(
            Place(declaration.path), "layer-undeclared", f"There is no Layer {layer}.", remedy
        )


def _written_tables(pipelines: list[PipelineScope], report: Report) -> dict[str, Place]:
    """Where the asset that writes each table is declared."""
    written: dict[str, Place] = {}
    for pipeline in pipelines:
        for asset in pipeline.spec.assets:
            place = asset.at("name")
            if asset.name and (first := written.setdefault(asset.name, place)).file != place.file:
                message = f"{asset.name} is also written by {first.file}, line {first.line}."
                report.error(place, "table-two-writers", message, "Let one pipeline write each table.")
    return written
