"""A Pipeline's declaration as a whole."""

import json
from hashlib import sha256

from pipelines.spec.listing import DESIGN_DOC, FileUse, clean_path, list_folder
from pipelines.spec.plans import AssetPlan, PipelinePlan
from pipelines.spec.rules.assets import compile_assets
from pipelines.spec.rules.parameters import compile_parameters
from pipelines.spec.rules.routing import check_formats_read, check_pins, check_routing, report_missing_format
from pipelines.spec.rules.scope import PipelineScope, refuse_repeats
from pipelines.spec.rules.starts import compile_automation, compile_partitions, compile_schedule
from pipelines.spec.rules.surroundings import needed_by
from pipelines.spec.rules.triggers import compile_webhooks


def compile_pipeline(pipeline: PipelineScope) -> PipelinePlan:
    """The plan is complete only if nothing was reported."""
    spec, report = pipeline.spec, pipeline.report
    refuse_repeats(spec.each("tags"), "tag", report)
    parameters = compile_parameters(spec, report)
    assets = compile_assets(pipeline)
    sources = _sources(pipeline, assets)
    if spec.routing:
        check_routing(spec.routing, report)
        check_pins(spec.routing, {asset.operation_class for asset in assets} - {""}, report)
        check_formats_read(spec.routing, assets, pipeline.project)
    elif not spec.wrote("routing"):
        report_missing_format(spec.at("routing"), report)
    uses = [
        FileUse(asset.name, asset.sql_file or "", asset.flow or "", asset.python_file or "")
        for asset in spec.assets
    ]
    return PipelinePlan(
        name=pipeline.name,
        assets=assets,
        listing=list_folder(pipeline.folder, uses, names_design_doc=bool(spec.design_doc)),
        spec_json=json.dumps(spec.block, ensure_ascii=False),
        owner=spec.owner,
        description=spec.description,
        tags=spec.tags,
        labels=pipeline.labels,
        sources=sources,
        parameters=parameters,
        design_doc=_design_doc(pipeline),
        format=pipeline.format,
        engine=spec.routing.engine if spec.routing else "",
        train=spec.routing.train if spec.routing else "",
        run_timeout=spec.run_timeout,
        queue_timeout=spec.queue_timeout,
        data_files={
            path: sha256(content).hexdigest()
            for path, content in pipeline.folder.items()
            if path.startswith("files/")
        },
        schedule=compile_schedule(pipeline),
        partitions=compile_partitions(pipeline),
        automation=compile_automation(pipeline, sources),
        webhooks=compile_webhooks(pipeline, parameters),
        on_quality_failure=spec.on_quality_failure,
        drift_policy=spec.drift_policy,
        monthly_budget_usd=spec.budget.monthly_usd if spec.budget else None,
        surroundings=needed_by(assets, pipeline.project.surroundings),
    )


def _sources(pipeline: PipelineScope, assets: tuple[AssetPlan, ...]) -> tuple[str, ...]:
    """The declared sources, then those that only its assets name."""
    written = {asset.name for asset in assets}
    declared = [(source.table, source.at("table")) for source in pipeline.spec.sources if source.table]
    refuse_repeats(declared, "source", pipeline.report)
    for table, place in declared:
        if table in written:
            message = f"{table} is written by this pipeline, so it is not one of its sources."
            pipeline.report.error(place, "source-is-asset", message, "Remove the entry.")
        else:
            pipeline.project.check_table(table, place)
    tables = [*(table for table, _ in declared), *(table for asset in assets for table in asset.reads)]
    return tuple(dict.fromkeys(table for table in tables if table not in written))


def _design_doc(pipeline: PipelineScope) -> str:
    written, place = pipeline.spec.design_doc, pipeline.spec.at("designDoc")
    if not written:
        return ""
    if clean_path(written) == DESIGN_DOC:
        pipeline.read_text(DESIGN_DOC, place)
    else:
        remedy = f"Keep it in {DESIGN_DOC} beside pipeline.yaml, and write designDoc: {DESIGN_DOC}."
        pipeline.report.error(place, "design-doc-path", f"designDoc cannot be '{written}'.", remedy)
    return DESIGN_DOC
