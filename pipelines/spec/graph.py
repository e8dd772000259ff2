"""Cycles among things that wait for each other."""

from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

# Each search reads the whole graph, and nobody mends more cycles than this in one edit.
_MAX_CYCLES = 20


def find_cycles(upstream: Mapping[str, Iterable[str]]) -> Iterator[list[str]]:
    """Cycles that share no member. Each member waits for the next, and the last is the first again."""
    remaining = dict(upstream)
    for _ in range(_MAX_CYCLES):
        try:
            TopologicalSorter(remaining).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
        else:
            return
        yield cycle
        for member in cycle[1:]:
            del remaining[member]
