"""Headrace beside its peers and the floor, one after another, on the same workloads. Linux only.

Each task replaces a table of 1,000 rows with a copy of its parent. `single` is one table, `chain50` is 50 in
a row, and `wide100` is one with 100 children. Figures are medians, after a warm-up. Every table is checked
after every timed run, and a tool that left one stale gets no figures.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers.chart import write_chart
from benchmarks.peers.headrace import Headrace
from benchmarks.peers.orchestrators import Airflow, Dagster, Prefect
from benchmarks.peers.peer import Peer
from benchmarks.peers.report import print_figures, print_targets, shown
from benchmarks.peers.scale import measure_scale
from benchmarks.peers.targets import targets
from benchmarks.peers.tool import Figures, Tool
from benchmarks.peers.transformers import Dbt, SQLMesh
from benchmarks.peers.workloads import Failed

PEERS: dict[str, type[Peer]] = {peer.name.lower(): peer for peer in (Dbt, SQLMesh, Dagster, Prefect, Airflow)}
PARTS = ("headrace", "floor", *PEERS, "scale")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        default=PARTS,
        metavar="PART",
        help=f"of {', '.join(PARTS)}. The last is Headrace with 1,000 assets, and with 100,000 past runs",
    )
    parser.add_argument("--repeats", type=int, default=3, help="timings in each median (default: 3)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write an SVG there")
    parser.add_argument(
        "--cache",
        type=Path,
        default=os.environ.get("PEERS_CACHE") or "~/.cache/headrace-peers",
        metavar="FOLDER",
        help="keeps the peers' virtual environments (default: $PEERS_CACHE, or ~/.cache/headrace-peers)",
    )
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    return options


def open_tool(part: str, folder: Path, cache: Path) -> Tool:
    if part == "headrace":
        return Headrace(folder)
    if part == "floor":
        # Not before Headrace is measured: it would share these libraries' pages, and seem smaller.
        from benchmarks.peers.floor import Floor

        return Floor(folder)
    peer = PEERS[part](folder)
    peer.install(cache.expanduser().absolute())
    return peer


def measure(part: str, options: argparse.Namespace) -> tuple[str, Figures, str]:
    """The tool's name, its figures, and its note if they belong in the table."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if part == "scale":
            return Headrace.name, measure_scale(Path(folder), options.repeats), ""
        tool = open_tool(part, Path(folder), options.cache)
        return tool.name, tool.measure(options.repeats), tool.note


def main() -> None:
    options = read_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    results: dict[str, Figures] = {}
    notes, failures = {}, []
    for part in (part for part in PARTS if part in options.only):
        began = time.perf_counter()
        try:
            name, figures, note = measure(part, options)
        except (Failed, OSError, subprocess.TimeoutExpired) as error:
            failures.append(part)
            print(f"{part} failed: {error}", file=sys.stderr)
            continue
        results.setdefault(name, {}).update(figures)
        if note:
            notes[name] = note
        took = f"{time.perf_counter() - began:.0f} s, at a load average of {os.getloadavg()[0]:.1f}"
        found = ", ".join(f"{figure} {shown(figure, value)}" for figure, value in figures.items())
        print(f"{part} took {took}: {found}", file=sys.stderr)
    judged = list(targets(results))
    if notes:
        print_figures(results, notes)
    print_targets(judged)
    if left_out := [peer.name for peer in PEERS.values() if peer.name not in results]:
        print(f"\nThe best peer is chosen without {', '.join(left_out)}.")
    if options.chart:
        write_chart(results, options.chart)
    if failures:
        sys.exit(f"These failed, and have no figures: {', '.join(failures)}.")
    sys.exit(any(target.verdict == "missed" for target in judged))


if __name__ == "__main__":
    main()
