"""A pipeline version's tasks as a graph, worked out once so that a task costs the same in any run."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from uuid import UUID

from pipelines.models import plan_of
from pipelines.spec.plans import AssetPlan, PipelinePlan
from pipelines.spec.transfer_plans import export_task_of

_SHARED_WITH_EXPORT = ("name", "materialization", "operation_class", "timeout", "retries", "export")


class Graph:
    def __init__(self, plan: PipelinePlan) -> None:
        self.tables = tuple(asset.name for asset in plan.assets)
        self.assets = assets_by_task(plan)
        self.parents = {name: asset.depends_on for name, asset in self.assets.items()}
        self.children: dict[str, list[str]] = {name: [] for name in self.assets}
        for name, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(name)
        tables = TopologicalSorter({name: self.parents[name] for name in self.tables}).static_order()
        self.order = tuple(self._with_exports(tables))

    def tasks_for(self, assets: Collection[str]) -> set[str]:
        """Those of a run of these assets, or with none of all. Each table that it writes is exported too."""
        return set(self._with_exports(self.with_upstream(assets or self.tables)))

    def with_upstream(self, names: Iterable[str]) -> set[str]:
        return _reachable(names, self.parents)

    def with_downstream(self, names: Iterable[str]) -> set[str]:
        return _reachable(names, self.children)

    def _with_exports(self, tables: Iterable[str]) -> Iterator[str]:
        return (name for table in tables for name in (table, export_task_of(table)) if name in self.assets)


def assets_by_task(plan: PipelinePlan) -> dict[str, AssetPlan]:
    """What each task carries out. An asset with an export is two, and each has only its own part."""
    assets = {}
    for asset in plan.assets:
        assets[asset.name] = asset.model_copy(update={"export": None}) if asset.export else asset
        if asset.export:
            assets[export_task_of(asset.name)] = AssetPlan(
                **{field: getattr(asset, field) for field in _SHARED_WITH_EXPORT},
                sql="",
                depends_on=(asset.name,),
            )
    return assets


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
