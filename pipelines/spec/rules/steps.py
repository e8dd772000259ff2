"""An asset's Python step or flow."""

from dataclasses import dataclass, field

from pipelines.spec.findings import Place
from pipelines.spec.plans import CodePlan
from pipelines.spec.rules.flows import check_flow
from pipelines.spec.rules.keys import refuse_keys
from pipelines.spec.rules.scope import PipelineScope, ProjectScope, refuse_repeats
from pipelines.spec.rules.scripts import check_script
from pipelines.spec.rules.statements import check_path
from pipelines.spec.schema.asset import Asset, Code


@dataclass(frozen=True)
class Step:
    code: CodePlan | None = None
    reads: dict[str, Place] = field(default_factory=dict)  # each table, and where it is named
    volumes: tuple[str, ...] = ()


def check_steps(asset: Asset, pipeline: PipelineScope) -> Step:
    project, report = pipeline.project, pipeline.report
    step = Step()
    if asset.python_file is not None:
        step = _compile_python(asset, asset.python_file, pipeline)
    elif not asset.wrote("pythonFile"):
        refuse_keys(asset, ("code",), "without a pythonFile", report)
    if not asset.wrote("sql") and not asset.wrote("sqlFile"):
        refuse_keys(asset, ("dialect",), "on an asset that is not SQL", report)
    if asset.code:
        _check_code(asset.code, project)
    if asset.flow is not None:
        check_flow(asset, pipeline)
    return step


def _compile_python(asset: Asset, written: str, pipeline: PipelineScope) -> Step:
    path = check_path(asset, "pythonFile", written, pipeline)
    source = pipeline.read_text(path, asset.at("pythonFile")) if path else None
    if source is not None:
        check_script(source, path, pipeline)
    if asset.materialization not in ("", "append"):
        message, remedy = "A Python step can only append.", "Write materialization: append."
        pipeline.report.error(asset.at("materialization"), "code-step-write", message, remedy)
    if pipeline.format not in ("", "iceberg"):
        message, remedy = "A Python step can only write Iceberg.", "Set routing.format to iceberg."
        pipeline.report.error(asset.at("pythonFile"), "code-step-write", message, remedy)
    declared = (
        asset.code.accepted(("connections", "retry_safe", "deterministic", "runtime")) if asset.code else {}
    )
    code = CodePlan(file=path, source=source or "", **declared)
    if not (reads := asset.code.reads if asset.code else None):
        return Step(code)
    tables = {table: place for table, place in reads.each("tables") if table in reads.tables}
    return Step(code, tables, reads.volumes)


def _check_code(code: Code, project: ProjectScope) -> None:
    refuse_repeats(code.each("connections"), "connection", project.report)
    for connection, place in code.each("connections"):
        if connection in code.connections:
            project.check_resource("Connection", connection, place)
    if not (reads := code.reads):
        return
    refuse_repeats(reads.each("tables"), "table", project.report)
    refuse_repeats(reads.each("volumes"), "volume", project.report)
    for table, place in reads.each("tables"):
        if table in reads.tables:
            project.check_table(table, place)
    for volume, place in reads.each("volumes"):
        if volume in reads.volumes:
            project.check_resource("Volume", volume, place)
