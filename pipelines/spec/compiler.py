"""A project's files in; every finding, and a plan if none is an error, out.

The steps: `layout` says what each path declares, `documents` reads its YAML, `schema` types each value, and
`rules` relates them and builds the plans. A step that meets a mistake reports it and hands on what is left.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pipelines.spec.findings import Finding, Place, Report
from pipelines.spec.layout import Declaration, find_declarations
from pipelines.spec.names import layer_of
from pipelines.spec.plans import ProjectPlan
from pipelines.spec.resources import KINDS, read_resource
from pipelines.spec.rules.pipelines import compile_pipeline
from pipelines.spec.rules.scope import PipelineScope, ProjectScope
from pipelines.spec.rules.tables import compile_table
from pipelines.spec.schema.catalog import Layer, Table
from pipelines.spec.schema.pipeline import Pipeline


@dataclass(frozen=True)
class Compilation:
    findings: tuple[Finding, ...]  # sorted by file and line
    plan: ProjectPlan | None  # None if any finding is an error
    # The file and line of each table's declaration; in quick-start mode, of the asset that writes it.
    table_locations: dict[str, tuple[str, int]]


def compile_project(files: Mapping[str, bytes]) -> Compilation:
    """`files` holds what `tree.is_project_file` accepts, by paths relative to the project's root."""
    report = Report()
    declarations = find_declarations(files, report)
    names = {kind: {each.name for each in declarations if each.kind == kind} for kind in KINDS}
    project = ProjectScope(report, names)
    layer_descriptions = {}
    labels = {}
    locations: dict[str, Place] = {}
    pipelines: list[tuple[PipelineScope, dict[str, str]]] = []

    for declaration in declarations:
        resource = read_resource(declaration, files[declaration.path], report)
        name = declaration.name
        if declaration.kind in ("Table", "Volume"):
            _check_layer(declaration, project)
        if isinstance(resource, Layer | Table) and resource.labels:
            labels[name] = resource.labels
        if isinstance(resource, Layer) and resource.spec and resource.spec.description:
            layer_descriptions[name] = resource.spec.description
        elif isinstance(resource, Table) and resource.spec:
            locations[name] = resource.spec.at("columns")
            compile_table(name, resource.spec, project)
        elif isinstance(resource, Pipeline) and resource.spec:
            pipelines.append(
                (PipelineScope(project, name, resource.spec, declaration.folder), resource.labels)
            )

    written = _written_tables([pipeline for pipeline, _ in pipelines], report)
    if not project.is_quick_start or len(pipelines) == len(names["Pipeline"]):
        # An asset with no Table is reported where it is declared, not again wherever it is read.
        project.readable = {*names["Table"], *written}
    plans = tuple(compile_pipeline(pipeline, pipeline_labels) for pipeline, pipeline_labels in pipelines)

    findings = report.findings
    plan = ProjectPlan(
        layers=tuple(sorted(names["Layer"])),
        tables=tuple(project.tables[name] for name in sorted(project.tables)),
        pipelines=tuple(sorted(plans, key=lambda each: each.name)),
        layer_descriptions=layer_descriptions,
        labels=labels,
    )
    has_errors = any(finding.severity == "error" for finding in findings)
    table_locations = {name: (place.file, place.line) for name, place in (written | locations).items()}
    return Compilation(findings, None if has_errors else plan, table_locations)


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
