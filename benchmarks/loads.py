"""A validated CSV load through a running console, against DuckDB alone copying the file to Parquet."""

import argparse
import mmap
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.data_plane import MEMORY_LIMIT_MB, console_for
from tests.projects import Folder

TARGET_RATIO = 2
LINEAR_RATIO = 1.25  # of the time for each row, the largest file's to the smallest's
ROWS_IN_A_MEGABYTE = 9200

# Each column's type, and the SQL that makes it up.
COLUMNS = {
    "id": ("integer", "range"),
    "customer": ("integer", "hash(range) % 1000000"),
    "email": ("string", "'user' || hash(range + 2) % 500000 || '@example.com'"),
    "status": ("string", "['new', 'paid', 'sent', NULL][1 + range % 4]"),
    "note": ("string", "'order ' || range % 9973 || ', by phone'"),
    "day": ("date", "DATE '2020-01-01' + (range // 25000)::INT"),
    "paid_at": ("timestamp", "TIMESTAMP '2020-01-01' + to_seconds(range * 7)"),
    "amount": ("decimal(9,2)", "(hash(range + 1) % 100000 / 100)::DECIMAL(9,2)"),
    "weight": ("double", "hash(range + 5) % 100000 / 1000"),
}
RULES = [{"name": "email", "pattern": ".+@.+"}, {"name": "status", "default": "new"}]


def declare(project: Folder, landing: Path) -> None:
    columns = [
        {"name": name, "type": kind, "required": name in ("id", "day")} for name, (kind, _) in COLUMNS.items()
    ]
    load = {"volume": "bronze.pos.landing", "columns": RULES, "filter": "status <> 'test'", "maxRejected": 1}
    project.declare("layers/bronze.yaml", "Layer", "bronze", {})
    project.declare("tables/bronze/orders.yaml", "Table", "orders", {"columns": columns})
    project.declare("volumes/bronze/pos/landing.yaml", "Volume", "landing", {"path": str(landing)})
    orders = {"name": "bronze.orders", "materialization": "append", "load": load}
    project.pipeline("load", orders, routing={"format": "iceberg"})


def spoil(file: Path, record: str) -> None:
    """Make the id of one record no number."""
    with file.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as content:
        before = {"first": 0, "late": len(content) * 99 // 100, "last": content.rfind(b"\n", 0, -1)}
        line_end = content.find(b"\n", before[record])
        content[line_end + 1] = ord("x")


def measure(
    folder: Path, megabytes: int, rounds: int, spoiled: str | None = None
) -> tuple[float, float, float]:
    """The median seconds of DuckDB alone and of the load, and the load's peak megabytes."""
    project, incoming = Folder(folder / "loads"), folder / "landing" / "incoming"
    incoming.mkdir(parents=True)
    declare(project, incoming.parent)
    rows, file = megabytes * ROWS_IN_A_MEGABYTE, folder / "orders.csv"
    values = ", ".join(f"{sql} AS {name}" for name, (_, sql) in COLUMNS.items())
    pairs = []
    with console_for(project) as console, duckdb.connect() as bare:
        bare.execute("SET enable_progress_bar = false")
        # In turn, so that both meet the same machine. The first round warms both up.
        for number in range(rounds + 1):
            # Other rows each time, since the same content would not be loaded again.
            bare.execute(f"COPY (SELECT {values} FROM range({number}, {number + rows})) TO '{file}'")
            began = time.perf_counter()
            bare.execute(f"COPY (FROM read_csv('{file}')) TO '{folder}/bare.parquet'")
            alone = time.perf_counter() - began
            if spoiled:
                spoil(file, spoiled)
            an_hour_ago = time.time() - 3600  # a file that has just changed may still be written to
            os.utime(file, (an_hour_ago, an_hour_ago))
            file.rename(incoming / f"orders_{number}.csv")
            pairs.append((alone, console.time_run("load")))
        peak = console.peak_megabytes()
        console.expect("SELECT count(*) AS n FROM bronze.orders", (rows - bool(spoiled)) * (rounds + 1))
    alone, ours = map(statistics.median, zip(*pairs[1:], strict=True))
    print(
        f"{megabytes:,} MB: {ours:.2f} s against {alone:.2f} s, {ours / alone:.2f} times, peak {peak:.0f} MB"
    )
    return alone, ours, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--spoil", choices=["first", "late", "last"], help="a record for the load to reject")
    options = parser.parse_args()
    results = {}
    for megabytes in sorted(options.megabytes):
        with tempfile.TemporaryDirectory() as folder:
            results[megabytes] = measure(Path(folder), megabytes, options.rounds, options.spoil)
    smallest, largest = min(results), max(results)
    alone, ours, peak = results[largest]
    growth = (ours / largest) / (results[smallest][1] / smallest)
    print(
        f"At {largest:,} MB a row takes {growth:.2f} times what it does at {smallest:,} MB. "
        f"Targets: {TARGET_RATIO} times DuckDB, {MEMORY_LIMIT_MB:,} MB, {LINEAR_RATIO} times for a row"
    )
    sys.exit(ours / alone > TARGET_RATIO or peak > MEMORY_LIMIT_MB or growth > LINEAR_RATIO)


if __name__ == "__main__":
    main()
