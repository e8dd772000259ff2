"""The method, which is the same for every tool."""

import os
import statistics
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.peers.workloads import WORKLOADS, Failed, Workload

Figures = dict[str, float]  # in seconds, but for `memory`

PATIENCE_SECONDS = 900
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "SCARF_ANALYTICS": "false",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
}
# The caller's own settings could point a tool at a real installation, or keep it from caching its bytecode.
_NOT_INHERITED = ("HEADRACE_", "AIRFLOW", "DAGSTER_", "DBT_", "PREFECT_", "SQLMESH", "PYTHON")


def median_of(repeats: int, measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(repeats))


class Tool(ABC):
    name: str
    note: str  # what its times for the workloads include
    warm_up: Sequence[Workload] = WORKLOADS
    repeated: Sequence[Workload] = WORKLOADS  # the others are too slow to run more than once

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(_NOT_INHERITED)}
        self.environment = inherited | NO_TELEMETRY | {"no_proxy": "127.0.0.1,localhost"}

    @abstractmethod
    def prepare(self) -> None:
        """Write its project."""

    @abstractmethod
    def run(self, workload: Workload) -> float:
        """Seconds from the request to the end."""

    @abstractmethod
    def summaries(self, workloads: Sequence[Workload]) -> list[Sequence[Any]]:
        """The rows of `summary_sql` for their tables."""

    def measure(self, repeats: int) -> Figures:
        self.prepare()
        return self.time_workloads(repeats)

    def time_workloads(self, repeats: int) -> Figures:
        self.checked_round(self.warm_up)
        rounds = [self.checked_round(self.repeated if number else WORKLOADS) for number in range(repeats)]
        return {name: statistics.median(each[name] for each in rounds if name in each) for name in rounds[0]}

    def checked_round(self, workloads: Sequence[Workload]) -> Figures:
        since = time.time()
        seconds = {workload.name: self.run(workload) for workload in workloads}
        summaries = self.summaries(workloads)
        for workload in workloads:
            workload.check(summaries, since)
        return seconds

    def call(self, command: Iterable[object], folder: Path | None = None) -> tuple[float, str]:
        """Seconds from its start to its exit, and what it printed."""
        words, began = [str(word) for word in command], time.perf_counter()
        done = subprocess.run(
            words,
            cwd=folder or self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        if done.returncode:
            raise Failed(f"`{' '.join(words)[:200]}` failed:\n{(done.stdout + done.stderr)[-2000:]}")
        return time.perf_counter() - began, done.stdout
