"""An asset's `load`: which files it takes, and what it does to each record."""

from pipelines.spec.load_plans import LoadColumnPlan, LoadOptionsPlan, LoadPlan
from pipelines.spec.rules.expressions import check_expression
from pipelines.spec.rules.scope import PipelineScope, refuse_repeats
from pipelines.spec.schema.asset import Asset


def compile_load(asset: Asset, pipeline: PipelineScope) -> LoadPlan | None:
    load, project = asset.load, pipeline.project
    if load is None:
        return None
    project.check_resource("Volume", load.volume, load.at("volume"))
    refuse_repeats(((column.name, column.at("name")) for column in load.columns), "column", project.report)
    check_expression(load, "filter", project)
    for column in load.columns:
        project.column_type(asset.name, column.name, column.at("name"))
        check_expression(column, "script", project)
    return LoadPlan(
        volume=load.volume,
        **load.accepted(("pattern", "format", "filter", "max_rejected")),
        options=LoadOptionsPlan(**(load.options.model_dump() if load.options else {})),
        columns=tuple(LoadColumnPlan(**column.model_dump()) for column in load.columns),
    )
