"""What a load records: each file in `_audit.loads`, and each rejected record in `_audit.rejected`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pipelines.plane.computing import Bench
from pipelines.plane.engines.contract import Request, aliased
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import Layout, StagedFile
from pipelines.plane.loading.areas import AreaFile, printable
from pipelines.plane.orders import Lake, LoadRecord
from pipelines.plane.records.contract import Counts
from pipelines.plane.retrying import until_decided
from pipelines.spec.names import LOADED_FILES, REJECTED_RECORDS
from pipelines.spec.plans import Column, TablePlan

_NUMBERS = {"size_bytes", "read", "loaded", "filtered", "rejected", "line"}
_COLUMNS = {
    LOADED_FILES: "table_name volume file sha256 size_bytes outcome read loaded filtered rejected "
    "run_id task_id loaded_at delivery generation",
    REJECTED_RECORDS: "table_name file line column_name reason record run_id task_id rejected_at",
}


@dataclass(frozen=True)
class Delivery:
    file: AreaFile
    sha256: str
    counts: Counts | None = None  # None for content that the table already has


def stage(bench: Bench, deliveries: Sequence[Delivery], rejects: Path | None, generation: str) -> LoadRecord:
    """`rejects` numbers the deliveries that have counts."""
    order = bench.order
    assert order.asset.load
    read = [(delivery, delivery.counts) for delivery in deliveries if delivery.counts]
    now = f"'{datetime.now(UTC).isoformat()}'"
    shared = {
        "table_name": literal(order.asset.name),
        "volume": literal(order.asset.load.volume),
        "run_id": literal(order.run_id),
        "task_id": literal(order.task_id),
        "generation": literal(generation),
        "loaded_at": now,
        "rejected_at": now,
    }
    rows = ", ".join(map(_row, deliveries))
    listed = "file, delivery, sha256, size_bytes, outcome, read, loaded, filtered, rejected"
    sources = {LOADED_FILES: f"(VALUES {rows}) AS files({listed})", REJECTED_RECORDS: ""}
    if rejects:
        names = ", ".join(literal(printable(delivery.file.name)) for delivery, _ in read)
        sources[REJECTED_RECORDS] = (
            f"(SELECT *, [{names}][file_number + 1] AS file FROM read_parquet({literal(str(rejects))}))"
        )
    staged = {name: _write(bench, name, source, shared) for name, source in sources.items()}
    bench.catalog.storage.make_durable(file.url for files in staged.values() for file in files)
    return LoadRecord(
        run_id=order.run_id,
        files=len(read),
        read=sum(counts.read for _, counts in read),
        filtered=sum(counts.filtered for _, counts in read),
        rejected=sum(counts.rejected for _, counts in read),
        audit_files={
            name: tuple((file.url, file.rows, file.size_bytes) for file in files)
            for name, files in staged.items()
            if files
        },
    )


def _row(delivery: Delivery) -> str:
    file, counts = delivery.file, delivery.counts or Counts(0, 0, 0)
    outcome = "duplicate" if delivery.counts is None else "replayed" if file.is_replay else "loaded"
    texts = ", ".join(map(literal, (printable(file.name), file.delivery, delivery.sha256)))
    figures = f"{counts.read}, {counts.loaded}, {counts.filtered}, {counts.rejected}"
    return f"({texts}, {file.entry.size_bytes}, '{outcome}', {figures})"


def _write(bench: Bench, name: str, source: str, shared: Mapping[str, str]) -> tuple[StagedFile, ...]:
    layout = until_decided(lambda: _created(bench.order.lake, name))
    if not source:
        return ()
    with bench.open_query(Request("SELECT 1", tables={})) as query:
        values = ", ".join(
            f"CAST({shared.get(column.name) or query.identifier(column.name)} "
            f"AS {query.type_name(column.type)}) AS {alias}"
            for alias, column in aliased(layout.plan.columns).items()
        )
        return query.write(f"SELECT {values} FROM {source}", layout)


def _created(lake: Lake, name: str) -> Layout:
    """Always in Iceberg, so that one query reads the records of tables of every format."""
    catalog = open_catalog(lake)
    if (table := catalog.load(name)).layout is None:
        columns = tuple(Column(name=column, type=_type_of(column)) for column in _COLUMNS[name].split())
        table.reshaped(TablePlan(name=name, columns=columns), declared=False).save()
        table = catalog.load(name)
    assert table.layout
    return table.layout


def _type_of(column: str) -> str:
    return "integer" if column in _NUMBERS else "timestamptz" if column.endswith("_at") else "string"
