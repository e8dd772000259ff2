"""Thousands of tasks through one worker slot. Memory, open files and the lake's metadata must stay flat."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.data_plane import Console, console_for
from tests.projects import Folder, asset

TABLES = 10
ROWS = 100
MOST_GROWTH = 1.1  # from the first figures to the last
# What the scheduler does each hour, once expired snapshots have had their hour of grace.
SWEEP = """from datetime import timedelta; from django.utils.timezone import now
from runs.upkeep import sweep_lakes
sweep_lakes(now() + timedelta(hours=2))"""


def declare(project: Folder) -> None:
    sql = f"SELECT range AS id, getvariable('round') AS round FROM range({ROWS})"
    writes = [("append", {}), ("snapshot", {}), ("merge", {"uniqueKey": ["id"]})]
    assets = [
        asset(f"gold.t{number}", sql, writes[number % 3][0], **writes[number % 3][1])
        for number in range(TABLES)
    ]
    project.pipeline("many", *assets, parameters=[{"name": "round", "type": "integer", "required": True}])


def figures(console: Console) -> dict[str, float]:
    console.installation.command("shell", "--no-imports", "-c", SWEEP)
    [runner] = console.process.children()
    metadata = [path.stat().st_size for path in console.installation.home.glob("lake/**/metadata/*")]
    return {
        "console and worker, MB": console.process.memory_info().rss / 1e6,
        "runner, MB": runner.memory_info().rss / 1e6,
        "open files": console.process.num_fds() + runner.num_fds(),
        "metadata files": len(metadata),
        "metadata, MB": sum(metadata) / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=5000)
    runs = parser.parse_args().tasks // TABLES
    taken = []
    with tempfile.TemporaryDirectory() as folder:
        project = Folder(Path(folder) / "endurance")
        declare(project)
        with console_for(project, HEADRACE_WORKER_SLOTS="1") as console:
            for number in range(1, runs + 1):
                console.time_run("many", 0.2, round=str(number))
                if number % (runs // 5) == 0:
                    taken.append(figures(console))
                    print(
                        f"{number * TABLES:,} tasks:",
                        *(f"{name} {value:.4g};" for name, value in taken[-1].items()),
                    )
            console.expect("SELECT count(*) AS n FROM gold.t0", runs * ROWS)
            console.expect(f"SELECT count(*) AS n FROM gold.t2 WHERE round = {runs}", ROWS)
    # Metadata rises and falls with each compaction, so two readings stand for each end.
    first, last = (
        {name: max(each[name] for each in end) for name in taken[0]} for end in (taken[:2], taken[-2:])
    )
    grown = [name for name in first if last[name] > first[name] * MOST_GROWTH]
    print(f"Grew more than {MOST_GROWTH} times: {'; '.join(grown) or 'nothing'}.")
    sys.exit(bool(grown))


if __name__ == "__main__":
    main()
