"""The parts of an asset other than plain SQL: a Python step, a flow, a load, an extract, an export."""

import posixpath

from pipelines.spec.listing import clean_path, role_of
from pipelines.spec.rules.expressions import check_expression
from pipelines.spec.rules.keys import refuse_keys, require_keys, require_one_key
from pipelines.spec.rules.scope import PipelineScope, ProjectScope, refuse_repeats
from pipelines.spec.rules.statements import check_path
from pipelines.spec.schema.asset import Asset, Code, Export, Load


def check_steps(asset: Asset, pipeline: PipelineScope) -> None:
    project, report = pipeline.project, pipeline.report
    if asset.python_file is not None:
        _check_python(asset, asset.python_file, pipeline)
    elif not asset.wrote("pythonFile"):
        refuse_keys(asset, ("code",), "without a pythonFile", report)
    if not asset.wrote("sql") and not asset.wrote("sqlFile"):
        refuse_keys(asset, ("dialect",), "on an asset that is not SQL", report)
    if asset.code:
        _check_code(asset.code, project)
    if asset.flow is not None:
        _check_flow(asset, asset.flow, pipeline)
    if asset.load:
        _check_load(asset.name, asset.load, project)
    if extract := asset.extract:
        project.check_resource("Connection", extract.connection, extract.at("connection"))
        require_one_key(extract, ("table", "query"), report)
    if asset.export:
        _check_export(asset.export, project)


def _check_python(asset: Asset, written: str, pipeline: PipelineScope) -> None:
    if path := check_path(asset, "pythonFile", written, pipeline):
        pipeline.read_text(path, asset.at("pythonFile"))
    if asset.materialization not in ("", "append"):
        message, remedy = "A Python step can only append.", "Write materialization: append."
        pipeline.report.error(asset.at("materialization"), "code-step-write", message, remedy)
    if pipeline.format not in ("", "iceberg"):
        message, remedy = "A Python step can only write Iceberg.", "Set routing.format to iceberg."
        pipeline.report.error(asset.at("pythonFile"), "code-step-write", message, remedy)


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


def _check_flow(asset: Asset, written: str, pipeline: PipelineScope) -> None:
    path = clean_path(written)
    model = f"models/{posixpath.basename(path).removesuffix('.yaml')}.sql"
    if role_of(path) == "flow" and clean_path(asset.sql_file or "") == model:
        pipeline.read_text(path, asset.at("flow"))
    else:
        remedy = "Write flow: flows/<name>.yaml and sqlFile: models/<name>.sql, with the same name."
        pipeline.report.error(asset.at("flow"), "flow-path", "The flow does not match the sqlFile.", remedy)


def _check_load(table: str, load: Load, project: ProjectScope) -> None:
    project.check_resource("Volume", load.volume, load.at("volume"))
    refuse_repeats(((column.name, column.at("name")) for column in load.columns), "column", project.report)
    check_expression(load, "filter", project)
    for column in load.columns:
        project.column_type(table, column.name, column.at("name"))
        check_expression(column, "script", project)


def _check_export(export: Export, project: ProjectScope) -> None:
    require_one_key(export, ("volume", "connection"), project.report)
    project.check_resource("Volume", export.volume, export.at("volume"))
    project.check_resource("Connection", export.connection, export.at("connection"))
    if export.wrote("volume"):
        refuse_keys(export, ("table",), "on an export to a volume", project.report)
    elif export.wrote("connection"):
        require_keys(export, ("table",), "An export to a connection", project.report)
        refuse_keys(export, ("format",), "on an export to a connection", project.report)
