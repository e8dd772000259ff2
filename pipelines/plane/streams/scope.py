"""The relations that a stream's SQL reads, in the types that their fields have so far."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import duckdb

from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.streams.field_types import Types, sql_type
from pipelines.spec.streams.fields import Claim
from pipelines.spec.streams.query import RELATION, StreamQuery

EVERY_ROW = "true"
_PLACES = {"_row_place": "BIGINT", "_row_partition": "INTEGER", "_row_offset": "BIGINT"}
_UNDECIDED = "Could not choose a best candidate"


class Unfit(Exception):
    """The SQL makes no sense with these types."""


@dataclass(frozen=True)
class Scope:
    query: StreamQuery
    types: tuple[Types, ...]  # of each relation
    # For fields that no message has had yet, where a NULL of no type leaves DuckDB undecided.
    stand_ins: dict[tuple[int, str], str] = field(default_factory=dict)

    def select(self, columns: str, rows: str | None, *, with_places: bool = True, where: str = "") -> str:
        """Of the messages that meet the condition `rows`, joined and filtered. None reads no table."""
        relations = [self.source(rows, with_places=with_places)]
        if self.query.windowing:
            latest = "max(_row_time) OVER (PARTITION BY _row_partition ORDER BY _row_place)"
            relations = [f"SELECT *, {latest} AS _row_latest FROM ({relations[0]})"]
        for index in range(1, len(self.types)):
            relations.append(self._select(index, {}, "" if rows is None else dimension_table(index)))
        # Not by WITH, which in a subquery makes an integer of each NULL.
        tables = RELATION.sub(lambda match: f"(\n{relations[int(match[1])]}\n)", self.query.tables)
        # Wrapped, the filter is not split and reordered, which would vary the rows on which it fails.
        where = where or f"CASE WHEN {self.query.where} THEN true ELSE false END"
        return f"SELECT {columns} FROM {tables} WHERE {where}"

    def source(self, rows: str | None, *, with_places: bool = True) -> str:
        table = "" if rows is None else f"_decoded WHERE _row_problem IS NULL AND {rows}"
        source = self._select(0, _PLACES if with_places else {}, table)
        if windowing := self.query.windowing:
            time = f"try(epoch_us(({windowing.time})::TIMESTAMP))"
            return f"SELECT *, {time} AS _row_time FROM ({source}) AS {self.alias}"
        return source

    @property
    def alias(self) -> str:
        return identifier(self.query.relations[0].alias)

    def absent(self) -> Iterator[tuple[int, str]]:
        """The fields that the SQL names and no message has had, each with its relation."""
        typed = [{name.lower() for name in types} for types in self.types]
        for index, relation in enumerate(self.query.relations):
            for each in relation.fields:
                owners = typed if each.claim == Claim.FAILING_OTHERS else [typed[index]]
                if each.claim != Claim.UNLIKELY and not any(each.name.lower() in names for names in owners):
                    yield index, each.name

    def bound(self, bind: Callable[["Scope"], object]) -> "Scope":
        """This scope with the stand-ins that `bind` needs. Raises Unfit."""
        scope = replace(self, stand_ins={})
        error = _error_of(bind, scope)
        while _UNDECIDED in error:
            for stand_in in ({each: kind} for kind in ("TIMESTAMP", "DOUBLE") for each in scope.absent()):
                trial = replace(scope, stand_ins=stand_in | scope.stand_ins)
                other = _error_of(bind, trial)
                if not other or (other != error and _UNDECIDED in other):
                    scope, error = trial, other
                    break
            else:
                break
        if error:
            raise Unfit(reason_of(error))
        return scope

    def _select(self, index: int, own: dict[str, str], table: str) -> str:
        typed = {name: sql_type(kind) for name, kind in self.types[index].items()} | own
        columns = [
            identifier(name) if table else f"NULL::{kind} AS {identifier(name)}"
            for name, kind in typed.items()
        ]
        for owner, name in self.absent():
            if owner == index:
                kind = self.stand_ins.get((index, name))
                columns.append(f"{f'NULL::{kind}' if kind else 'NULL'} AS {identifier(name)}")
        return f"SELECT {', '.join(columns) or 'NULL AS _row_nothing'} " + (
            f"FROM {table}" if table else "WHERE false"
        )


def dimension_table(index: int) -> str:
    return f"_dimension_{index}"


def reason_of(error: object) -> str:
    """The rest of DuckDB's message quotes a statement that the user did not write."""
    reason = str(error).partition("\n")[0].partition(" Error: ")[2] or str(error).partition("\n")[0]
    return reason[:500].removesuffix(" You might need to add explicit type casts.").rstrip(".!") + "."


def _error_of(bind: Callable[[Scope], object], scope: Scope) -> str:
    try:
        bind(scope)
    except duckdb.Error as error:
        return str(error)
    return ""
