"""How late a tick's run is, and what an idle scheduler costs, with 1,000 scheduled pipelines.

A hundred of them fire every minute, and their runs are executed. Lateness is seen from outside: from the
minute's start until another connection to the database can read the run.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.production import Production
from tests.projects import Folder, asset
from tests.repositories import Repository
from tests.servers import Background, Installation
from tests.services import PostgreSQL, Redis

PIPELINES = 1000
DUE = 100
LATENESS_TARGET_SECONDS = 1.0
IDLE_TARGET = 0.02
IDLE_SECONDS = 60
POLL_SECONDS = 0.05


def declare(project: Folder, numbers: range, cron: str) -> None:
    for number in numbers:
        project.pipeline(f"p{number}", asset(f"gold.t{number}"), schedule={"cron": cron})
    if isinstance(project, Repository):
        project.commit()


def serve(stack: ExitStack, folder: Path, project: Path, production: bool) -> tuple[Installation, Background]:
    if not production:
        installation = stack.enter_context(Installation(folder))
        return installation, installation.up(project)
    services = stack.enter_context(PostgreSQL()), stack.enter_context(Redis())
    deployment = stack.enter_context(Production(folder, *services))
    deployment.command("project", "add", project)
    deployment.serve("worker")
    return deployment, deployment.serve("scheduler")


def idle_share(scheduler: Background) -> float:
    """Of one core, with the programs that it starts and waits for."""
    process = psutil.Process(scheduler.process.pid)
    time.sleep(10)
    before = sum(process.cpu_times()[:4])
    time.sleep(IDLE_SECONDS)
    return (sum(process.cpu_times()[:4]) - before) / IDLE_SECONDS


def lateness_of_the_next_minute(installation: Installation) -> list[float]:
    def runs() -> int:
        return installation.records("SELECT count(*) FROM runs_run")[0][0]

    minute = ((time.time() + 20) // 60 + 1) * 60
    time.sleep(minute - time.time() - 1)
    before, lateness = runs(), list[float]()
    time.sleep(minute - time.time())
    while len(lateness) < DUE:
        if time.time() > minute + 35:
            sys.exit(f"Only {len(lateness)} of {DUE} ticks made a run.")
        time.sleep(POLL_SECONDS)
        new = runs() - before - len(lateness)
        lateness += [time.time() - minute] * new
    return lateness


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=3)
    parser.add_argument("--production", action="store_true", help="on PostgreSQL and Redis, following git")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        project = (Repository if options.production else Folder)(folder / "schedules")
        declare(project, range(PIPELINES), "0 3 29 2 *")
        installation, scheduler = serve(stack, folder, project.path, options.production)
        idle = idle_share(scheduler)
        declare(project, range(DUE), "* * * * *")
        installation.command("sync", "--project", "schedules")
        lateness = [
            late for _ in range(options.minutes) for late in lateness_of_the_next_minute(installation)
        ]
    p99 = statistics.quantiles(lateness, n=100)[-1]
    print(f"Idle: {idle:.1%} of a core (target {IDLE_TARGET:.0%})")
    print(f"Lateness of {len(lateness)} runs: median {statistics.median(lateness):.2f} s, ", end="")
    print(f"p99 {p99:.2f} s (target {LATENESS_TARGET_SECONDS:.2f} s)")
    sys.exit(idle > IDLE_TARGET or p99 > LATENESS_TARGET_SECONDS)


if __name__ == "__main__":
    main()
