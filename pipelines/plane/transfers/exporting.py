"""An export: a task that delivers its asset's table. It writes nothing to the lake, and may repeat."""

import tempfile
from pathlib import Path

from pipelines.plane.computing import Bench
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import TableVersion
from pipelines.plane.orders import Receipt
from pipelines.plane.partitions import slice_of
from pipelines.plane.retrying import until_decided
from pipelines.plane.transfers.staging import Delivery
from pipelines.plane.transfers.to_databases import deliver_table
from pipelines.plane.transfers.to_files import deliver_file
from pipelines.plane.writing import Supervisor


def run_export(bench: Bench, supervisor: Supervisor) -> Receipt:
    order, name = bench.order, bench.order.asset.name
    assert order.asset.export
    deliver = deliver_file if order.asset.export.volume else deliver_table
    # Only a snapshot's run owns a partition. Any other may have changed rows anywhere.
    partition = order.partition if order.asset.materialization == "snapshot" else None

    def load() -> TableVersion:
        return until_decided(lambda: bench.catalog.load(name))

    def confirm_lease() -> None:
        lease = supervisor.confirm_lease(())
        supervisor.stop.check()
        if not lease.held:
            raise TaskFailed("lease_lost", "This attempt no longer holds its task, so it delivered nothing.")

    table = load()
    while table.layout:
        within = slice_of(partition, table.layout.plan) if partition else None
        scan = table.scan(within)
        bench.usage.bytes_scanned += scan.size_bytes
        with tempfile.TemporaryDirectory(
            prefix="export-", dir=bench.scratch, ignore_cleanup_errors=True
        ) as folder:
            rows, where = deliver(Delivery(bench, scan, within, Path(folder)), supervisor.stop, confirm_lease)
        what = f"partition {partition.key} of {name}" if partition else name
        supervisor.log("info", f"Delivered {rows:,} row{'s' * (rows != 1)} of {what} to {where}.")
        delivered, table = table, load()
        if partition or table.content_id == delivered.content_id:
            return Receipt(rows=rows, commit_id="")
        # The other run's export may have finished first, and these older rows have replaced its own.
        supervisor.log("info", f"Another run has written {name} meanwhile, so it is delivered again.")
    supervisor.log("warning", f"{name} has never had rows, so there is nothing to deliver yet.")
    return Receipt(rows=0, commit_id="")
