"""Headrace, as `headrace up` and as commands, with its default settings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.client import Client
from benchmarks.peers.server import Server, timestamp
from benchmarks.peers.tool import Figures, median_of
from benchmarks.peers.workloads import SINGLE, WORKLOADS, Failed, Workload, fan, summary_sql
from tests.projects import Folder, asset
from tests.servers import HEADRACE, Installation

REFERENCE = "peers.{}"
LARGEST = fan("assets1000", 1000)  # a pipeline may have no more
_TABLES_IN_A_QUERY = 250  # the query must fit in one argument of a command


class Headrace(Server):
    name = "Headrace"
    note = "a request to `headrace up`, with no process start. It commits every table to Iceberg."

    def __init__(self, folder: Path, workloads: Sequence[Workload] = WORKLOADS) -> None:
        super().__init__(folder)
        self.workloads = workloads
        self.installation, self.project = Installation(folder), Folder(folder / "peers")
        self.environment["HEADRACE_HOME"] = str(self.installation.home)
        self._token = ""

    def prepare(self) -> None:
        for workload in self.workloads:
            assets = [asset(f"peers.{table}", workload.sql(table, REFERENCE)) for table in workload.parents]
            self.project.pipeline(workload.name, *assets)

    def measure(self, repeats: int) -> Figures:
        cold, large = ColdHeadrace(self.folder / "cold", [SINGLE]), Headrace(self.folder / "large", [LARGEST])
        return super().measure(repeats) | {
            "cold": cold.time_single(repeats),
            "help": median_of(repeats, lambda: self.time_command("--help", prints="validate")),
            "validate": large.time_validate(repeats),
        }

    def command(self, *arguments: str) -> tuple[float, str]:
        return self.call([HEADRACE, *arguments], self.project.path)

    def time_command(self, *arguments: str, prints: str) -> float:
        seconds, output = self.command(*arguments)
        if prints not in output:
            raise Failed(f"`headrace {' '.join(arguments)}` did not print {prints!r}, but: {output}")
        return seconds

    def time_validate(self, repeats: int) -> float:
        self.prepare()
        return median_of(repeats, lambda: self.time_command("validate", prints=" with 1000 assets"))

    def launch(self) -> None:
        self.spawn(HEADRACE, "up", self.project.path, "--port", self.port)

    def wait_until_ready(self) -> None:
        self.command("sync")  # waits for the folder to be applied
        self._token = self._token or self.command("token", "create", "--service", "benchmark")[1]

    def request(self, workload: Workload) -> str:
        self._client = Client(self.address, self._token, self.project.path.name)
        self._client.call("StartRun", pipeline=workload.name)
        return workload.name

    def ended_at(self, run: str) -> float | None:
        (state,) = self._client.call("ListRuns", pipeline=run, pageSize=1)["runs"]
        if "finishedAt" not in state:
            return None
        if state["status"] != "RUN_STATUS_SUCCEEDED":
            raise Failed(f"{run} did not succeed: {state}")
        return timestamp(state["finishedAt"])

    def summaries(self, workloads: Sequence[Workload]) -> list[Sequence[Any]]:
        # By a command: with DuckDB loaded here, the server would share its pages and seem smaller.
        tables, rows = [table for workload in workloads for table in workload.parents], []
        for first in range(0, len(tables), _TABLES_IN_A_QUERY):
            sql = summary_sql(tables[first : first + _TABLES_IN_A_QUERY], REFERENCE)
            rows += json.loads(self.command("query", sql, "--format", "json")[1])
        return [tuple(row.values()) for row in rows]


class ColdHeadrace(Headrace):
    """With no server: each run is `headrace run`, from its start to its exit."""

    def run(self, workload: Workload) -> float:
        return self.command("run", workload.name)[0]

    def time_single(self, repeats: int) -> float:
        self.prepare()
        self.run(SINGLE)  # sets the home up
        return median_of(repeats, lambda: self.checked_round([SINGLE])[SINGLE.name])
