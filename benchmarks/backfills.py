"""Checking a backfill of 10,000 partitions, as a client of a running console sees it."""

import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from benchmarks.client import Client
from tests.projects import Folder, asset
from tests.servers import Installation

PARTITIONS = 10_000
CHECKS = 10
TARGET_SECONDS = 1.0
FIRST = date(1990, 1, 1)


def time_check(client: Client) -> float:
    ends = {"from": str(FIRST), "to": str(FIRST + timedelta(days=PARTITIONS - 1))}
    began = time.perf_counter()
    draft = client.call("StartBackfill", pipeline="daily", validateOnly=True, **ends)["backfill"]
    seconds = time.perf_counter() - began
    if int(draft["counts"]["total"]) != PARTITIONS:
        sys.exit(f"The check found the wrong partitions: {draft}")
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as installation:
        project = Folder(Path(folder) / "backfills").pipeline(
            "daily",
            asset("gold.days", "SELECT getvariable('rl_partition_start') AS day"),
            partitions={"kind": "time", "granularity": "daily", "start": str(FIRST), "column": "day"},
        )
        address = installation.up(project.path).address
        installation.command("run", "daily", cwd=project.path)  # the estimate needs a past run
        client = Client(
            address, installation.command("token", "create", "--user", "admin").stdout, "backfills"
        )
        seconds = [time_check(client) for _ in range(CHECKS)]
    print(f"Checking {PARTITIONS:,} partitions: median {statistics.median(seconds):.3f} s, ", end="")
    print(f"slowest of {CHECKS} {max(seconds):.3f} s (target {TARGET_SECONDS:.0f} s)")
    sys.exit(max(seconds) > TARGET_SECONDS)


if __name__ == "__main__":
    main()
