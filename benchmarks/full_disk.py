"""Writes to a lake whose disk fills, at each stage of a write. It mounts a small tmpfs, so it needs root.

Passes if each run either lands whole, or fails for want of space and leaves its table as it was.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.data_plane import Console, console_for
from tests.projects import Folder, asset
from tests.servers import wait_for

FORMATS = ("iceberg", "ducklake")
ROWS = 20_000  # about 250 KB
PAGE = 4096
SQL = f"SELECT hash(range, getvariable('rl_run_id'))::DOUBLE AS noise FROM range({ROWS})"
LAST_ATTEMPT = "SELECT status, error_class, message FROM runs_attempt ORDER BY id DESC LIMIT 1"


@contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def lands(console: Console, table_format: str, lake: Path, free_pages: int) -> bool:
    filler, records = lake / "filler", console.installation.records
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(lake).free - free_pages * PAGE)
    console.client.call("StartRun", pipeline=table_format)
    wait_for(lambda: not records("SELECT 1 FROM runs_run WHERE finished_at IS NULL"), 20)
    filler.unlink()
    [(status, error_class, message)] = records(LAST_ATTEMPT)
    print(f"{table_format}, {free_pages * PAGE // 1024} KB free: {status} {error_class} {message}")
    if status != "succeeded" and not re.search("No space left|disk is full", message):
        sys.exit("That failure does not say that the disk is full.")
    return status == "succeeded"


def squeeze(console: Console, table_format: str, lake: Path) -> None:
    """Give it a little more room each time, so that the disk fills at each file that a write makes."""
    console.time_run(table_format, 0.1)
    [data] = lake.glob(f"**/gold.{table_format}/**/*.parquet")
    for_the_rows = data.stat().st_size // PAGE
    landed = 1
    for free_pages in (0, for_the_rows // 2, *range(for_the_rows, for_the_rows + 40)):
        landed += lands(console, table_format, lake, free_pages)
        console.expect(f"SELECT count(noise) AS n FROM gold.{table_format}", landed * ROWS)
        if landed > 1:
            return
    sys.exit("No write landed.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project, lake = Folder(Path(folder) / "full"), Path(folder) / "home/lake"
        for name in FORMATS:
            project.pipeline(name, asset(f"gold.{name}", SQL, "append"), routing={"format": name})
        with small_disk(lake), console_for(project) as console:
            for name in FORMATS:
                squeeze(console, name, lake)
    print("Every write landed whole, or failed for want of space and left its table whole.")


if __name__ == "__main__":
    main()
