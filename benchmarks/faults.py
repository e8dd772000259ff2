"""Appending runs on two workers and two schedulers, while each part is killed, frozen or restarted.

A third of the runs write Iceberg, a third DuckLake, and a third load files. A backfill runs beside them.
Passes if every run ends, no row is lost or doubled, and every task's status matches its table.
"""

import argparse
import math
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from tests.production import Production, freeze, runners_of
from tests.projects import Folder, asset, deliver
from tests.servers import Background, wait_for
from tests.services import PostgreSQL, Redis

PIPELINES = ("iceberg", "ducklake", "load")
FIRST_DAY = date(2020, 1, 1)
ROWS = 50
LEASE_SECONDS = 2
RESUME_TARGET_SECONDS = 30
# The subquery makes a task last long enough for faults to meet it.
SQL = f"""SELECT getvariable('rl_run_id') AS run_id, range AS n FROM range({ROWS})
WHERE (SELECT sum(hash(range) % 7) FROM range(3000000)) > 0"""

_COLUMNS = [
    {"name": name, "type": kind} for name, kind in (("run_id", "string"), ("n", "integer"), ("day", "date"))
]
_ATTEMPTS_ALLOWED = {"runner_lost": 3, "worker_lost": 4}
_FAILED_TASKS = """SELECT task.error_class, count(*)
    FROM runs_task task JOIN runs_attempt ON task_id = task.id
WHERE task.status IN ('failed', 'timed_out') GROUP BY task.id"""


@dataclass
class Verdict:
    faults: Counter[str]
    runs: Counter[str]
    attempts: Counter[str]
    problems: list[str]


class Chaos:
    def __init__(self, production: Production, seed: int) -> None:
        self.production = production
        self.random = random.Random(seed)
        self.processes = {
            role: [production.serve(role) for _ in range(2)] for role in ("worker", "scheduler")
        }
        self.thaws: list[threading.Timer] = []

    def strike(self) -> str:
        targets = ("worker", "worker", "runner", "runner", "scheduler")
        faults = [f"{how} {target}" for how in ("kill", "freeze") for target in targets]
        fault = self.random.choice([*faults, "restart redis", "restart postgresql"])
        how, target = fault.split()
        index, seconds = self.random.randrange(2), self.random.uniform(0.3, 2.5 * LEASE_SECONDS)
        with_runners = self.random.random() < 0.5
        if how == "restart":
            service = getattr(self.production, target)
            service.stop()
            service.start()
            return fault
        process: Background = self.processes["worker" if target == "runner" else target][index]
        victims = [] if target == "runner" else [process.process.pid]
        if target == "runner" or (target == "worker" and with_runners):
            victims += runners_of(process)
        if how == "freeze":
            self.thaws.append(threading.Timer(seconds, freeze(victims)))
            self.thaws[-1].start()
            return fault
        for victim in victims:
            with suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        if target != "runner":
            process.process.wait()
            self.processes[target][index] = self.production.serve(target)
        return fault

    def calm(self) -> list[str]:
        """Wait for every thaw, and name any process that died without being killed."""
        for thaw in self.thaws:
            thaw.join()
        return [
            f"A {role} exited by itself: {process.output[-2000:]}"
            for role, processes in self.processes.items()
            for process in processes
            if process.process.poll() is not None
        ]


def prepare(production: Production) -> Path:
    project = Folder(production.folder / "faults")
    retries = {"maxAttempts": 3, "initialInterval": "1s"}
    days = {"kind": "time", "granularity": "daily", "start": str(FIRST_DAY), "column": "day"}
    for name, spec in {"iceberg": {}, "ducklake": {}, "backfill": {"partitions": days}}.items():
        routing = {"format": "ducklake" if name == "ducklake" else "iceberg"}
        sql = f"SELECT *, getvariable('rl_partition_start') AS day FROM ({SQL})" if spec else SQL
        appends = [asset(f"gold.{name}_{step}", sql, "append") for step in ("first", "second")]
        appends[1]["dependsOn"] = [appends[0]["name"]]
        for step in ("first", "second"):
            table = {"columns": _COLUMNS, "routing": routing}
            project.declare(f"tables/gold/{name}_{step}.yaml", "Table", f"{name}_{step}", table)
        project.pipeline(name, *appends, retries=retries, routing=routing, **spec)
    project.table("gold.loaded", file="string", n="integer")
    project.declare("volumes/gold/pos/landing.yaml", "Volume", "landing", {"path": "landing"})
    load = {"name": "gold.loaded", "materialization": "append", "load": {"volume": "gold.pos.landing"}}
    project.pipeline("load", load, retries=retries)
    (project.path / "landing").mkdir()
    production.command("project", "add", project.path)
    return project.path


def start_runs(production: Production, project: Path, numbers: range) -> list[str]:
    """Each run of the load is preceded by a file of its own. Returns the files' names."""
    names = [PIPELINES[number % len(PIPELINES)] for number in numbers]
    files = [f"file_{number}" for number, name in zip(numbers, names, strict=True) if name == "load"]
    for file in files:
        deliver(project, f"{file}.csv", "file,n\n" + "".join(f"{file},{n}\n" for n in range(ROWS)))
    production.start_runs(*names)
    return files


