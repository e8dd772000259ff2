"""A load, from its order to its one commit.

Moving a file decides nothing. Whether it is loaded is decided by the table's commit alone, and the moves
follow from that: whatever dies, the next attempt archives what has landed and reads the rest.
"""

import hashlib
import tempfile
from codecs import BOM_UTF8
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pipelines.plane import sources
from pipelines.plane.computing import Bench, keeps_rows_as_given
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import VALIDITY
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import Layout, TableVersion
from pipelines.plane.intake import Intake, Overtaken, ReadyFiles, no_rows
from pipelines.plane.loading import areas, audit, recording
from pipelines.plane.loading.areas import AreaFile, printable
from pipelines.plane.loading.gathering import Gatherer
from pipelines.plane.loading.ledger import Ledger
from pipelines.plane.loading.recording import Delivery
from pipelines.plane.loading.repeats import TAKEN_WHOLE, new_among
from pipelines.plane.loading.tolerance import TooManyRejected, refuse_past_limit
from pipelines.plane.orders import LoadRecord, Receipt
from pipelines.plane.records.contract import Conversion, Converted, FileRefused, LocalFile
from pipelines.plane.records.converting import convert
from pipelines.plane.records.unpacking import open_unpacked
from pipelines.plane.shaping import Shaper
from pipelines.plane.volumes import open_volume
from pipelines.plane.writing import Supervisor, Writer, keep_up
from pipelines.spec.names import REJECTED_RECORDS
from pipelines.spec.plans import AssetPlan, Column, TablePlan

_NOTHING_WRITTEN = Receipt(rows=0, commit_id="")
# The files are to blame, and would stop every later load if they stayed.
_FAULTS_OF_THE_DATA = {
    "bad_value",
    "check_failed",
    "duplicate_key",
    "missing_column",
    "null_in_required_column",
    "outside_partition",
    "unknown_column",
}
_FILES_LOGGED = 50
_LARGE_FILE_BYTES = 8_000_000  # smaller ones are joined, or the table would have a small file for each
_WAIT_FOR_DIGESTS_SECONDS = 0.02
_EMPTY = "The file is empty. Deliver it again, or with just its header if it has no records."


def run_load(bench: Bench, supervisor: Supervisor) -> Receipt:
    while True:
        with (
            suppress(Overtaken),
            tempfile.TemporaryDirectory(
                prefix="load-", dir=bench.scratch, ignore_cleanup_errors=True
            ) as folder,
        ):
            return _Load(bench, supervisor, Path(folder)).run()
        supervisor.log("info", "The table or its files changed meanwhile, so the load starts again.")


