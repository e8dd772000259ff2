"""From a start request to a finished run, as a client of a running console sees it.

`single` writes one table of 1,000 rows. `chain50` copies it through 49 more, each reading the one before.
Every run is checked: the last table must hold 1,000 rows that carry that run's own value.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.client import Client
from tests.production import Production
from tests.projects import Folder, asset
from tests.servers import Installation
from tests.services import PostgreSQL, Redis

CHAIN = 50
ROWS = 1000
SINGLE_TARGET_SECONDS = 0.3
FURTHER_TASK_TARGET_SECONDS = 0.07
# Asking without a rest would itself slow the console. Seeing the end late only adds to a figure.
POLL_SECONDS = {"single": 0.01, "chain50": 0.1}
WINDOW = 10  # runs in each median

FIRST_SQL = f"SELECT range AS id, range * 2 AS amount, getvariable('round') AS round FROM range({ROWS})"


def time_run(client: Client, pipeline: str, number: int) -> float:
    began = time.perf_counter()
    run = client.call("StartRun", pipeline=pipeline, parameters={"round": str(number)})["run"]
    while "finishedAt" not in run:
        time.sleep(POLL_SECONDS[pipeline])
        (run,) = client.call("ListRuns", pipeline=pipeline, pageSize=1)["runs"]
    seconds = time.perf_counter() - began
    if run["status"] != "RUN_STATUS_SUCCEEDED":
        sys.exit(f"{pipeline} did not succeed: {run}")
    return seconds


def write_project(folder: Path) -> Path:
    parameters = [{"name": "round", "type": "integer", "required": True}]
    copies = [asset(f"chain.t{step}", f"SELECT * FROM chain.t{step - 1}") for step in range(1, CHAIN)]
    project = Folder(folder / "latency")
    project.pipeline("single", asset("single.t0", FIRST_SQL), parameters=parameters)
    project.pipeline("chain50", asset("chain.t0", FIRST_SQL), *copies, parameters=parameters)
    return project.path


def serve(stack: ExitStack, folder: Path, project: Path, production: bool) -> tuple[Installation, str]:
    if not production:
        installation = stack.enter_context(Installation(folder))
        return installation, installation.up(project).address
    services = stack.enter_context(PostgreSQL()), stack.enter_context(Redis())
    deployment = stack.enter_context(Production(folder, *services))
    deployment.environment["HEADRACE_WORKER_SLOTS"] = "2"
    deployment.command("project", "add", project)
    deployment.serve("worker")
    deployment.serve("scheduler")
    return deployment, deployment.web().address


def measure(installation: Installation, address: str, project: Path, runs: int) -> dict[str, list[float]]:
    client = Client(
        address, installation.command("token", "create", "--service", "benchmark").stdout, "latency"
    )
    time.sleep(3)  # a running console: its runners have finished starting
    seconds: dict[str, list[float]] = {"single": [], "chain50": []}
    for number in range(1, runs + 1):
        for pipeline, timings in seconds.items():
            timings.append(time_run(client, pipeline, number))
        both = f"single.t0 JOIN chain.t{CHAIN - 1} USING (id, round)"
        check = f"SELECT count(*) AS n FROM {both} WHERE round = {number}"
        if installation.query(check, project) != [{"n": ROWS}]:
            sys.exit(f"Run {number} left the wrong rows.")
    return seconds


def report(seconds: dict[str, list[float]]) -> bool:
    runs = len(seconds["single"])
    spans = {
        "Run 1": slice(0, 1),
        f"Runs 1 to {WINDOW}": slice(0, WINDOW),
        f"Runs {runs - WINDOW + 1} to {runs}": slice(-WINDOW, None),
        f"Run {runs}": slice(-1, None),
    }
    met = True
    print(f"{'Median of':<16}{'single':>10}{'chain50':>10}{'each further task':>20}")
    for title, span in spans.items():
        single, chain = (statistics.median(timings[span]) for timings in seconds.values())
        further = (chain - single) / (CHAIN - 1)
        met &= single <= SINGLE_TARGET_SECONDS and further <= FURTHER_TASK_TARGET_SECONDS
        print(f"{title:<16}{single:>8.3f} s{chain:>8.2f} s{further * 1000:>17.1f} ms")
    print(f"{'Target':<16}{SINGLE_TARGET_SECONDS:>8.3f} s{FURTHER_TASK_TARGET_SECONDS * 1000:>27.1f} ms")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help=f"of each pipeline; at least {WINDOW}")
    parser.add_argument("--production", action="store_true", help="on PostgreSQL and Redis")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        project = write_project(folder)
        installation, address = serve(stack, folder, project, options.production)
        seconds = measure(installation, address, project, max(options.runs, WINDOW))
    sys.exit(not report(seconds))


if __name__ == "__main__":
    main()
