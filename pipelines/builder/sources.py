"""A source's rows: its first ones, and the updates to them."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from pipelines.builder.declarations import LakeTable, Query, Source, Update
from pipelines.builder.errors import PipelineError
from pipelines.builder.incremental.stages import POSITION, WEIGHT, Tick
from pipelines.builder.incremental.storing import RowMissing, Stored
from pipelines.builder.session import Session, Types
from pipelines.builder.terms import CdcChange, PipelineMode
from pipelines.plane.engines.duckdb.casts import Caster, natural_type
from pipelines.plane.engines.duckdb.readers import prepare_readers
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.engines.duckdb.spelling import identifier, literal, parquet_reader, type_name
from pipelines.plane.steps.arrow_types import plain, storable, wider_fields
from pipelines.plane.steps.batching import batches_of
from pipelines.plane.steps.spooling import Spool
from pipelines.spec.column_types import parse_type
from pipelines.spec.suggestions import did_you_mean

READERS = {
    **dict.fromkeys((".csv", ".tsv"), "read_csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "read_json"),
    ".parquet": "read_parquet",
}
REMEDY = "Correct its rows, or give it columns={name: type}."


class SourceTable(Stored):
    """Where the rows themselves decide the types, later ones may widen them: that makes a new table."""

    def __init__(self, session: Session, source: Source, types: Types, inferred: Sequence[pa.Field]) -> None:
        super().__init__(session, f"sources.{identifier(source.name)}", types)
        self.source = source
        self.expects_changes = source.mode == PipelineMode.IVM
        self._inferred = inferred  # empty if the types are settled

    @classmethod
    def load(
        cls, session: Session, source: Source, expected: Iterable[Update], *, with_rows: bool = True
    ) -> "SourceTable | None":
        """None while nothing says what its columns are. `expected` holds the updates that are waiting."""
        types = {column.name: type_name(parse_type(column.type)) for column in source.columns}
        inferred: list[pa.Field] = []
        if not types and isinstance(source.initial, tuple):
            inferred = _fields((*source.initial, *weighted_batches(expected)), [])
            if not (types := _types_of(session, inferred)):
                return None
        with _first_rows(session, source, with_rows) as rows:
            table = cls(session, source, types or session.describe(rows), inferred)
            nothing = f"SELECT NULL AS {identifier(next(iter(table.types)))} WHERE false"
            table.replace(table._fitted(rows or nothing) + ("" if with_rows else " LIMIT 0"))
        return table

    def widened(self, batches: Sequence[pa.RecordBatch]) -> "SourceTable":
        known = {field.name for field in self._inferred}
        fields = [field for field in _fields(batches, self._inferred) if field.name in known] if known else []
        if fields == self._inferred:
            return self
        table = SourceTable(self._session, self.source, _types_of(self._session, fields), fields)
        table.replace(table._fitted(self.now))
        return table

    def take(self, tick: Tick, batches: Sequence[pa.RecordBatch]) -> None:
        self.delta = None
        if any(batch.num_rows for batch in batches):
            with _spooled(self._session, batches) as path:
                rows = f"SELECT *, row_number() OVER () AS {POSITION} FROM {parquet_reader(path)}"
                self._apply_changes(tick, rows, all(batch[WEIGHT].index(-1).as_py() < 0 for batch in batches))
        self.was_reached = bool(self.delta)

    def _apply_changes(self, tick: Tick, rows: str, only_adds: bool) -> None:
        try:
            self.apply(tick, self._fitted(rows, carried=(WEIGHT, POSITION)), POSITION, only_adds=only_adds)
        except RowMissing as missing:
            raise PipelineError(
                f"source {self.source.name}",
                f"A change deletes or updates {missing.row:.300}, and there is no such row.",
                "Give the whole row as it was before the change.",
            ) from None

    def _fitted(self, rows: str, carried: tuple[str, ...] = ()) -> str:
        """The rows in this table's types. A cast that would change a value fails."""
        session, caster = self._session, Caster(rounds_decimals=False, shows_values=True, respelled={})
        given = {name.lower(): kind for name, kind in session.describe(rows).items() if name not in carried}
        for unknown in sorted(given.keys() - {name.lower() for name in self.types}):
            raise PipelineError(
                f"source {self.source.name}",
                f"A row has the column {unknown}, and the source's are {', '.join(self.types)}.",
                f"{did_you_mean(unknown, self.types)}Name them all with columns={{name: type}}.",
            )
        values = []
        for name, kind in self.types.items():
            value = identifier(name) if name.lower() in given else "NULL"
            if given.get(name.lower(), kind) != kind:
                with suppress(ValueError):  # no table has such a type, so DuckDB's own cast must do
                    source, target = map(session.connection.sqltype, (given[name.lower()], kind))
                    value = caster.cast(value, source, natural_type(target), name)
            values.append(f"CAST({value} AS {kind}) AS {identifier(name)}")
        return f"SELECT {', '.join((*values, *carried))} FROM ({rows})"


def weighted_batches(updates: Iterable[Update]) -> list[pa.RecordBatch]:
    """Every row image in order, with 1 for one that comes and -1 for one that goes."""

    def pieces() -> Iterator[Any]:
        for part in (part for update in updates for part in update):
            if isinstance(part, CdcChange):
                images = ((part.before, -1), (part.after, 1))
                yield from ({**image, WEIGHT: weight} for image, weight in images if image)
            else:
                yield part.append_column(WEIGHT, pa.repeat(1, part.num_rows))

    return list(batches_of(pieces(), map_columns=()))


@contextmanager
def _first_rows(session: Session, source: Source, with_rows: bool) -> Iterator[str]:
    """A SELECT; empty if there is neither a row nor a column."""
    match initial := source.initial:
        case Path():
            sql = f"SELECT * FROM {READERS[initial.suffix.lower()]}({literal(str(initial))})"
            yield f"FROM {as_subquery(sql, prepare_readers(sql, source.columns, session.run).edits)}"
        case Query(sql):
            yield f"FROM {as_subquery(sql)}"
        case LakeTable():
            from pipelines.builder.lake_tables import read_table  # slow to import

            with session.lending(read_table(initial, with_rows)) as name:
                yield f"FROM {name}"
        case _:
            with _spooled(session, [each if with_rows else each.slice(0, 1) for each in initial]) as path:
                yield f"FROM {parquet_reader(path)}" if path.exists() else ""


@contextmanager
def _spooled(session: Session, batches: Iterable[pa.RecordBatch]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=session.scratch) as folder:
        spool = Spool(path := Path(folder, "rows.parquet"))
        for batch in batches:
            spool.add(batch)
        spool.finish()
        yield path


def _fields(batches: Iterable[pa.RecordBatch], fields: Sequence[pa.Field]) -> list[pa.Field]:
    for schema in dict.fromkeys(batch.schema.remove_metadata() for batch in batches):
        given = (pa.field(each.name, plain(each.type, each.name)) for each in schema if each.name != WEIGHT)
        fields = wider_fields(fields, given)
    return list(fields)


def _types_of(session: Session, fields: Sequence[pa.Field]) -> Types:
    if not fields:
        return {}
    schema = pa.schema([(field.name, storable(field.type, field.name)) for field in fields])
    with session.lending(schema.empty_table()) as name:
        return session.describe(f"FROM {name}")
