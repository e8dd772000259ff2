"""Each ratio that Headrace aims for, judged by the figures of one run of the benchmark."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from benchmarks.peers.tool import Figures
from benchmarks.peers.workloads import CHAIN, SINGLE, WIDE

Results = Mapping[str, Figures]  # by tool

_COMPARISONS = {"at least": operator.ge, "at most": operator.le, "over": operator.gt, "under": operator.lt}


@dataclass(frozen=True)
class Target:
    title: str
    comparison: str
    limit: float
    unit: str
    value: float | None  # None if a figure that it needs was not measured
    against: str = ""

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        return "met" if _COMPARISONS[self.comparison](self.value, self.limit) else "missed"


def targets(results: Results) -> Iterator[Target]:
    ours, floor = results.get("Headrace", {}), results.get("Floor", {})
    peers = {tool: figures for tool, figures in results.items() if tool not in ("Headrace", "Floor")}

    def lead(figure: str) -> tuple[float | None, str]:
        """How many times ours the best peer's figure is, and whose that is."""
        theirs = [(figures[figure], tool) for tool, figures in peers.items() if figure in figures]
        if not theirs or figure not in ours:
            return None, ""
        best, tool = min(theirs)
        return best / ours[figure], tool

    for workload, times in ((SINGLE, 20), (CHAIN, 3), (WIDE, 3)):
        yield Target(
            f"{workload.name}: faster than the best peer", "at least", times, "x", *lead(workload.name)
        )
    for workload in (CHAIN, WIDE):
        name, tasks = workload.name, len(workload.parents)
        above = (ours[name] - floor[name]) * 1000 / tasks if name in ours and name in floor else None
        yield Target(f"{name}: each task, above the floor", "at most", 15, " ms", above)
    yield Target("Cold run: faster than the best command", "over", 1, "x", *lead("cold"))
    yield Target("headrace --help", "under", 0.3, " s", ours.get("help"))
    yield Target("headrace validate, 1,000 assets", "under", 2, " s", ours.get("validate"))
    yield Target("Restart: sooner than the best peer", "at least", 2, "x", *lead("restart"))
    yield Target("Idle memory: smaller than the best peer", "over", 1, "x", *lead("memory"))
    for figure, title in (
        ("task of 1,000", "Each task: 1,000 assets against 100"),
        ("task after history", "Each task: 100,000 past runs against none"),
    ):
        if figure in ours:
            large, small = ours[figure], ours["task of 100"]
            yield Target(
                title, "at most", 1.2, "x", large / small, f"{large * 1000:.1f} / {small * 1000:.1f} ms"
            )
        else:
            yield Target(title, "at most", 1.2, "x", None)
