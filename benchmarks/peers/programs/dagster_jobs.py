"""A job for each workload, in one process: Dagster's quickest way, and a DuckDB file takes one writer."""

import dagster
from tables import replace_table
from workloads import WORKLOADS, Workload


def _asset(workload: Workload, table: str) -> dagster.AssetsDefinition:
    parent = workload.parents[table]

    @dagster.asset(name=table, deps=[parent] if parent else [])
    def replace() -> None:
        replace_table(workload.name, table)

    return replace


defs = dagster.Definitions(
    assets=[_asset(workload, table) for workload in WORKLOADS for table in workload.parents],
    jobs=[dagster.define_asset_job(workload.name, list(workload.parents)) for workload in WORKLOADS],
    executor=dagster.in_process_executor,
)
