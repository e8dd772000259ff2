"""The columns that a table would need to hold a database's table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from pipelines.plane.failures import TaskFailed
from pipelines.plane.transfers.converting import as_array
from pipelines.plane.transfers.databases.contract import (
    ANY_DECIMAL,
    ANY_TYPE,
    Database,
    SourceColumn,
    SourceTable,
)
from pipelines.spec.plans import Column

SAMPLED_ROWS = 10_000
_DECIMALS = ("decimal(38,9)", "decimal(38,18)", "decimal(38,0)")
_BY_VALUES = {pa.int64(): "integer", pa.float64(): "double", pa.large_binary(): "binary"}


@dataclass(frozen=True)
class Survey:
    columns: tuple[Column, ...]
    kept_as_text: tuple[str, ...]  # those that have a value which their own type here could not hold


def survey(database: Database, table: SourceTable) -> Survey:
    source = database.quoted(*table.levels)
    likely = database.likely_types(table)
    columns, kept_as_text = [], []
    for column in database.describe([source]):
        kind = column.type
        if kind not in ("string", "binary", "boolean", "integer"):  # whatever these hold fits
            sample = database.rows(f"SELECT {database.value_of(column)} FROM {source} LIMIT {SAMPLED_ROWS}")
            values = [value for (value,) in sample]
            candidates = _candidates(column, likely.get(column.name, ()), values)
            kind = next((each for each in candidates if _fits(values, replace(column, type=each))), "string")
            if candidates and kind not in candidates:
                kept_as_text.append(column.name)
        # SQLite lets a key be NULL.
        is_required = column.name in table.primary_key and column.type != ANY_TYPE
        columns.append(Column(name=column.name, type=kind, required=is_required))
    return Survey(tuple(columns), tuple(kept_as_text))


def _candidates(column: SourceColumn, likely: Sequence[str], values: Sequence[Any]) -> list[str]:
    kinds = [column.type]
    if column.type == ANY_TYPE:
        found = _BY_VALUES.get(as_array(values, column).type) if _fits(values, column) else None
        kinds = [*likely, *([found] if found else [])]
    return [
        spelled
        for kind in kinds
        for spelled in (
            [kind.replace(ANY_DECIMAL, each) for each in _DECIMALS] if "(" not in kind else [kind]
        )
    ]


def _fits(values: Sequence[Any], column: SourceColumn) -> bool:
    try:
        as_array(values, column)
    except TaskFailed:
        return False
    return True
