"""A DAG for each workload. Each task is a process and a DuckDB file takes one writer, so they take turns."""

from airflow.sdk import DAG, task
from tables import disconnect, replace_table
from workloads import WORKLOADS


@task
def replace(workload: str, table: str) -> None:
    replace_table(workload, table)
    disconnect()


for workload in WORKLOADS:
    with DAG(workload.name, max_active_tasks=1):
        tasks = {table: replace.override(task_id=table)(workload.name, table) for table in workload.parents}
        for table, parent in workload.parents.items():
            if parent:
                tasks[table].set_upstream(tasks[parent])
