"""A pipeline's sources and views, which a tick moves on together or not at all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pipelines.builder import gates, sources
from pipelines.builder.declarations import Definition, Update, View
from pipelines.builder.errors import ExpectationFailed, PipelineError, blaming
from pipelines.builder.incremental import syntax
from pipelines.builder.incremental.planning import plan
from pipelines.builder.incremental.stages import Named, Stage, Tick
from pipelines.builder.incremental.storing import Copy, RowMissing, Stored
from pipelines.builder.session import Session
from pipelines.builder.sources import SourceTable
from pipelines.builder.terms import Expectation, OnViolation, PipelineMode
from pipelines.builder.validation import bind_view, no_columns, ordered_views, statements_of
from pipelines.plane.engines.duckdb import pushdown

Updates = Mapping[str, Sequence[Update]]  # by source

_REMEDY = "Correct its SQL, or the rows that it reads."


class _CouldNotFollow(Exception):
    """The incremental steps also run SQL on mixes of old and new rows, which a whole one never meets."""


@dataclass
class _Graph:
    tables: dict[str, SourceTable]
    named: dict[str, Stage] = field(default_factory=dict)
    stages: dict[Stage, str] = field(default_factory=dict)  # each after its inputs, with its view's name
    failing: dict[Stage, gates.Failing] = field(default_factory=dict)

    def add(self, stage: Stage, view: str) -> None:
        if stage not in self.stages and not isinstance(stage, SourceTable):
            for each in stage.inputs:
                self.add(each, view)
            self.stages[stage] = view


class State:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.session = Session()
        self._graph = _Graph({})
        self._ticks = 0
        self._updated: set[str] = set()
        self._was_whole = False  # the latest tick, for every view

    @property
    def has_started(self) -> bool:
        return self._ticks > 0

    @property
    def named(self) -> Mapping[str, Stage]:
        """Each source and view. Its stage says what the latest tick did to it."""
        return self._graph.named

    def dropped(self) -> Iterator[tuple[Expectation, int]]:
        for stage in self._graph.stages:
            if isinstance(stage, gates.Dropping):
                yield from stage.dropped.items()

    def tick(self, updates: Updates, expected: Updates, *, rebuilds: bool = False) -> None:
        """`expected` holds these updates and the later ones, which help to type a new source."""
        reason = "it was refreshed" if rebuilds else "" if self.has_started else "this was the first tick"
        try:
            self._try(updates, expected, reason, rebuilds)
        except _CouldNotFollow:
            self._try(updates, expected, "an incremental step of this tick failed", rebuilds)
        self._ticks += 1
        self._updated.update(updates)

    def prepare_for_changes(self) -> None:
        """After a tick. Indexing a view that its own SQL had computed whole would be wasted by the next."""
        if self._definition.mode != PipelineMode.IVM:
            return
        for stage in (*self._graph.tables.values(), *self._graph.stages):
            is_settled = self._was_whole or not stage.whole_because
            if isinstance(stage, Stored) and is_settled:
                stage.prepare_for_changes()

    def close(self) -> None:
        self._graph = _Graph({})  # its frozen rows hold files open
        self.session.close()

    def _try(self, updates: Updates, expected: Updates, reason: str, rebuilds: bool) -> None:
        session, graph, number = self.session, self._graph, self._ticks + 1
        with session.transaction():
            tables = self._advance_sources(Tick(session, number), updates, expected, rebuilds)
            if tables != graph.tables:
                graph, reason = self._plan(tables), reason or "a source's types widened"
            tick = Tick(session, number, reason)
            for stage, view in graph.stages.items():
                with self._watching(stage, view):
                    stage.advance(tick)
                    if stage in graph.failing:
                        graph.failing[stage].enforce(session)
        self._graph, self._was_whole = graph, bool(reason)

    def _advance_sources(
        self, tick: Tick, updates: Updates, expected: Updates, rebuilds: bool
    ) -> dict[str, SourceTable]:
        tables = {}
        for source in self._definition.sources:
            name, table = source.name, self._graph.tables.get(source.name)
            with blaming(f"source {name}", sources.REMEDY):
                # Reading an updated source again would undo its updates.
                if not table or (rebuilds and name not in self._updated):
                    table = SourceTable.load(self.session, source, expected.get(name, ()))
                if not table:
                    raise no_columns(source)
                batches = sources.weighted_batches(updates.get(name, ()))
                tables[name] = table.widened(batches)
                tables[name].take(tick, batches)
        return tables

    @contextmanager
    def _watching(self, stage: Stage, view: str) -> Iterator[None]:
        try:
            with blaming(f"view {view}", _REMEDY):
                yield
        except ExpectationFailed:
            raise
        except (PipelineError, RowMissing):
            if stage.whole_because:
                raise
            raise _CouldNotFollow from None

    def _plan(self, tables: dict[str, SourceTable]) -> _Graph:
        session, definition, graph = self.session, self._definition, _Graph(tables)
        session.run("DROP SCHEMA IF EXISTS views CASCADE; CREATE SCHEMA views")
        reason = "the pipeline runs in batch mode" if definition.mode == PipelineMode.BATCH else ""
        # Values that a collation makes equal would have different tags.
        if syntax.has([syntax.node_of(sql) for sql in statements_of(definition)], "COLLATE"):
            reason = reason or "the pipeline uses COLLATE"
        for name, table in tables.items():
            graph.named[name] = Named(session, name, table)
            graph.add(graph.named[name], name)
        for view in ordered_views(definition):
            bind_view(session, definition, view)
            with blaming(f"view {view.name}", _REMEDY):
                stage = graph.named[view.name] = self._plan_view(view, graph.named, reason)
            graph.add(stage, view.name)
            if expectations := definition.expectations_of(view.name, OnViolation.FAIL):
                graph.failing[stage] = gates.Failing(view.name, stage, expectations)
        types = (kind for stage in graph.stages for kind in stage.types.values())
        if unsafe := pushdown.unsafe_for_types(types):
            session.run(pushdown.disabling(unsafe))
        return graph

    def _plan_view(self, view: View, scope: Mapping[str, Stage], reason: str) -> Stage:
        session, definition = self.session, self._definition

        def plan_over(stage: Stage, sql_for: Callable[[str, gates.Marks], str]) -> Stage:
            name = session.new_name()
            return plan(
                session, sql_for(name, marks), {name: Named(session, name, stage, is_public=False)}, reason
            )

        stage = plan(session, view.sql, scope, reason)
        if marks := gates.marks_of(definition.expectations_of(view.name, OnViolation.DROP)):
            judged = gates.Dropping(session, plan_over(stage, gates.marked), marks)
            return Named(session, view.name, plan_over(judged, gates.passing))
        # What an expectation has judged must be what is read.
        is_kept = view.materialized or definition.expectations_of(view.name, OnViolation.FAIL)
        return Named(
            session, view.name, Copy(session, stage) if is_kept and not isinstance(stage, Stored) else stage
        )
