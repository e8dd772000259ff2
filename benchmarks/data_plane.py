"""What a table format and the commit protocol cost on real amounts of data, through a running console."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import psutil

from benchmarks import tpch
from benchmarks.client import Client
from tests.projects import Folder, asset
from tests.servers import Installation

TPCH_TARGET_RATIO = 1.25
APPEND_TARGET_RATIO = 2
MEMORY_LIMIT_MB = 1000
BIG_ROWS = 50_000_000
APPENDS = 1000
ROUNDS = 5

BIG_COLUMNS = (
    "range AS id, (hash(range) % 1000000)::BIGINT AS customer, 'order ' || range % 9973 AS note, "
    "DATE '2020-01-01' + (range // 25000)::INT AS day, "
    "(hash(range + 1) % 100000 / 100)::DECIMAL(9,2) AS amount"
)


class Console:
    def __init__(self, installation: Installation, project: Folder) -> None:
        self.installation, self.project = installation, project
        server = installation.up(project.path)
        installation.command("sync", cwd=project.path)  # waits for the folder to be applied, or says why not
        self.process = psutil.Process(server.process.pid)
        token = installation.command("token", "create", "--service", "benchmark").stdout
        self.client = Client(server.address, token, project.path.name)

    def time_run(self, pipeline: str, poll_seconds: float = 1, **parameters: str) -> float:
        """From the request to the run's recorded end. Asking more often would itself slow the run."""
        began = datetime.now(UTC)
        run = self.client.call("StartRun", pipeline=pipeline, parameters=parameters)["run"]
        while "finishedAt" not in run:
            time.sleep(poll_seconds)
            (run,) = self.client.call("ListRuns", pipeline=pipeline, pageSize=1)["runs"]
        if run["status"] != "RUN_STATUS_SUCCEEDED":
            errors = self.installation.records("SELECT message FROM runs_attempt WHERE message <> ''")
            sys.exit(f"{pipeline} did not succeed: {errors}")
        return (datetime.fromisoformat(run["finishedAt"]) - began).total_seconds()

    def expect(self, sql: str, value: int) -> None:
        if (rows := self.installation.query(sql, self.project.path)) != [{"n": value}]:
            sys.exit(f"{sql} gave {rows}, and not {value}.")

    def peak_megabytes(self) -> float:
        """The most that any of its runners has held in memory, by the kernel's count."""
        statuses = (Path(f"/proc/{child.pid}/status").read_text() for child in self.process.children())
        return max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / 1e6


@contextmanager
def console_for(project: Folder, **variables: str) -> Iterator[Console]:
    with Installation(project.path.parent) as installation:
        installation.environment |= variables
        yield Console(installation, project)


def measure_tpch(folder: Path, table_format: str) -> bool:
    project, routing = Folder(folder / "tpch"), {"format": table_format}
    generated = tpch.generate(folder / "generated", 1)
    project.declare("volumes/tpch/raw/files.yaml", "Volume", "files", {"path": str(folder / "generated")})
    reads = {
        name: f"FROM read_parquet('volume://tpch.raw.files/{path.name}')" for name, path in generated.items()
    }
    project.pipeline(
        "load",
        *(asset(f"tpch.{name.rpartition('.')[2]}", sql) for name, sql in reads.items()),
        routing=routing,
    )
    queries = tpch.queries()
    for name, sql in queries.items():
        project.write(f"pipelines/queries/models/{name}.sql", sql)
    project.pipeline(
        "queries",
        *(
            {"name": f"answers.{name}", "sqlFile": f"models/{name}.sql", "materialization": "snapshot"}
            for name in queries
        ),
        routing=routing,
    )

    with console_for(project) as console:
        console.time_run("load")
        bare = duckdb.connect()
        bare.execute("CREATE SCHEMA tpch")
        for name in generated:
            table = name.rpartition(".")[2]
            [files] = console.installation.home.glob(f"lake/*/*/*/tpch.{table}")
            bare.execute(f"CREATE VIEW tpch.{table} AS FROM read_parquet('{files}/**/*.parquet')")

        def time_bare() -> float:
            began = time.perf_counter()
            for name, sql in queries.items():
                bare.execute(f"COPY ({sql}\n) TO '{folder}/{name}.parquet'")
            return time.perf_counter() - began

        # In turn, so that both meet the same machine. The first round warms both up.
        pairs = [(time_bare(), console.time_run("queries")) for _ in range(ROUNDS + 1)][1:]
        for name in queries:
            [(rows,)] = bare.execute(f"SELECT count(*) FROM '{folder}/{name}.parquet'").fetchall()
            console.expect(f"SELECT count(*) AS n FROM answers.{name}", rows)
    alone, ours = map(statistics.median, zip(*pairs, strict=True))
    print(f"TPC-H: {ours:.2f} s against {alone:.2f} s, {ours / alone:.2f} times (target {TPCH_TARGET_RATIO})")
    return ours / alone <= TPCH_TARGET_RATIO


