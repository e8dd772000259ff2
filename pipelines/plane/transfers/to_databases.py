"""An export to a database: one transaction replaces the rows.

Every database rounds, cuts or converts some values without a word, and a trigger may do anything. So the rows
are read back before the commit, and each column must hold what was sent.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pyarrow import parquet

from pipelines.plane.engines.duckdb.spelling import identifier, type_name
from pipelines.plane.failures import TaskFailed
from pipelines.plane.locations import open_connection
from pipelines.plane.stopping import StopSignal
from pipelines.plane.transfers import converting
from pipelines.plane.transfers.databases import open_database
from pipelines.plane.transfers.databases.contract import Bound, Database, Row, SourceColumn, Sql
from pipelines.plane.transfers.spelling import for_database
from pipelines.plane.transfers.staging import Delivery
from pipelines.spec.column_types import DecimalType, Primitive, parse_type
from pipelines.spec.source_sql import levels_of
from pipelines.spec.suggestions import did_you_mean

_BATCH_BYTES = 4_000_000


def deliver_table(delivery: Delivery, stop: StopSignal, confirm_lease: Callable[[], None]) -> tuple[int, str]:
    """Returns the number of rows, and where they are."""
    order = delivery.bench.order
    export = order.asset.export
    assert export
    connection, where = open_connection(order, export.connection), f"{export.table} in {export.connection}"
    sent, kept = delivery.folder / "sent.parquet", delivery.folder / "kept.parquet"
    values = [for_database(value, kind, connection.type) for value, kind in delivery.values]
    rows = delivery.copy(delivery.named(values), sent)
    bounds = _bounds(delivery, connection.type)
    with (
        open_database(connection, stop, to_write=True, parameters=order.parameters) as database,
        database.replacing(levels_of(export.table), delivery.columns) as table,
    ):
        targets = _matched(delivery, database.describe([table]), where)
        replaced: Sql = [table, *_condition(delivery, database, targets, bounds)]
        database.execute("DELETE FROM ", *replaced)
        renamed = [
            own.model_copy(update={"name": its.name})
            for own, its in zip(delivery.columns, targets, strict=True)
        ]
        database.insert(table, renamed, _batches(sent, stop))
        with database.streaming(
            [f"SELECT {', '.join(map(database.value_of, targets))} FROM ", *replaced]
        ) as fetch:
            found = converting.spool(converting.batches_of(fetch, stop), targets, kept)
        if found != rows:
            message = (
                f"Of the {rows:,} rows sent to {where}, it would hold {found:,}, so it was left as it was."
            )
            raise TaskFailed("bad_target", f"{message} Look for a trigger, a rule or a policy on it.")
        _refuse_changes(delivery, targets, sent, kept, where)
        confirm_lease()
    return rows, where


def _matched(delivery: Delivery, present: Sequence[SourceColumn], where: str) -> list[SourceColumn]:
    """The database's column for each of the table's, typed as it is to be read back."""
    by_name = {column.name.lower(): column for column in present} | {
        column.name: column for column in present
    }
    targets = []
    for column in delivery.columns:
        target = by_name.get(column.name) or by_name.get(column.name.lower())
        if target is None:
            guess = did_you_mean(column.name, [each.name for each in present])
            message = f"{where} has no column {column.name}. {guess}Add it there, or drop that table."
            raise TaskFailed("missing_column", message)
        if target.type != "binary" and target.own_type != "money":
            target = replace(
                target, type="binary" if column.type == "binary" and not target.type else "string"
            )
        targets.append(target)
    return targets


def _bounds(delivery: Delivery, database_type: str) -> Row:
    """Spelled as the column's values are, since SQLite compares them as text."""
    if not delivery.partition:
        return ()
    kind = parse_type(delivery.partition.column.type)
    with delivery.open() as query:
        [bounds] = query.fetch(
            f"SELECT {', '.join(for_database(each, kind, database_type) for each in delivery.bounds())}"
        )
    return bounds


def _condition(delivery: Delivery, database: Database, targets: Sequence[SourceColumn], bounds: Row) -> Sql:
    if not delivery.partition:
        return []
    column = database.quoted(targets[delivery.columns.index(delivery.partition.column)].name)
    if len(bounds) == 1:
        return [f" WHERE {column} = ", Bound(str(bounds[0]))]
    return [f" WHERE {column} >= ", Bound(bounds[0]), f" AND {column} < ", Bound(bounds[1])]


def _batches(file: Path, stop: StopSignal) -> Iterator[list[Row]]:
    with parquet.ParquetFile(file, buffer_size=_BATCH_BYTES) as rows:
        for group in range(rows.num_row_groups):
            size = rows.metadata.row_group(group)
            count = max(1, min(2000, _BATCH_BYTES * size.num_rows // max(size.total_byte_size, 1)))
            for batch in rows.iter_batches(count, [group], use_threads=False):
                stop.check()
                yield list(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def _refuse_changes(
    delivery: Delivery, targets: Sequence[SourceColumn], sent: Path, kept: Path, where: str
) -> None:
    def checksums(file: Path, names: Sequence[str]) -> str:
        sums = []
        for name, column, target in zip(names, delivery.columns, targets, strict=True):
            kind, value = parse_type(column.type), identifier(name)
            if target.own_type in ("json", "jsonb"):
                value = f"{value} IS NULL"  # it has checked the text, and spells it in its own way
            elif target.type == "binary" and column.type != "binary" and file == kept:
                value = f"TRY(decode({value}))"
            if isinstance(kind, Primitive | DecimalType) and target.own_type not in ("json", "jsonb"):
                value = f"TRY_CAST({value} AS {type_name(kind)})"
            sums.append(f"sum(hash({value}))")
        return f"SELECT {', '.join(sums)} {converting.from_spool(file)}"

    with delivery.open() as query:
        [before] = query.fetch(checksums(sent, [column.name for column in delivery.columns]))
        [after] = query.fetch(checksums(kept, [target.name for target in targets]))
    for column, one, other in zip(delivery.columns, before, after, strict=True):
        if one != other:
            raise TaskFailed(
                "bad_value",
                f"The column {column.name} is {column.type}, and {where} would round, cut or change its "
                "values, so it was left as it was. Widen the column there, or convert the values in the SQL.",
            )
