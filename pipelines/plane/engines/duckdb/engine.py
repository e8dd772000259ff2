"""Running a task's statement on a warm DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from pipelines.plane.engines.contract import Request, Usage
from pipelines.plane.engines.duckdb.database import Database, needs_of
from pipelines.plane.engines.duckdb.errors import explain
from pipelines.plane.engines.duckdb.query import DuckDBQuery
from pipelines.plane.formats.contract import DuckLakeSnapshot, Scan
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import Storage

WARM_DATABASES = 8

_Key = tuple[
    str, bool, str
]  # the lake, whether it reads Iceberg's metadata, and the DuckLake that it has attached


class DuckDBEngine:
    def __init__(self, scratch: Path, memory_limit_mb: int = 0) -> None:
        self._scratch = scratch
        self._memory_limit_mb = memory_limit_mb
        # Locked settings belong to an instance, so each lake has its own. The last used comes last.
        self._databases: dict[_Key, Database] = {}

    @contextmanager
    def open(
        self, storage: Storage, request: Request, stop: StopSignal, usage: Usage
    ) -> Iterator[DuckDBQuery]:
        reads_metadata, ducklake = needs_of((*request.tables.values(), request.existing))
        key = (storage.root_url, reads_metadata, ducklake.lake_id if ducklake else "")
        query = None
        try:
            database = self._database(storage, key, ducklake)
            with database.cursor(request.tables) as cursor, stop.interrupting(cursor.interrupt):
                query = DuckDBQuery(database, cursor, storage, request, stop, usage)
                query.bind()
                yield query
        except duckdb.Error as error:
            if isinstance(error, duckdb.FatalException | duckdb.InternalException):
                # The instance refuses all further work.
                self._databases.pop(key, None)
            stop.check()
            first_line = query.first_line if query else None
            raise explain(error, request, first_line) from None

    def expect(self, storage: Storage, name: str, scan: Scan) -> None:
        if scan.is_plain:
            self._database(storage, (storage.root_url, False, ""), None).cursor({name: scan}).close()

    def _database(self, storage: Storage, key: _Key, ducklake: DuckLakeSnapshot | None) -> Database:
        database = self._databases.pop(key, None) or Database(
            storage,
            self._scratch,
            reads_metadata=key[1],
            ducklake=ducklake,
            memory_limit_mb=self._memory_limit_mb,
        )
        self._databases[key] = database
        if len(self._databases) > WARM_DATABASES:
            self._databases.pop(next(iter(self._databases))).close()
        return database
