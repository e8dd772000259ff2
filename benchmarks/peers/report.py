"""The figures and the verdicts, as tables for a terminal."""

from collections.abc import Iterable, Mapping

from benchmarks.peers.server import IDLE_SECONDS
from benchmarks.peers.targets import Results, Target

TITLES = {
    "single": "single",
    "chain50": "chain50",
    "wide100": "wide100",
    "cold": "Cold run",
    "restart": "Restart",
    "memory": "Idle memory",
}


def shown(figure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if figure == "memory":
        return f"{value:,.0f} MB"
    return f"{value:.{3 if value < 1 else 2 if value < 10 else 1}f} s"


def print_figures(results: Results, notes: Mapping[str, str]) -> None:
    print(f"\n{'':<10}" + "".join(f"{title:>13}" for title in TITLES.values()))
    for tool in notes:
        print(f"{tool:<10}" + "".join(f"{shown(name, results[tool].get(name)):>13}" for name in TITLES))
    print("\nThe peers write plain DuckDB tables. What the first three columns time:")
    for tool, note in notes.items():
        print(f"  {tool}: {note}")
    print("Cold run is single as a command. It, Restart, --help and validate all include a process start.")
    print("Restart ends when the console serves its first page.")
    print(f"Idle memory is the PSS of all a tool's processes, {IDLE_SECONDS} s after it is ready.")


def print_targets(targets: Iterable[Target]) -> None:
    print(f"\n{'':<44}{'Target':<16}{'Measured':>10}")
    for target in targets:
        aim = f"{target.comparison} {target.limit:g}{target.unit}"
        value = "-" if target.value is None else f"{target.value:.2f}{target.unit}"
        against = f" ({target.against})" if target.against else ""
        print(f"{target.title:<44}{aim:<16}{value:>10}  {target.verdict}{against}")
