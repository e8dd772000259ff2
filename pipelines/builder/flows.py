"""A view as a flow file's `spec`. Its SQL stays as written: each name that it reads is a view above."""

from collections.abc import Mapping
from dataclasses import dataclass

import duckdb

from pipelines.builder.declarations import Definition, LakeTable, Query, Source, View
from pipelines.builder.errors import PipelineError
from pipelines.builder.incremental import syntax
from pipelines.builder.session import Types
from pipelines.builder.terms import OnViolation
from pipelines.builder.validation import reads_of
from pipelines.plane.engines.duckdb.casts import natural_type
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.engines.duckdb.spelling import identifier, type_name
from pipelines.scaffolding import Lines
from pipelines.spec.column_types import ColumnType
from pipelines.spec.conditions import as_statement
from pipelines.spec.flows import union_of
from pipelines.spec.guard import StatementRefused, parse


@dataclass(frozen=True)
class Relation:
    """The table that a source or a view is written to."""

    table: str
    types: Types  # as the builder has them

    @property
    def as_stored(self) -> str:
        return _select_from(self.table)


class Flows:
    def __init__(self, definition: Definition, relations: Mapping[str, Relation]) -> None:
        self._definition = definition
        self._relations = relations
        self._sources = {source.name: source for source in definition.sources}
        self._views = {view.name: view for view in definition.views}

    def spec_of(self, name: str) -> dict[str, object]:
        above: dict[str, str] = {}
        flows = self._selects(name, above)
        views = [{"name": _spelled(view), "sql": _as_lines(sql)} for view, sql in above.items()]
        return {**({"views": views} if views else {}), "flows": [{"sql": _as_lines(sql)} for sql in flows]}

    def _selects(self, name: str, above: dict[str, str]) -> list[str]:
        """Those whose union it is. What they read is added to `above`."""
        if name in self._sources:
            return [_source_select(self._sources[name])]
        view = self._views[name]
        for read in reads_of(view):
            if read not in above:
                above[read] = (
                    self._read_back(read) if read in self._relations else _union(self._selects(read, above))
                )
        return self._without_dropped(view, above)

    def _without_dropped(self, view: View, above: dict[str, str]) -> list[str]:
        flows = [_without_semicolons(sql) for sql in view.flows]
        conditions = [
            each.condition for each in self._definition.expectations_of(view.name, OnViolation.DROP)
        ]
        if not conditions:
            return flows
        unjudged = f"_all_{view.name}"  # no source or view starts with an underscore
        above[unjudged] = _union(flows)
        has_window = syntax.has([syntax.node_of(as_statement(each)) for each in conditions], "WINDOW")
        tests = "\n  AND ".join(f"({each}\n)" if "--" in each else f"({each})" for each in conditions)
        return [f"SELECT * FROM {unjudged}\n{'QUALIFY' if has_window else 'WHERE'} {tests}"]

    def _read_back(self, name: str) -> str:
        """A table has fewer types than DuckDB, and the SQL that reads it was written for DuckDB's."""
        relation = self._relations[name]
        casts = [
            f"CAST({identifier(column)} AS {kind}) AS {identifier(column)}"
            for column, kind in relation.types.items()
            if duckdb.sqltype(type_name(table_type(name, column, kind))) != duckdb.sqltype(kind)
        ]
        return _select_from(relation.table, f"* REPLACE ({', '.join(casts)})" if casts else "*")


def is_read_in_place(source: Source) -> bool:
    """Otherwise its rows, as they are now, are copied into the project."""
    return isinstance(source.initial, Query | LakeTable) and not (source.updates or source.columns)


def table_type(view: str, column: str, kind: str) -> ColumnType:
    try:
        return natural_type(duckdb.sqltype(kind))
    except ValueError:
        message = f"No table can hold its column {column}, which is {kind}."
        raise PipelineError(f"view {view}", message, "Cast it, or make this a temp_view().") from None


def _source_select(source: Source) -> str:
    match source.initial:
        case Query(sql) if is_read_in_place(source):
            return _without_semicolons(sql)
        case LakeTable(name=table) if is_read_in_place(source):
            return _select_from(table)
    return f"SELECT * FROM read_parquet('files/{source.name}.parquet')"


def _select_from(table: str, columns: str = "*") -> str:
    return f"SELECT {columns} FROM {'.'.join(map(_spelled, table.split('.')))}"


def _union(selects: list[str]) -> str:
    return selects[0] if len(selects) == 1 else union_of(selects)


def _without_semicolons(sql: str) -> str:
    return as_subquery(sql).removeprefix("(").removesuffix(")").strip()


def _as_lines(sql: str) -> Lines:
    return Lines(f"{sql}\n")


def _spelled(name: str) -> str:
    """In quotes only where it is a keyword or has a hyphen."""
    try:
        parse(f"WITH {name} AS (SELECT 1) FROM {name}")
    except StatementRefused:
        return identifier(name)
    return name