class _Load:
    def __init__(self, bench: Bench, supervisor: Supervisor, folder: Path) -> None:
        assert bench.order.asset.load
        self._bench = bench
        self._order = order = bench.order
        self._asset = order.asset
        self._plan = bench.order.asset.load
        self._supervisor = supervisor
        self._folder = folder
        self._volume = open_volume(order, self._plan.volume)
        self._ledger = Ledger(order.lake, bench.catalog, self._asset.name)
        self._gatherer = Gatherer(order, self._volume, supervisor, self._ledger.last_load)
        self._copies: dict[AreaFile, LocalFile] = {}

    def run(self) -> Receipt:
        self._supervisor.stop.check()
        table = self._ledger.table
        self._ledger.archive_loaded(self._volume)
        if self._order.task_id in table.markers:
            return Writer(replace(self._bench, own_sql=no_rows(self._asset, table)), self._supervisor).run()
        sources.refuse_absent(self._asset, table, sources.guard_asset(self._asset))
        files = self._gatherer.gather()
        if not files:
            self._log(f"No new file waits in {self._volume.location}/{areas.INCOMING}.")
            return _NOTHING_WRITTEN
        try:
            receipt = self._load(files)
        except Overtaken:
            raise
        except Exception as error:
            self._put_away(files, error)
            raise
        self._tidy(receipt)
        return receipt

    def _load(self, files: Sequence[AreaFile]) -> Receipt:
        deliveries, new, converted = self._read(files)
        counts = dict(zip(new, converted.counts, strict=True))
        deliveries = [replace(delivery, counts=counts.get(delivery)) for delivery in deliveries]
        self._require_unchanged(files)
        table, lake = self._ledger.table, self._order.lake
        if new and not converted.sql and (table.layout is None or self._asset.materialization == "snapshot"):
            raise FileRefused(self._copies[new[0].file], _EMPTY)
        record = recording.stage(self._bench, deliveries, converted.rejects, self._ledger.generation)
        self._describe(deliveries, converted)
        if not new:
            audit.publish_alone(lake, self._bench.catalog, self._asset.name, record)
            return _NOTHING_WRITTEN
        ready = ReadyFiles(table.layout, converted.files) if table.layout and converted.files else None
        return self._write(converted.sql or no_rows(self._asset, table), record, ready)

    def _write(self, sql: str, record: LoadRecord, ready: ReadyFiles | None) -> Receipt:
        bookmarks = self._ledger.bookmarks_after(self._order.task_id)
        intake = Intake(self._ledger.table.bookmarks, bookmarks, record, ready)
        try:
            return Writer(replace(self._bench, own_sql=sql, intake=intake), self._supervisor).run()
        except Overtaken:
            audit.discard(self._order.lake, record)
            raise
        except TaskFailed as failure:
            if failure.error_class in _FAULTS_OF_THE_DATA:
                audit.discard(self._order.lake, record)
            raise failure.reworded(failure.message.replace(" in the SQL", " in the load")) from None

    def _read(self, files: Sequence[AreaFile]) -> tuple[list[Delivery], list[Delivery], Converted]:
        """Every delivery, the new ones, and their records.

        Hashing keeps one core busy, and nearly every file is new. So large ones are converted meanwhile.
        """
        copies = [self._copy(file) for file in files]
        early: Converted | TaskFailed | None = None
        with ThreadPoolExecutor(1) as pool:
            hashing = pool.submit(lambda: [self._digest(copy) for copy in copies])
            if wait([hashing], _WAIT_FOR_DIGESTS_SECONDS).not_done:
                try:
                    early = self._convert(copies)
                except TaskFailed as failure:
                    early = failure  # it may be about a file that need not be read
        deliveries = list(map(Delivery, files, hashing.result()))
        new = new_among(deliveries, self._ledger, self._asset.materialization, self._log)
        if early is None or new != deliveries:
            early = self._convert([self._copies[delivery.file] for delivery in new])
        if isinstance(early, TaskFailed):
            raise early
        return deliveries, new, early

    def _copy(self, file: AreaFile) -> LocalFile:
        self._supervisor.stop.check()
        local = self._copies[file] = LocalFile(
            printable(file.name), self._folder / f"file-{len(self._copies)}"
        )
        try:
            self._volume.fetch(file.path, local.path)
        except FileNotFoundError:
            raise Overtaken from None  # another load of this table has finished with it
        self._bench.usage.bytes_scanned += file.entry.size_bytes
        return local

    def _digest(self, local: LocalFile) -> str:
        digest, is_blank = hashlib.sha256(), True
        with open_unpacked(local) as content:
            while chunk := content.read(4 << 20):
                self._supervisor.stop.check()
                digest.update(chunk)
                is_blank = is_blank and not chunk.removeprefix(BOM_UTF8).strip()
        # More likely a transfer that failed than a wish to empty the table.
        if is_blank and self._asset.materialization == "snapshot":
            raise FileRefused(local, _EMPTY)
        return digest.hexdigest()

    def _convert(self, files: Sequence[LocalFile]) -> Converted:
        if not files:
            return Converted("", ())
        order, layout = self._order, self._ledger.table.layout
        wanted = _columns_to_fill(self._asset, self._ledger.table)
        conversion = Conversion(
            self._plan,
            wanted,
            self._folder,
            variables=sources.all_variables(order, self._ledger.table),
            secrets=order.secrets,
            memory_limit_mb=order.compute.memory_limit_mb,
            existing_columns=tuple(column.name for column in layout.plan.columns) if layout else (),
            layout=self._layout_to_write(files, wanted),
        )
        converted = convert(files, conversion, self._supervisor.stop)
        refuse_past_limit(self._plan.max_rejected, files, converted)
        return converted

    def _layout_to_write(self, files: Sequence[LocalFile], wanted: TablePlan | None) -> Layout | None:
        """The table's, if converting may write the very files that the table takes."""
        layout = self._ledger.table.layout
        if not (
            layout and wanted and layout.plan.columns == wanted.columns and keeps_rows_as_given(self._order)
        ):
            return None
        # One at a time, each file would add its own to every partition, and be sorted by itself.
        if (layout.plan.partition_by or layout.plan.sort_by) and len(files) > 1:
            return None
        return layout if all(file.path.stat().st_size >= _LARGE_FILE_BYTES for file in files) else None

    def _require_unchanged(self, files: Sequence[AreaFile]) -> None:
        """A sender that had a file open when it was moved writes on into it."""
        now = {file.entry for file in areas.waiting_for(self._volume, self._asset.name)}
        if any(file.entry not in now for file in files):
            raise Overtaken

    def _put_away(self, files: Sequence[AreaFile], error: Exception) -> None:
        blamed: Sequence[AreaFile] = ()
        if isinstance(error, FileRefused | TooManyRejected):
            named = [error.file] if isinstance(error, FileRefused) else error.files
            is_whole = self._asset.materialization in TAKEN_WHOLE
            blamed = [file for file in files if is_whole or self._copies.get(file) in named]
        elif isinstance(error, TaskFailed) and error.error_class in _FAULTS_OF_THE_DATA:
            blamed = files
        with suppress(OSError):  # the next load takes what is left in ingesting/ too
            if blamed:
                self._gatherer.set_aside(blamed, str(error))
                self._log(
                    f"Moved {len(blamed):,} of {len(files):,} files to unresolved/. A repair reads them "
                    "again, and so does the next run once the load's declaration has changed."
                )
            for file in set(files) - set(blamed):
                with areas.unless_moved():
                    areas.shift(self._volume, file, areas.STAGING)

    def _tidy(self, receipt: Receipt) -> None:
        # Opening the ledger publishes the records. If that fails, so does this, and the rescuer does it.
        ledger = Ledger(self._order.lake, self._bench.catalog, self._asset.name)
        try:
            ledger.archive_loaded(self._volume)
        except (OSError, TaskFailed) as error:
            self._supervisor.log(
                "warning", f"The files are loaded, and the next load will archive them: {error}"
            )
        auditing = replace(self._bench, catalog=open_catalog(self._order.lake))
        for name in receipt.load.audit_files if receipt.load else ():
            keep_up(auditing, self._supervisor, name)

    def _describe(self, deliveries: Sequence[Delivery], converted: Converted) -> None:
        for note in converted.notes:
            self._log(note)
        read = [(delivery.file, delivery.counts) for delivery in deliveries if delivery.counts]
        for file, counts in sorted(read, key=lambda each: not each[1].rejected)[:_FILES_LOGGED]:
            self._supervisor.log(
                "warning" if counts.rejected else "info",
                f"{printable(file.name)}: read {counts.read:,}, kept {counts.loaded:,}, "
                f"filtered {counts.filtered:,}, rejected {counts.rejected:,}."
                + (f" See {REJECTED_RECORDS}." if counts.rejected else ""),
            )

    def _log(self, text: str) -> None:
        self._supervisor.log("info", text)


def _columns_to_fill(asset: AssetPlan, table: TableVersion) -> TablePlan | None:
    if (declared := Shaper(asset, replaces_all=False).declaration(table)) is None:
        return None
    own = set(VALIDITY) - {asset.order_by.lower()} if asset.materialization == "scd2" else set()
    columns = [column for column in declared.columns if column.name.lower() not in own]
    if asset.delete_column and not declared.column(asset.delete_column):
        columns.append(Column(name=asset.delete_column, type="boolean"))
    if asset.delete_column:
        # A record that only deletes its key need not have the rest. The writer checks the others.
        keys = {key.lower() for key in asset.unique_key}
        columns = [
            column.model_copy(update={"required": column.required and column.name.lower() in keys})
            for column in columns
        ]
    return declared.model_copy(update={"columns": tuple(columns)})
