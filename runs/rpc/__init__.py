"""The API's calls about runs, and those about pipelines that report on their runs."""

from runs.rpc import listing, logs, metrics, one_run, pipelines, repairing

CALLS = {
    "StartRun": one_run.start_run,
    "GetRun": one_run.get_run,
    "CancelRun": one_run.cancel_run,
    "ClearRunParameterValues": one_run.clear_run_parameter_values,
    "RepairRun": repairing.repair_run,
    "ListRuns": listing.list_runs,
    "GetRunMetrics": metrics.get_run_metrics,
    "GetTaskLog": logs.get_task_log,
    "GetPipeline": pipelines.get_pipeline,
    "ListPipelines": pipelines.list_pipelines,
    "ListAssetMaterializations": pipelines.list_asset_materializations,
}
