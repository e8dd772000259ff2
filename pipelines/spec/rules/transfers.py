"""An asset's `extract` from a database, and its `export` to one or to a volume."""

from pipelines.spec.rules.keys import refuse_keys, require_keys, require_one_key
from pipelines.spec.rules.scope import PipelineScope
from pipelines.spec.schema.asset import Asset
from pipelines.spec.transfer_plans import ExportPlan, ExtractPlan


def compile_extract(asset: Asset, pipeline: PipelineScope) -> ExtractPlan | None:
    if (extract := asset.extract) is None:
        return None
    pipeline.project.check_resource("Connection", extract.connection, extract.at("connection"))
    require_one_key(extract, ("table", "query"), pipeline.report)
    return ExtractPlan(**extract.model_dump())


def compile_export(asset: Asset, pipeline: PipelineScope) -> ExportPlan | None:
    export, project = asset.export, pipeline.project
    if export is None:
        return None
    require_one_key(export, ("volume", "connection"), project.report)
    project.check_resource("Volume", export.volume, export.at("volume"))
    project.check_resource("Connection", export.connection, export.at("connection"))
    if export.wrote("volume"):
        refuse_keys(export, ("table",), "on an export to a volume", project.report)
    elif export.wrote("connection"):
        require_keys(export, ("table",), "An export to a connection", project.report)
        refuse_keys(export, ("format",), "on an export to a connection", project.report)
    return ExportPlan(**export.model_dump())
