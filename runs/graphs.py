"""A pipeline version's assets as a graph, worked out once so that a task costs the same in any run."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from uuid import UUID

from pipelines.models import plan_of
from pipelines.spec.plans import PipelinePlan


class Graph:
    def __init__(self, plan: PipelinePlan) -> None:
        self.assets = {asset.name: asset for asset in plan.assets}
        self.parents = {asset.name: asset.depends_on for asset in plan.assets}
        self.children: dict[str, list[str]] = {name: [] for name in self.assets}
        for name, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(name)
        self.order = tuple(TopologicalSorter(self.parents).static_order())

    def with_upstream(self, names: Iterable[str]) -> set[str]:
        return _reachable(names, self.parents)

    def with_downstream(self, names: Iterable[str]) -> set[str]:
        return _reachable(names, self.children)


@lru_cache(maxsize=256)
def graph_of(version_id: UUID) -> Graph:
    return Graph(plan_of(version_id))


def _reachable(names: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    reached = set()
    frontier = list(names)
    while frontier:
        name = frontier.pop()
        if name not in reached:
            reached.add(name)
            frontier.extend(edges[name])
    return reached
