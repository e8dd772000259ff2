"""The runner's answers to a script's `ctx`: what the step declares, and nothing else."""

import dataclasses
import itertools
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from pipelines.plane import partitions, sources
from pipelines.plane.computing import Bench
from pipelines.plane.engines.contract import Request
from pipelines.plane.engines.duckdb.database import Database
from pipelines.plane.engines.duckdb.errors import explain
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Scan, TableVersion
from pipelines.plane.locations import open_connection
from pipelines.plane.retrying import until_decided
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import open_storage
from pipelines.plane.volumes import Volume, open_volume
from pipelines.spec.guard import Statement
from pipelines.spec.suggestions import did_you_mean

_BATCH_ROWS = 65_536


class Server:
    """A missing secret or volume fails as this is made, before the script can do anything."""

    def __init__(self, bench: Bench, table: TableVersion, output: Path, stop: StopSignal) -> None:
        self._bench = bench
        self._order = order = bench.order
        self._table = table
        self._output = output
        self._stop = stop
        assert order.asset.code
        self._code = order.asset.code
        self._connections = {name: open_connection(order, name) for name in self._code.connections}
        self._volumes = {name: open_volume(order, name) for name in order.asset.volumes}
        self._scans: dict[str, Scan] = {}  # so that every read of a table sees the same rows
        self._copies: dict[tuple[str, ...], str] = {}
        self._folders = (output.with_name(f"input-{number}") for number in itertools.count())

    def answer(self, kind: str, arguments: list[Any]) -> dict[str, Any]:
        handlers: dict[str, Callable[..., Any]] = {
            "job": self._job,
            "table": self._table_file,
            "volume": lambda name: self._volume(name).name,
            "glob": lambda name, pattern: self._volume(name).glob(pattern),
            "file": self._volume_file,
            "connection": self._connection,
        }
        try:
            return {"value": handlers[kind](*arguments)}
        except TaskFailed as failure:
            return {"refusal": [failure.error_class, failure.message]}
        except OSError as error:
            return {"refusal": ["io_error", f"A file could not be read or written: {error}"]}

    def _job(self) -> dict[str, Any]:
        order, layout = self._order, self._table.layout
        values = [*order.parameters, *order.platform_variables]
        if order.partition:
            values += partitions.variables_of(order.partition, layout.plan if layout else None)
        columns = layout.plan.columns if layout else ()
        return {
            "file": self._code.file,
            "source": self._code.source,
            "output": str(self._output),
            "values": [(value.name, value.type, value.value) for value in values],
            "map_columns": [column.name.lower() for column in columns if column.type.startswith("map<")],
        }

    def _connection(self, name: str) -> dict[str, Any]:
        _refuse_undeclared("connection", name, self._connections, "code.connections")
        return dataclasses.asdict(self._connections[name])

    def _volume(self, name: str) -> Volume:
        _refuse_undeclared("volume", name, self._volumes, "code.reads.volumes")
        return self._volumes[name]

    def _volume_file(self, name: str, path: str) -> str:
        volume, key = self._volume(name), ("volume", name, path)
        if key not in self._copies:
            volume.require(path)
            if (local := volume.local_path(path)) is None:
                local = str(self._new_folder() / path.rpartition("/")[2])
                volume.fetch(path, Path(local))
            self._bench.usage.bytes_scanned += Path(local).stat().st_size
            self._copies[key] = local
        return self._copies[key]

    def _table_file(self, name: str, columns: list[str]) -> str:
        _refuse_undeclared("table", name, self._order.asset.reads, "code.reads.tables")
        if name not in self._scans:
            nothing = Statement((), (), ())
            self._scans |= until_decided(
                lambda: sources.scan_tables(self._order.lake, nothing, {}, also=[name])
            )
            self._bench.usage.bytes_scanned += self._scans[name].size_bytes
        plan = self._scans[name].layout.plan
        for column in columns:
            if not plan.column(column):
                guess = did_you_mean(column, [each.name for each in plan.columns])
                raise TaskFailed("unknown_column", f"{name} has no column {column}. {guess}".strip())
        key = ("table", name, *columns)
        if key not in self._copies:
            self._copies[key] = self._export(name, columns)
        return self._copies[key]

    def _export(self, name: str, columns: list[str]) -> str:
        """As an Arrow stream in a file, so that the script needs no access to the lake."""
        order, scan, folder = self._order, self._scans[name], self._new_folder()
        select = f"SELECT {', '.join(map(identifier, columns)) or '*'} FROM "
        select += ".".join(map(identifier, name.split(".")))
        try:
            database = Database(
                open_storage(order.lake),
                folder,
                reads_metadata=bool(scan.metadata_url),
                ducklake=scan.ducklake_snapshot,
                memory_limit_mb=order.compute.memory_limit_mb,
            )
            with closing(database), database.cursor({name: scan}) as cursor:
                batches = cursor.execute(select).to_arrow_reader(_BATCH_ROWS)
                options = pa.ipc.IpcWriteOptions(compression="lz4")
                with pa.ipc.new_stream(str(folder / "rows"), batches.schema, options=options) as writer:
                    for batch in batches:
                        self._stop.check()
                        writer.write_batch(batch)
        except duckdb.Error as error:
            raise explain(error, Request(select, {}), None) from None
        return str(folder / "rows")

    def _new_folder(self) -> Path:
        folder = next(self._folders)
        folder.mkdir()
        return folder


def _refuse_undeclared(what: str, name: str, declared: Collection[str], key: str) -> None:
    if name not in declared:
        remedy = f"{did_you_mean(name, declared)}Add it to the asset's {key} in pipeline.yaml."
        raise TaskFailed("undeclared", f"The step does not declare the {what} {name}. {remedy}")