def run_with_faults(production: Production, *, runs: int, faults: int, seed: int) -> Verdict:
    production.environment["HEADRACE_LEASE_SECONDS"] = str(LEASE_SECONDS)
    project = prepare(production)
    chaos = Chaos(production, seed)
    struck: Counter[str] = Counter()
    started, files, partitions = 0, [], runs // 4
    last_day = FIRST_DAY + timedelta(partitions - 1)
    backfill = ("backfill", "--from", FIRST_DAY, "--to", last_day, "--max-concurrent", 2)
    production.command("backfill", "start", *backfill, cwd=project)
    for number in range(1, faults + 1):
        # Runs are fed in between the faults, so that the last fault meets as much work as the first.
        due = runs * number // faults
        files += start_runs(production, project, range(started, due))
        started = due
        time.sleep(chaos.random.uniform(0, 0.1))
        struck[chaos.strike()] += 1
    problems = chaos.calm()
    wait_for(lambda: not production.records("SELECT 1 FROM backfills_backfill WHERE status = 'running'"), 600)
    production.start_runs("load")  # for the files of a last load that failed
    runs += partitions + 1
    statuses = Counter(production.wait_until_runs_end(seconds=600))
    if statuses.total() != runs:
        problems.append(f"{runs} runs were accepted, and {statuses.total()} ended.")
    # A fault may use up a task's retries, and nothing else may fail a run.
    for error_class, tried in production.records(_FAILED_TASKS):
        if tried < _ATTEMPTS_ALLOWED.get(error_class, math.inf):
            problems.append(f"A task failed with {error_class} after {tried} attempts.")
    if statuses["succeeded"] < 0.9 * runs:
        problems.append(f"Only {statuses['succeeded']} of {runs} runs succeeded.")
    attempts = production.records("SELECT coalesce(nullif(error_class, ''), status) FROM runs_attempt")
    problems += audit(production, project) + audit_files(production, project, files)
    return Verdict(struck, statuses, Counter(ending for (ending,) in attempts), problems)


def audit_files(production: Production, project: Path, files: list[str]) -> list[str]:
    counts = production.query("SELECT file, count(*) AS n FROM gold.loaded GROUP BY file", project)
    found = {row["file"]: row["n"] for row in counts}
    archived = Counter(path.stem for path in (project / "landing/archive").rglob("*.csv"))
    return [
        f"{file} has {found.get(file)} rows in the table, and {archived[file]} copies in the archive."
        for file in files
        if (found.get(file), archived[file]) != (ROWS, 1)
    ]


def audit(production: Production, project: Path) -> list[str]:
    tasks = production.records("SELECT name, run_id::text, status FROM runs_task WHERE name <> 'gold.loaded'")
    counts = " UNION ALL ".join(
        f"SELECT '{table}' AS name, run_id, count(*) AS rows, count(DISTINCT n) AS different "
        f"FROM {table} GROUP BY run_id"
        for table in {name for name, _, _ in tasks}
    )
    found = {
        (row["name"], row["run_id"]): (row["rows"], row["different"])
        for row in production.query(counts, project)
    }
    expected = {(name, run_id): (ROWS, ROWS) for name, run_id, status in tasks if status == "succeeded"}
    return [
        f"{key}: its status promises {expected.get(key)} rows, and the table has {found.get(key)}."
        for key in found.keys() | expected.keys()
        if found.get(key) != expected.get(key)
    ]


def seconds_to_resume(production: Production) -> float:
    """From killing a busy worker until another has started the same task, with the default lease."""
    project = Folder(production.folder / "resume")
    project.pipeline("slow", asset("gold.slow", "SELECT sum(hash(range) % 7) AS n FROM range(100000000000)"))
    production.command("project", "add", project.path)
    doomed = production.serve("worker")
    production.serve("scheduler")
    production.start_runs("slow")
    wait_for(lambda: production.records("SELECT 1 FROM runs_attempt WHERE status = 'running'"))
    production.serve("worker")
    killed_at = time.monotonic()
    doomed.stop(signal.SIGKILL)
    wait_for(lambda: production.records("SELECT 1 FROM runs_attempt WHERE status = 'running' AND number = 2"))
    return time.monotonic() - killed_at


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder, PostgreSQL() as postgresql, Redis() as redis:
        with Production(Path(folder) / "faults", postgresql, redis) as production:
            verdict = run_with_faults(production, **vars(parser.parse_args()))
        with Production(Path(folder) / "resume", postgresql, redis) as production:
            resumed = seconds_to_resume(production)
    for title in ("faults", "runs", "attempts"):
        counts = getattr(verdict, title)
        parts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        print(f"{counts.total()} {title}: {parts}")
    print(*verdict.problems or ["Every run ended, and every status matches its table."], sep="\n")
    print(f"A dead worker's task resumed after {resumed:.1f} s (target {RESUME_TARGET_SECONDS} s).")
    sys.exit(bool(verdict.problems) or resumed > RESUME_TARGET_SECONDS)


if __name__ == "__main__":
    main()
