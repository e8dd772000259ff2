"""A pipeline as its builder has been told it. Nothing here runs or changes."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.builder.terms import CdcChange, Expectation, OnViolation, PipelineMode
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.orders import Lake
from pipelines.spec.plans import Column

# What arrives together, and so is never split between ticks.
Update = tuple[CdcChange | pa.RecordBatch, ...]


@dataclass(frozen=True)
class Query:
    """A source that is one SELECT over no table."""

    sql: str


@dataclass(frozen=True, init=False)
class LakeTable:
    name: str
    lake: Lake
    format: str

    def __init__(self, name: str, lake: Lake | str | os.PathLike[str], format: str = "iceberg") -> None:
        """A folder is laid out as an embedded home's `lake/<project>/<environment>` is."""
        if not isinstance(lake, Lake):
            folder = Path(lake).expanduser().resolve()
            lake = Lake(
                catalog_name=f"{folder.parent.name}.{folder.name}",
                catalog_url=f"sqlite:///{folder}/catalog.sqlite3",
                storage_url=f"file://{folder}",
            )
        vars(self).update(name=name, lake=lake, format=format)


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    mode: PipelineMode  # the one that it implies
    initial: tuple[pa.RecordBatch, ...] | Path | Query | LakeTable = field(default=(), repr=False)
    updates: tuple[Update, ...] = field(default=(), repr=False)
    stream: Iterator[Any] | None = None
    columns: tuple[Column, ...] = ()  # if they are declared


@dataclass(frozen=True)
class View:
    name: str
    flows: tuple[str, ...]
    materialized: bool
    is_declared: bool = True  # false while only `flow` has named it

    @property
    def sql(self) -> str:
        if len(self.flows) == 1:
            return as_subquery(self.flows[0])
        return f"({' UNION ALL '.join(f'SELECT * FROM {as_subquery(flow)}' for flow in self.flows)})"


@dataclass(frozen=True, eq=False)
class Sink:
    view: str
    target: list[Any] | Path | LakeTable | Callable[[pa.Table], object] = field(repr=False)

    @property
    def subject(self) -> str:
        target = self.target
        if isinstance(target, Path | LakeTable):
            return f"sink {target if isinstance(target, Path) else target.name} of {self.view}"
        return f"sink of {self.view}"


@dataclass(frozen=True)
class Definition:
    name: str
    sources: tuple[Source, ...] = ()
    views: tuple[View, ...] = ()
    sinks: tuple[Sink, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    requested_mode: PipelineMode | None = None

    @property
    def names(self) -> list[str]:
        return [*(source.name for source in self.sources), *(view.name for view in self.views)]

    @property
    def mode(self) -> PipelineMode:
        implied = {source.mode for source in self.sources}
        most_able = (mode for mode in (PipelineMode.IVM, PipelineMode.STREAM) if mode in implied)
        return self.requested_mode or next(most_able, PipelineMode.BATCH)

    def expectations_of(self, view: str, on_violation: OnViolation) -> list[Expectation]:
        return [each for each in self.expectations if (each.view, each.on_violation) == (view, on_violation)]
