"""Composing a pipeline, one step at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from pipelines.builder import inputs
from pipelines.builder.declarations import Definition, LakeTable, Source, View
from pipelines.builder.errors import PipelineError
from pipelines.builder.running import Pipeline
from pipelines.builder.terms import CdcChange, Expectation, OnViolation, PipelineMode, word_of

Columns = Mapping[str, str]


class PipelineBuilder:
    """Each step returns a new builder and leaves this one as it is. Names are read without regard to case."""

    __slots__ = ("_definition",)

    def __init__(self, name: str) -> None:
        self._definition = Definition(name)

    @classmethod
    def new(cls, name: str) -> Self:
        return cls(name)

    def source(self, name: str, ingest: Any, *, columns: Columns | None = None) -> Self:
        """A file, a SELECT, a LakeTable, rows in memory, a list of changes, or an iterator of batches."""
        if inputs.holds_changes(ingest):
            return self.source_cdc(name, ingest, columns=columns)
        if isinstance(ingest, Iterator):
            return self._with_source(name, PipelineMode.STREAM, columns, stream=ingest)
        initial = inputs.bounded(name, ingest)
        mode = PipelineMode.BATCH if isinstance(initial, tuple) else PipelineMode.STREAM
        return self._with_source(name, mode, columns, initial=initial)

    def source_cdc(
        self,
        name: str,
        changes: Iterable[CdcChange] = (),
        *,
        initial: Any = (),
        columns: Columns | None = None,
    ) -> Self:
        """`initial` holds the rows from before the first change. An iterator is read as the run goes."""
        given: dict[str, Any] = (
            {"stream": changes}
            if isinstance(changes, Iterator)
            else {"updates": inputs.updates(name, changes)}
        )
        return self._with_source(
            name, PipelineMode.IVM, columns, initial=inputs.bounded(name, initial), **given
        )

    def source_memory(self, name: str, rows: Any, *, columns: Columns | None = None) -> Self:
        """Dicts, a dict of columns, data frames or Arrow data."""
        return self._with_source(name, PipelineMode.BATCH, columns, initial=inputs.batches(name, rows))

    def view(self, name: str, sql: str, materialized: bool = True) -> Self:
        """A view that is not materialized is computed wherever it is read."""
        return self._with_flow(View(_folded(name), (_text(name, sql),), materialized))

    def temp_view(self, name: str, sql: str) -> Self:
        return self.view(name, sql, materialized=False)

    def flow(self, target: str, sql: str) -> Self:
        """Add a SELECT to the UNION ALL of `target`, which is a materialized view unless `view` says not."""
        return self._with_flow(View(_folded(target), (_text(target, sql),), True, is_declared=False))

    def sink(
        self, view: str, egress: list[Any] | str | os.PathLike[str] | LakeTable | Callable[[pa.Table], object]
    ) -> Self:
        """After each tick that changes the view, the sink is given all of its rows."""
        return self._with(sinks=(*self._definition.sinks, inputs.sink(_folded(view), egress)))

    def sink_memory(self, view: str, rows: list[Any]) -> Self:
        """The list is kept equal to the view, with a dict for each row."""
        return self.sink(view, rows)

    def expect(
        self,
        view: str | Expectation,
        name: str = "",
        condition: str = "",
        on_violation: OnViolation | str = OnViolation.FAIL,
    ) -> Self:
        given = view if isinstance(view, Expectation) else Expectation(view, name, condition, on_violation)
        action = word_of(OnViolation, given.on_violation, f"expectation {given.name} of {given.view}")
        added = Expectation(_folded(given.view), str(given.name), _text(given.view, given.condition), action)
        return self._with(expectations=(*self._definition.expectations, added))

    def mode(self, mode: PipelineMode | str) -> Self:
        return self._with(requested_mode=word_of(PipelineMode, mode, f"pipeline {self._definition.name}"))

    def build(self) -> Pipeline:
        return Pipeline(self._definition)

    def show(self, view: str = "", limit: int = 20) -> None:
        """Run without the sinks, and print a view: by default the last."""
        with Pipeline(replace(self._definition, sinks=())) as pipeline:
            pipeline.show(view, limit)

    def write(self, folder: str | os.PathLike[str], *, layer: str = "gold", replace: bool = False) -> Path:
        """Write the pipeline into the project at `folder`, and return its own folder there."""
        from pipelines.builder.writing import write_project  # the compiler is slow to import

        return write_project(self._definition, Path(folder).expanduser().resolve(), layer, replace)

    def __repr__(self) -> str:
        return f"<PipelineBuilder {self._definition.name}: {', '.join(self._definition.names) or 'empty'}>"

    def _with_source(self, name: str, mode: PipelineMode, columns: Columns | None, **parts: Any) -> Self:
        source = Source(_folded(name), mode, columns=inputs.columns(name, columns), **parts)
        return self._with(sources=(*self._definition.sources, source))

    def _with_flow(self, added: View) -> Self:
        views = list(self._definition.views)
        for position, view in enumerate(views):
            if view.name == added.name and not (view.is_declared and added.is_declared):
                first, second = (added, view) if added.is_declared else (view, added)
                views[position] = replace(first, flows=first.flows + second.flows)
                return self._with(views=tuple(views))
        return self._with(views=(*views, added))

    def _with(self, **parts: Any) -> Self:
        builder = type(self)(self._definition.name)
        builder._definition = replace(self._definition, **parts)
        return builder


def _folded(name: str) -> str:
    return str(name).lower()


def _text(view: str, sql: str) -> str:
    if not isinstance(sql, str):
        raise PipelineError(f"view {view}", f"A {type(sql).__name__} is not SQL.", "Give it as text.")
    return sql
