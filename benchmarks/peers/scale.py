"""Headrace against itself: the time for each task in a large run, and after a long history."""

import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

from benchmarks.history import write_history
from benchmarks.peers.headrace import LARGEST, Headrace
from benchmarks.peers.tool import Figures
from benchmarks.peers.workloads import Workload, fan
from tests.projects import asset

PAST_RUNS = 100_000
HUNDRED = fan("p0000", 100)  # `write_history` gives its runs to the pipeline of this name


def measure_scale(folder: Path, repeats: int) -> Figures:
    new, old = Headrace(folder / "new", [HUNDRED, LARGEST]), Headrace(folder / "old", [HUNDRED])
    new.prepare()
    old.prepare()
    _give_history(old)
    with new.serving():
        new.wait_until_ready()
        with old.serving():
            old.wait_until_ready()
            # In turn, so that both meet the same machine. The first round creates the tables.
            pairs = [(_each_task(new, HUNDRED), _each_task(old, HUNDRED)) for _ in range(repeats + 1)][1:]
        new.run(LARGEST)
        largest = _each_task(new, LARGEST)
    hundred, after_history = map(statistics.median, zip(*pairs, strict=True))
    return {"task of 100": hundred, "task of 1,000": largest, "task after history": after_history}


def _each_task(headrace: Headrace, workload: Workload) -> float:
    return headrace.checked_round([workload])[workload.name] / len(workload.parents)


def _give_history(headrace: Headrace) -> None:
    headrace.project.pipeline("real", asset("real.one", checks=[{"type": "not_null", "column": "n"}]))
    headrace.command("run", "real")  # its rows are the ones that are copied
    write_history(headrace.installation, pipelines=1, runs=PAST_RUNS)
    # The newest are written as unfinished, and the run that is timed would wait for them.
    with closing(sqlite3.connect(headrace.installation.home / "headrace.sqlite3")) as database, database:
        unfinished = "status IN ('pending', 'queued', 'running')"
        database.execute(f"UPDATE runs_task SET status = 'cancelled' WHERE {unfinished}")
        for table, began in (("runs_run", "created_at"), ("runs_attempt", "queued_at")):
            database.execute(
                f"UPDATE {table} SET status = 'cancelled', finished_at = {began} WHERE {unfinished}"
            )
