"""What `run --recursive` will run, worked out and checked before anything starts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from graphlib import TopologicalSorter
from itertools import pairwise

from console.errors import FailedPrecondition, InvalidArgument, Refusal
from pipelines.models import Pipeline
from pipelines.queries import declared_pipelines
from pipelines.spec.graph import find_cycles
from pipelines.spec.partitions import Bounds, partitions_of
from pipelines.spec.suggestions import did_you_mean
from runs import planning
from runs.graphs import graph_of
from runs.models import PartitionResult
from runs.planes import KnownPlanes
from runs.states import UNFINISHED, RunStatus

MOST_PARTITIONS = 100  # of one pipeline; more is a backfill's work
_INSTANT = timedelta(microseconds=1)

# What a reader wants of a partitioned pipeline: a period, a static partition's key, or nothing in particular.
Wish = Bounds | str | None


@dataclass(eq=False)
class Link:
    """One run to be."""

    pipeline: Pipeline
    partition_key: str
    parameters: Mapping[str, str]
    assets: Sequence[str] = ()
    needs: list["Link"] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.pipeline} ({self.partition_key})" if self.partition_key else str(self.pipeline)


@dataclass(frozen=True)
class Chain:
    links: list[Link]  # in the order to run them
    remarks: list[str]


def chain_to(
    target: Pipeline,
    *,
    parameters: Mapping[str, str],
    assets: Sequence[str],
    partition_key: str,
    now: datetime,
) -> Chain:
    pipelines, upstream = _upstream_of(target, assets)
    order = [pipelines[name] for name in _in_order(upstream)]
    values = _shared_out(parameters, order)
    key = planning.checked_partition(target.plan, partition_key, now)
    links: dict[str, dict[str, Link]] = {pipeline.name: {} for pipeline in order}
    links[target.name][key] = last = Link(target, key, values[target.name], assets)
    wishes: dict[Link, set[Wish]] = {last: {None}}
    remarks = []
    for pipeline in reversed(order):
        _refuse_too_many(pipeline, links[pipeline.name])
        for link in links[pipeline.name].values():
            # A pipeline without partitions hands on what its readers want.
            wanted = {_wish_of(link)} if link.partition_key else wishes[link]
            for name, wish in ((name, wish) for name in upstream[pipeline.name] for wish in wanted):
                keys, is_whole = _keys_for(pipelines[name], wish, now)
                if not is_whole:
                    remarks.append(
                        f"{name} has no complete partition for some or all of the time that {link} covers."
                    )
                for key in keys:
                    needed = links[name].setdefault(key, Link(pipelines[name], key, values[name]))
                    wishes.setdefault(needed, set()).add(wish)
                    link.needs.append(needed)
    chain = [link for pipeline in order for _, link in sorted(links[pipeline.name].items())]
    planes = KnownPlanes()
    for link in chain:
        _check(link, links[link.pipeline.name], planes, now)
    return Chain(chain, list(dict.fromkeys(remarks)))


def _upstream_of(
    target: Pipeline, assets: Sequence[str]
) -> tuple[dict[str, Pipeline], dict[str, dict[str, str]]]:
    """The pipelines by name, and for each one those that it reads, with a table that shows it."""
    writers: dict[str, Pipeline] = {}
    for pipeline in declared_pipelines(target.environment):
        assert pipeline.version
        writers |= dict.fromkeys((asset.name for asset in pipeline.version.plan.assets), pipeline)
    pipelines, pending = {target.name: target}, [target]
    upstream: dict[str, dict[str, str]] = {}
    while pending:
        reader = pending.pop()
        tables = _sources_of(reader, assets if reader is target else ())
        found = {writers[table].name: table for table in sorted(tables) if table in writers}
        upstream[reader.name] = found
        for name, table in found.items():
            if name not in pipelines:
                pipelines[name] = writers[table]
                pending.append(writers[table])
    for cycle in find_cycles(upstream):
        reads = (
            f"{one} reads {upstream[one][other]}, which {other} writes" for one, other in pairwise(cycle)
        )
        raise FailedPrecondition(
            f"These pipelines read each other, so none comes first: {'; '.join(reads)}. "
            "Run them one at a time, without --recursive."
        )
    return pipelines, upstream


def _in_order(upstream: Mapping[str, Collection[str]]) -> Iterator[str]:
    sorter = TopologicalSorter(upstream)
    sorter.prepare()
    while ready := sorted(sorter.get_ready()):
        yield from ready
        sorter.done(*ready)


def _sources_of(pipeline: Pipeline, assets: Sequence[str]) -> set[str]:
    sources = set(pipeline.plan.sources)
    if not assets:
        return sources
    assert pipeline.version_id
    graph = graph_of(pipeline.version_id)
    planning.check_assets(graph, assets)
    read = {table for name in graph.with_upstream(assets) for table in graph.assets[name].reads}
    # A source that is declared and that no asset names may matter to any of them.
    read_by_others = {table for asset in graph.assets.values() for table in asset.reads} - read
    return sources - read_by_others


def _shared_out(given: Mapping[str, str], order: Sequence[Pipeline]) -> dict[str, dict[str, str]]:
    """NAME goes to every pipeline that declares it, and PIPELINE.NAME to that one, ahead of NAME."""
    values: dict[str, dict[str, str]] = {pipeline.name: {} for pipeline in order}
    declared = [(pipeline.name, each.name) for pipeline in order for each in pipeline.plan.parameters]
    for written in sorted(given, key=lambda written: "." in written):
        takers = [(owner, name) for owner, name in declared if written in (name, f"{owner}.{name}")]
        if not takers:
            known = sorted({f"{owner}.{name}" if "." in written else name for owner, name in declared})
            hint = did_you_mean(written, known) or f"They take {', '.join(known[:10]) or 'none'}."
            raise InvalidArgument(
                f"None of the pipelines to be run has a parameter {written!r}. {hint}".rstrip()
            )
        for owner, name in takers:
            values[owner][name] = given[written]
    return values


def _wish_of(link: Link) -> Wish:
    assert link.pipeline.plan.partitions
    return partitions_of(link.pipeline.plan.partitions).bounds(link.partition_key) or link.partition_key


def _keys_for(pipeline: Pipeline, wish: Wish, now: datetime) -> tuple[Sequence[str], bool]:
    """The partitions to run, and whether they cover all that is wished for."""
    plan = pipeline.plan.partitions
    if plan is None:
        return [""], True
    if plan.kind == "static":
        return [wish] if isinstance(wish, str) and wish in plan.values else plan.values, True
    partitions = partitions_of(plan)
    complete = partitions.count(now)
    if not isinstance(wish, Bounds):
        return ([partitions.key(complete - 1)], True) if complete else ([], False)
    # As many partitions are complete at a moment as come before the one that holds it.
    first, last = (
        partitions.count(moment)
        for moment in (wish.start.astimezone(UTC), wish.end.astimezone(UTC) - _INSTANT)
    )
    candidates = {
        key: partitions.bounds(key) for key in map(partitions.key, range(first, min(last + 1, complete)))
    }
    found = {key: bounds for key, bounds in candidates.items() if bounds and bounds.start < wish.end}
    starts_in_time = any(bounds.start <= wish.start for bounds in found.values())
    return list(found), starts_in_time and last < complete


def _refuse_too_many(pipeline: Pipeline, keys: Collection[str]) -> None:
    if len(keys) > MOST_PARTITIONS:
        raise FailedPrecondition(
            f"This would run {len(keys):,} partitions of {pipeline}, and --recursive runs at most "
            f"{MOST_PARTITIONS}. Use `headrace backfill` for those, then run without --recursive."
        )


def _check(link: Link, keys: Collection[str], planes: KnownPlanes, now: datetime) -> None:
    pipeline = link.pipeline
    try:
        planning.new_run(
            pipeline,
            parameters=link.parameters,
            assets=link.assets,
            partition_key=link.partition_key,
            moment=now,
            planes=planes,
        )
    except Refusal as refusal:
        raise type(refusal)(f"{link} cannot start, so nothing was run. {refusal.message}") from None
    plan = pipeline.plan.partitions
    previous = partitions_of(plan).previous(link.partition_key) if plan and plan.depends_on_past else None
    if previous is None or previous in keys:
        return
    has_succeeded = PartitionResult.of(pipeline).filter(key=previous, status=RunStatus.SUCCEEDED).exists()
    if not has_succeeded and not pipeline.runs.filter(partition_key=previous, status__in=UNFINISHED).exists():
        raise FailedPrecondition(
            f"{link} would wait for partition {previous}, because of dependsOnPast, so nothing was run. "
            "Start or backfill that first."
        )
