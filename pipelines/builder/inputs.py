"""Whatever a script passes for rows, changes, a source or a sink, in the one form that the rest expects."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.builder.declarations import LakeTable, Query, Sink, Update
from pipelines.builder.errors import PipelineError, blaming
from pipelines.builder.terms import CdcChange
from pipelines.plane.steps.batching import batches_of
from pipelines.spec.column_types import parse_type
from pipelines.spec.plans import Column

_STATEMENT = re.compile(r"[\s(]*(?:(?:select|with|from|values)[\s(*]|--\s)", re.IGNORECASE)


def batches(source: str, rows: Any) -> tuple[pa.RecordBatch, ...]:
    with blaming(f"source {source}", "Give dicts, data frames or Arrow data."):
        if isinstance(rows, Mapping) and rows and all(isinstance(each, list) for each in rows.values()):
            if len(set(map(len, rows.values()))) > 1:
                message = "The columns have different lengths."
                raise PipelineError(f"source {source}", message, "Give each a value for every row.")
            rows = [dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True)]
        return tuple(batches_of(rows, map_columns=()))


def bounded(source: str, given: Any) -> tuple[pa.RecordBatch, ...] | Path | Query | LakeTable:
    if isinstance(given, Query | LakeTable):
        return given
    if isinstance(given, str) and _STATEMENT.match(given):
        return Query(given)
    if isinstance(given, str | os.PathLike):
        return _path(f"source {source}", given)
    return batches(source, given)


def holds_changes(given: Any) -> bool:
    return isinstance(given, CdcChange) or (
        isinstance(given, list | tuple) and any(isinstance(each, CdcChange) for each in given)
    )


def updates(source: str, given: Any) -> tuple[Update, ...]:
    """Each change is an update by itself. Plain rows are one together."""
    if isinstance(given, Iterator) and not isinstance(given, pa.RecordBatchReader):
        given = list(given)
    if isinstance(given, list | tuple) and holds_changes(given):
        return tuple(update(source, each) for each in given)
    return tuple(filter(None, [update(source, given)]))


def update(source: str, given: Any) -> Update:
    if isinstance(given, CdcChange):
        return (given,)
    if isinstance(given, Mapping) and not all(isinstance(each, list) for each in given.values()):
        return (CdcChange.insert(given),)
    if holds_changes(given):
        return tuple(part for each in given for part in update(source, each))
    return batches(source, given)


def columns(source: str, given: Mapping[str, str] | None) -> tuple[Column, ...]:
    try:
        return tuple(Column(name=name, type=str(parse_type(kind))) for name, kind in (given or {}).items())
    except (ValueError, TypeError, AttributeError) as error:
        remedy = "Give names and types as text, as in columns={'id': 'integer', 'price': 'decimal(9,2)'}."
        message = f"Its columns cannot be read: {str(error).rstrip('.')}."
        raise PipelineError(f"source {source}", message, remedy) from None


def sink(view: str, target: Any) -> Sink:
    if isinstance(target, str | os.PathLike):
        return Sink(view, _path(f"sink of {view}", target))
    if isinstance(target, list | LakeTable) or (callable(target) and not isinstance(target, Iterable)):
        return Sink(view, target)
    message = f"A {type(target).__name__} cannot take rows."
    raise PipelineError(f"sink of {view}", message, "Give a list, a file's path, a LakeTable or a function.")


def _path(subject: str, given: str | os.PathLike[str]) -> Path:
    if "://" in str(given):
        remedy = "Give a local path or a LakeTable. For Kafka, use `headrace stream`."
        raise PipelineError(subject, f"{str(given).partition('://')[0]}:// is not available here.", remedy)
    return Path(given).expanduser().absolute()
