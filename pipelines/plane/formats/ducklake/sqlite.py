"""A catalog in a SQLite file, beside Iceberg's.

Only DuckDB's copy of SQLite may open it: two copies in one process drop each other's locks.
"""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.formats.contract import CatalogBusy
from pipelines.plane.formats.ducklake.databases import CatalogDatabase, metadata_alias
from pipelines.plane.orders import Lake
from pipelines.plane.storage.folder import make_folder

SCHEME = "sqlite:///"
FROZEN_AFTER_SECONDS = 3.0
_HEARTBEAT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 1.0  # the caller then sees whether it has been stopped, and asks again
_POLL_SECONDS = 0.002
_ROOM_TO_OPEN_BYTES = 2**16


class SQLiteDatabase(CatalogDatabase):
    extension = "sqlite_scanner"
    query_function = "sqlite_query"

    def __init__(self, lake: Lake) -> None:
        super().__init__(lake)
        self._file = Path(lake.catalog_url.removeprefix(SCHEME)).absolute().with_name("ducklake.sqlite3")

    def identity(self) -> object:
        try:
            return self._file.stat().st_ino
        except FileNotFoundError:
            return None

    def is_out_of_room(self) -> bool:
        # SQLite needs room even to read, and reports its lack only as an I/O error.
        return self._file.exists() and shutil.disk_usage(self._file).free < _ROOM_TO_OPEN_BYTES

    def has_table(self, name: str) -> str:
        return f"SELECT name FROM sqlite_master WHERE name = {literal(name)}"

    def change(self, cursor: DuckDBPyConnection, alias: str, statement: str) -> None:
        cursor.execute(statement.replace("{catalog}", f"{identifier(metadata_alias(alias))}."))

    @contextmanager
    def creating(self) -> Iterator[None]:
        make_folder(self._file.parent)
        with self.turn():
            yield

    @contextmanager
    def turn(self) -> Iterator[None]:
        """SQLite fails a transaction if any other has committed since it began, so a long one would starve.

        The turn is only for fairness. One whose holder shows no sign of life is ignored.
        """
        descriptor = os.open(self._file.with_suffix(".turn"), os.O_RDWR | os.O_CREAT, 0o666)
        try:
            if _take(descriptor):
                with _heartbeat(descriptor):
                    yield
            else:
                yield
        finally:
            os.close(descriptor)

    def _address(self, connection: DuckDBPyConnection, alias: str) -> tuple[str, list[str]]:
        # Readers then never wait for a writer, nor a writer for them.
        return f"sqlite:{self._file}", ["META_JOURNAL_MODE 'WAL'"]


def _take(descriptor: int) -> bool:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_POLL_SECONDS)
            if abs(time.time() - os.fstat(descriptor).st_mtime) > FROZEN_AFTER_SECONDS:
                return False
        else:
            return True
    raise CatalogBusy("another writer has been committing for some time")


@contextmanager
def _heartbeat(descriptor: int) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            os.utime(descriptor)

    os.utime(descriptor)
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
