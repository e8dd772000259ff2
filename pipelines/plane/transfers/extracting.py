"""An extract, from its order to its one commit: read the source into a spool, and hand that to the writer."""

import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path

from pipelines.plane import sources
from pipelines.plane.computing import Bench
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import refuse_repeated_names
from pipelines.plane.formats.contract import TableVersion
from pipelines.plane.intake import Intake, Overtaken
from pipelines.plane.locations import open_connection
from pipelines.plane.orders import BoundValue, Receipt, TaskOrder
from pipelines.plane.redaction import without_anything_quoted
from pipelines.plane.retrying import until_decided
from pipelines.plane.shaping import Shaper
from pipelines.plane.steps.context import python_value
from pipelines.plane.transfers import converting
from pipelines.plane.transfers.databases import open_database
from pipelines.plane.transfers.databases.contract import Bound, Database, SourceColumn, Sql
from pipelines.plane.transfers.increments import Increment, Position
from pipelines.plane.writing import Supervisor, Writer
from pipelines.spec.guard import Reference, Statement
from pipelines.spec.source_sql import levels_of, split_query

_BOOKMARK = "extract"


def run_extract(bench: Bench, supervisor: Supervisor) -> Receipt:
    while True:
        try:
            return _extract(bench, supervisor)
        except Overtaken:
            supervisor.log("info", "The table's cursor moved meanwhile, so the source is read again.")


def _extract(bench: Bench, supervisor: Supervisor) -> Receipt:
    asset = bench.order.asset
    assert asset.extract
    table = until_decided(lambda: bench.catalog.load(asset.name))
    if bench.order.task_id in table.markers:
        return Writer(bench, supervisor).run()
    sources.refuse_absent(asset, table, sources.guard_asset(asset))
    with tempfile.TemporaryDirectory(
        prefix="extract-", dir=bench.scratch, ignore_cleanup_errors=True
    ) as folder:
        file = Path(folder, "rows.parquet")
        rows, position = _read(bench.order, table, file, supervisor)
        bench.usage.bytes_scanned += file.stat().st_size
        if position and not rows and table.layout:
            supervisor.log("info", f"{asset.extract.connection} has no new rows, so nothing is written.")
            return Receipt(rows=0, commit_id="")
        supervisor.log("info", f"Read {rows:,} row{'s' * (rows != 1)} from {asset.extract.connection}.")
        bookmarks = {name: mark for name, mark in table.bookmarks.items() if name != _BOOKMARK}
        if position:
            bookmarks[_BOOKMARK] = position.model_dump_json()
        spooled = replace(
            bench, own_sql=converting.from_spool(file), intake=Intake(table.bookmarks, bookmarks)
        )
        try:
            return Writer(spooled, supervisor).run()
        except TaskFailed as failure:
            raise failure.reworded(failure.message.replace(" the SQL", " a query")) from None


def _read(
    order: TaskOrder, table: TableVersion, file: Path, supervisor: Supervisor
) -> tuple[int, Position | None]:
    extract = order.asset.extract
    assert extract
    connection = open_connection(order, extract.connection)
    query = _with_values(split_query(extract.query, connection.type) if extract.query else [], order, table)
    values = [part for part in query if isinstance(part, BoundValue)]
    given = [value for value in values if value.is_secret and value in order.parameters]
    with open_database(connection, supervisor.stop, parameters=given) as database:
        source = _source(database, extract.table, query)
        described = database.describe(source)
        refuse_repeated_names([column.name for column in described])
        columns = _as_declared(described, order, table)
        listed, increment = ", ".join(map(database.value_of, columns)), None
        select: Sql = [f"SELECT {listed} FROM ", *source]
        if extract.cursor:
            # Those of the platform differ in every run, and do not make it another source.
            parameters = [(value.name, value.value) for value in values if value in order.parameters]
            identity = repr((connection.url, extract.table, extract.query.split(), parameters))
            before = _position(table, order, supervisor)
            digest = hashlib.sha256(identity.encode()).hexdigest()
            increment = Increment(order.asset, digest, described, before, supervisor.log)
            select = increment.select(database, listed, source)
        with database.streaming(select) as fetch:
            batches = converting.batches_of(fetch, supervisor.stop)
            try:
                rows = converting.spool(increment.new_rows(batches) if increment else batches, columns, file)
            except TaskFailed as failure:
                if given and failure.error_class == "bad_value":  # the value may have been made from one
                    raise TaskFailed("bad_value", without_anything_quoted(failure.message, given)) from None
                raise
    return rows, increment.position if increment else None


def _with_values(
    parts: list[str | Reference], order: TaskOrder, table: TableVersion
) -> list[str | BoundValue]:
    def value_of(variable: Reference) -> BoundValue:
        statement = Statement(tables=(), variables=(variable,), files=())
        return sources.variables_for(order, table, statement)[0]

    return [value_of(part) if isinstance(part, Reference) else part for part in parts]


def _source(database: Database, table: str, query: list[str | BoundValue]) -> Sql:
    if table:
        return [f"{database.quoted(*levels_of(table))} AS source"]
    parts = (
        part if isinstance(part, str) else Bound(python_value(part.type, part.value), part.column_type)
        for part in query
    )
    return ["(", *parts, "\n) AS source"]


def _as_declared(columns: list[SourceColumn], order: TaskOrder, table: TableVersion) -> list[SourceColumn]:
    declared = Shaper(order.asset, replaces_all=False).declaration(table)
    return [
        converting.read_as(column, its.type) if declared and (its := declared.column(column.name)) else column
        for column in columns
    ]


def _position(table: TableVersion, order: TaskOrder, supervisor: Supervisor) -> Position | None:
    if _BOOKMARK in table.bookmarks:
        return Position.model_validate_json(table.bookmarks[_BOOKMARK])
    if order.asset.materialization == "append" and table.layout and not table.scan().is_empty:
        supervisor.log(
            "warning", "The table has rows from before its cursor. Every source row is added to them."
        )
    return None
