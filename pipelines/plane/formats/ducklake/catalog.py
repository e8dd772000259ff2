"""One environment's DuckLake. Nothing is created until the first commit."""

from pipelines.plane.formats.contract import Conflict
from pipelines.plane.formats.ducklake import metadata, upkeep
from pipelines.plane.formats.ducklake.databases import database_of
from pipelines.plane.formats.ducklake.metadata import Stored
from pipelines.plane.formats.ducklake.sessions import open_session
from pipelines.plane.formats.ducklake.table import DuckLakeTable
from pipelines.plane.orders import Lake
from pipelines.spec.names import is_table_name, quarantine_of

SWEEP_EVERY_SECONDS = 60


class DuckLakeCatalog:
    def __init__(self, lake: Lake) -> None:
        self._database = database_of(lake)
        self.storage = self._database.storage
        self._last_read: dict[str, Stored] = {}
        self._swept_at: dict[str, float] = {}

    def load(self, name: str) -> DuckLakeTable:
        if not self._database.identity():
            return DuckLakeTable(self._database, Stored(name))
        with open_session(self._database) as session:
            stored = self._last_read.get(name)
            if stored is None or metadata.head(session) != (stored.snapshot, stored.lake_id):
                stored = self._last_read[name] = metadata.read(session, name)
        return DuckLakeTable(self._database, stored)

    def fence_damaged(self, name: str) -> None:
        raise Conflict  # a table whose files are gone still loads, and is fenced like any other

    def drop_damaged(self, name: str) -> None:
        raise Conflict

    def names(self) -> list[str]:
        if not self._database.identity():
            return []
        with open_session(self._database) as session:
            names = metadata.table_names(session)
        quarantines = {quarantine_of(name) for name in names if is_table_name(name)}
        return sorted(name for name in names if is_table_name(name) or name in quarantines)

    def remove_retired_files(self, name: str, *, now: float) -> int:
        if abs(now - self._swept_at.get(name, 0)) < SWEEP_EVERY_SECONDS:
            return 0
        record_table_id = self.load(name).stored.record_table_id
        if record_table_id is None:
            return 0
        with open_session(self._database) as session:
            upkeep.expire_snapshots(session, now)
            upkeep.forget_old_records(session, record_table_id)
            deleted = upkeep.delete_retired_files(session, now)
        self._swept_at[name] = now
        return deleted

    def remove_orphan_files(self, name: str, *, older_than: float) -> int:
        table = self.load(name)
        if table.layout is None:
            return 0
        old = [
            url
            for url, written_at in self.storage.files_under(table.layout.data_url).items()
            if written_at < older_than and url.endswith(".parquet")
        ]
        if not old:
            return 0
        with open_session(self._database) as session:
            known = upkeep.names_of_known_files(session, name)
        if orphans := [url for url in old if url.rpartition("/")[2] not in known]:
            table.fence()
            self.storage.delete(orphans)
        return len(orphans)
