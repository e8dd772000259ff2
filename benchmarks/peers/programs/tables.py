"""The orchestrators' task. As a script, it prints the summaries of the workloads that it is given."""

import json
import sys
import threading
from pathlib import Path
from typing import Any

from workloads import WORKLOADS, summary_sql

_BY_NAME = {workload.name: workload for workload in WORKLOADS}
_connections: dict[str, Any] = {}
_connecting = threading.Lock()


def _cursor(workload: str) -> Any:
    """The tasks of one process share a connection."""
    import duckdb  # only when a task runs: an idle server should not pay for it

    with _connecting:
        if workload not in _connections:
            _connections[workload] = duckdb.connect(Path(__file__).with_name(f"{workload}.duckdb"))
        return _connections[workload].cursor()


def replace_table(workload: str, table: str) -> None:
    with _cursor(workload) as cursor:
        cursor.execute(f"CREATE OR REPLACE TABLE {table} AS {_BY_NAME[workload].sql(table)}")


def disconnect() -> None:
    """For a process that lives on, and would keep the file from the next task."""
    while _connections:
        _connections.popitem()[1].close()


def loopback() -> str:
    """As Airflow's host name, so that it looks up no other."""
    return "127.0.0.1"


if __name__ == "__main__":
    reference, *names = sys.argv[1:]
    summaries = []
    for name in names:
        summaries += _cursor(name).execute(summary_sql(_BY_NAME[name].parents, reference)).fetchall()
    print(json.dumps(summaries))