def measure_memory(folder: Path, table_format: str) -> bool:
    rows = f"SELECT {BIG_COLUMNS}, getvariable('round') AS round FROM "
    steps = {
        "Snapshot": ("snapshot", f"range({BIG_ROWS})", BIG_ROWS),
        "Merge of the last 1%": ("merge", f"range({BIG_ROWS * 99 // 100}, {BIG_ROWS})", BIG_ROWS // 100),
        "Merge of every 100th row": ("merge", f"range(0, {BIG_ROWS}, 100)", BIG_ROWS // 100),
    }
    project, met = Folder(folder / "memory"), True
    for number, (title, (how, source, written)) in enumerate(steps.items()):
        fields = {"uniqueKey": ["id"]} if how == "merge" else {}
        project.pipeline(
            "big",
            asset("big.orders", rows + source, how, **fields),
            routing={"format": table_format},
            parameters=[{"name": "round", "type": "integer"}],
        )
        # A console for each, since the kernel's peak is a process's whole life's.
        with console_for(project, HEADRACE_TASK_MEMORY_MB=str(MEMORY_LIMIT_MB)) as console:
            seconds, peak = console.time_run("big", round=str(number)), console.peak_megabytes()
            [(size,)] = console.installation.records(
                "SELECT bytes_written FROM runs_attempt ORDER BY id DESC LIMIT 1"
            )
            console.expect("SELECT count(*) AS n FROM big.orders", BIG_ROWS)
            console.expect(f"SELECT count(*) AS n FROM big.orders WHERE round = {number}", written)
        print(f"{title}: {seconds:.1f} s, {size / 1e6:,.0f} MB written, {peak:.0f} MB at peak")
        met &= peak <= MEMORY_LIMIT_MB
    return met


def measure_appends(folder: Path, table_format: str) -> bool:
    project = Folder(folder / "appends")
    sql = "SELECT range AS id, getvariable('rl_run_id') AS run FROM range(1000)"
    for name in ("old", "new"):
        project.pipeline(name, asset(f"log.{name}", sql, "append"), routing={"format": table_format})
    with console_for(project) as console:
        for _ in range(APPENDS - 11):
            console.time_run("old", 0.01)
        # In turn, to meet the same machine: appends 1 to 21 of one table, 990 to 1,010 of the other.
        pairs = [(console.time_run("new", 0.005), console.time_run("old", 0.005)) for _ in range(21)]
        console.expect("SELECT count(DISTINCT (id, run)) AS n FROM log.old", (APPENDS + 10) * 1000)
    early, late = map(statistics.median, zip(*pairs, strict=True))
    means = statistics.mean(old for _, old in pairs) / statistics.mean(new for new, _ in pairs[1:])
    print(
        f"Appends: {late * 1000:.0f} ms around the 1,000th against {early * 1000:.0f} ms around the 10th, "
        f"{late / early:.2f} times (target {APPEND_TARGET_RATIO}); {means:.2f} by the means, with compaction"
    )
    return late / early <= APPEND_TARGET_RATIO


def main() -> None:
    parts = {"tpch": measure_tpch, "memory": measure_memory, "appends": measure_appends}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--format", choices=["iceberg", "ducklake"], default="iceberg")
    options = parser.parse_args()
    met = True
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            met &= parts[name](Path(folder), options.format)
    sys.exit(not met)


if __name__ == "__main__":
    main()
