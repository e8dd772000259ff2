"""A built pipeline, which keeps its state from one run to the next."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from pipelines.builder import inputs, sinks
from pipelines.builder.declarations import Definition, Sink, Update
from pipelines.builder.errors import (
    ExpectationFailed,
    InvalidPipeline,
    PipelineError,
    ValidationError,
    blaming,
)
from pipelines.builder.inbox import Arrival, Inbox, by_source
from pipelines.builder.reports import Counters, RunReport, ViewReport
from pipelines.builder.state import State
from pipelines.builder.terms import CdcChange, PipelineMode, RunPolicy
from pipelines.builder.validation import binding_errors, declaration_errors
from pipelines.spec.suggestions import did_you_mean

_KEPT = "This tick changed nothing. Its updates wait for the next run, unless you discard() them."


class Pipeline:
    """For one thread at a time, except `feed` and `stop`."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.name, self.mode = definition.name, definition.mode
        self.counters = Counters()  # over every run
        self._state = State(definition)
        self._inbox = Inbox(takes_all_at_once=self.mode == PipelineMode.BATCH)
        self._is_listening = False
        self._behind: list[Sink] = []  # those that have yet to be given their view's latest rows
        self._refused = 0  # how many updates the failed tick had
        for source in definition.sources:
            self._inbox.put(source.name, source.updates)

    def validate(self) -> list[ValidationError]:
        """Every mistake that can be found without computing a row. Empty if there is none."""
        waiting = by_source(self._inbox.waiting())
        return declaration_errors(self._definition) or list(binding_errors(self._definition, waiting))

    def feed(self, source: str, data: Any) -> Self:
        """Queue changes, or rows to insert, for the next tick."""
        name = self._known(source, [each.name for each in self._definition.sources], "source")
        updates = inputs.updates(name, data)
        self._refuse_removals(name, updates)
        self._inbox.put(name, updates)
        return self

    def run(self, policy: RunPolicy | str | None = None, *, max_ticks: int | None = None) -> RunReport:
        """Apply what has arrived since the last run, until every source is exhausted."""
        return self._run(RunPolicy.of(policy), max_ticks, rebuilds=False)

    def refresh(self, policy: RunPolicy | str | None = None, *, max_ticks: int | None = None) -> RunReport:
        """Read files, queries and tables again, compute every view whole, and carry on as `run` does."""
        return self._run(RunPolicy.of(policy), max_ticks, rebuilds=True)

    def stop(self) -> None:
        """End the current run after its current tick."""
        self._inbox.stop()

    def discard(self) -> list[tuple[str, CdcChange | pa.RecordBatch]]:
        """Give up the updates of the tick that failed. Returns them, each with its source."""
        arrivals, self._refused = self._inbox.remove(self._refused), 0
        return [(arrival.source, part) for arrival in arrivals for part in arrival.update]

    def table(self, view: str) -> pa.Table:
        """The rows of a view or a source. A pipeline that has never run does so first."""
        with blaming(f"view {view}", "Correct its SQL, or the rows that it reads."):
            return self._state.session.plain_rows(self._select(view))

    def rows(self, view: str) -> list[dict[str, Any]]:
        return self.table(view).to_pylist()

    def show(self, view: str = "", limit: int = 20) -> None:
        """Print a view: by default the last."""
        view = view or next(reversed(self._definition.names), "")
        with blaming(f"view {view}", "Correct its SQL, or the rows that it reads."):
            select = self._select(view)
            self._state.session.connection.sql(select).show(max_rows=limit)

    def close(self) -> None:
        """Free the state now, and stop reading the iterators."""
        self._inbox.stop(for_good=True)
        self._state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _select(self, view: str) -> str:
        name = self._known(view, self._definition.names, "view")
        self._refuse_if_closed()
        if not self._state.has_started:
            self.run()
        return self._state.session.outward(name)

    def _run(self, policy: RunPolicy, max_ticks: int | None, rebuilds: bool) -> RunReport:
        self._start()
        views = {view.name: ViewReport() for view in self._definition.views}
        report = RunReport(pipeline=self.name, mode=self.mode, views=views)
        try:
            for _ in itertools.islice(itertools.count(), max_ticks):
                must_tick = rebuilds or not self._state.has_started
                arrivals = self._inbox.next_tick(policy, self._untyped_streams(), at_once=must_tick)
                if self._inbox.is_stopping or not (arrivals or must_tick):
                    break
                self._tick(arrivals, rebuilds, report)
                self._deliver()
                self._state.prepare_for_changes()
                rebuilds = False
            self._deliver()
        except PipelineError as error:
            error.report = report
            raise
        finally:
            self.counters.dropped += report.dropped
            self.counters.failed += report.failed
        return report

    def _start(self) -> None:
        self._refuse_if_closed()
        self._inbox.is_stopping = False
        if self._is_listening:
            return
        if errors := declaration_errors(self._definition):
            raise InvalidPipeline(errors)
        self._is_listening = True
        for source in self._definition.sources:
            if source.stream is not None:
                self._inbox.listen(source.name, source.stream)

    def _tick(self, arrivals: Sequence[Arrival], rebuilds: bool, report: RunReport) -> None:
        state, updates = self._state, by_source(arrivals)
        expected = by_source(self._inbox.waiting()) if rebuilds or not state.has_started else {}
        self._refused = len(arrivals)
        try:
            for source, each in updates.items():
                self._refuse_removals(source, each)
            state.tick(updates, expected, rebuilds=rebuilds)
        except PipelineError as error:
            if isinstance(error, ExpectationFailed):
                report.failed.update({(error.view, name): rows for name, rows in error.failures.items()})
            if arrivals and state.has_started:
                error.errors = [
                    replace(each, remedy=f"{each.remedy} {_KEPT}".strip()) for each in error.errors
                ]
            raise
        self._refused = 0
        self._inbox.remove(len(arrivals))
        changed = {name for name, stage in state.named.items() if stage.delta or stage.whole_because}
        self._behind = [
            each for each in self._definition.sinks if each in self._behind or each.view in changed
        ]

        report.ticks += 1
        report.updates += len(arrivals)
        report.dropped.update({(each.view, each.name): rows for each, rows in state.dropped()})
        for name, view in report.views.items():
            if reason := state.named[name].whole_because:
                view.count_whole(reason)
            elif state.named[name].was_reached:
                view.incremental_ticks += 1

    def _deliver(self) -> None:
        while self._behind:
            sinks.deliver(self._state.session, self._behind[0])
            del self._behind[0]

    def _untyped_streams(self) -> list[str]:
        sources = () if self._state.has_started else self._definition.sources
        return [
            each.name for each in sources if each.stream is not None and not (each.columns or each.initial)
        ]

    def _refuse_removals(self, source: str, updates: Sequence[Update]) -> None:
        changes = (part for update in updates for part in update if isinstance(part, CdcChange))
        if self.mode != PipelineMode.IVM and any(change.before for change in changes):
            message = f"It was given a delete or an update, which the mode {self.mode} cannot apply."
            raise PipelineError(f"source {source}", message, "Add it with source_cdc(), or set mode('ivm').")

    def _refuse_if_closed(self) -> None:
        if not self._state.session.close.alive:
            raise PipelineError(f"pipeline {self.name}", "It is closed.", "Build it again.")

    def _known(self, given: str, names: Sequence[str], what: str) -> str:
        if (name := str(given).lower()) not in names:
            remedy = did_you_mean(name, names).strip() or f"It has {', '.join(names) or 'none'}."
            raise PipelineError(f"pipeline {self.name}", f"There is no {what} {given}.", remedy)
        return name
