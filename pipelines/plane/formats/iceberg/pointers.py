"""The catalog's rows: for each table, where its current metadata is.

pyiceberg's own commit checks only the snapshot id and retries by itself, so a fence would fence nothing and a
stale append would land twice. Commits here move the pointer only if it is exactly where it was read.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import sqlalchemy as sql
from pyiceberg.catalog.sql import SqlCatalog, SqlCatalogBaseTable
from pyiceberg.exceptions import NamespaceAlreadyExistsError
from sqlalchemy.exc import DBAPIError, IntegrityError, OperationalError

from pipelines.plane.formats.contract import CatalogBusy, Conflict, refuse_if_sqlite_is_full
from pipelines.plane.orders import Lake
from pipelines.plane.storage.folder import make_folder

_SQLITE = "sqlite:///"
_THIS_TABLE = "catalog_name = :catalog AND table_namespace = :namespace AND table_name = :name"

# A table that does not exist has no pointer to move, so its fences are counted here. Creating it counts too,
# and so a creation and a fence that read the same count cannot both succeed.
_CREATE_FENCES = sql.text(
    "CREATE TABLE IF NOT EXISTS headrace_fences (catalog_name VARCHAR(255), table_namespace VARCHAR(255), "
    "table_name VARCHAR(255), fences BIGINT NOT NULL, "
    "PRIMARY KEY (catalog_name, table_namespace, table_name))"
)
_READ_FENCES = sql.text(f"SELECT fences FROM headrace_fences WHERE {_THIS_TABLE}")
_FIRST_FENCE = sql.text("INSERT INTO headrace_fences VALUES (:catalog, :namespace, :name, 1)")
_NEXT_FENCE = sql.text(
    f"UPDATE headrace_fences SET fences = fences + 1 WHERE {_THIS_TABLE} AND fences = :fences"
)

_NAMES = sql.text("SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = :catalog")
_INTO = sql.text("SELECT count(*) FROM iceberg_tables WHERE substr(metadata_location, 1, :length) = :prefix")
_PREVIOUS = "coalesce(previous_metadata_location, '')"
_AS_READ = f"{_THIS_TABLE} AND metadata_location = :old AND {_PREVIOUS} = :previous"
_READ = sql.text(f"SELECT metadata_location, {_PREVIOUS} FROM iceberg_tables WHERE {_THIS_TABLE}")
_CREATE = sql.text(
    "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type) "
    "VALUES (:catalog, :namespace, :name, :new, 'TABLE')"
)
_MOVE = sql.text(
    f"UPDATE iceberg_tables SET metadata_location = :new, previous_metadata_location = :old WHERE {_AS_READ}"
)
# No reader follows the previous location, so changing it fences a table and leaves it where it is.
_FENCE = sql.text(f"UPDATE iceberg_tables SET previous_metadata_location = :new WHERE {_AS_READ}")
_DROP = sql.text(f"DELETE FROM iceberg_tables WHERE {_AS_READ}")


@dataclass(frozen=True)
class Pointer:
    table_name: str
    metadata_url: str | None
    fences: int = 0  # read only for a table that does not exist
    previous_url: str = ""


class Pointers:
    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        is_sqlite = lake.catalog_url.startswith(_SQLITE)
        self._file = Path(lake.catalog_url.removeprefix(_SQLITE)).absolute() if is_sqlite else None
        self._lock = threading.Lock()
        self._opened: SqlCatalog | None = None
        self._opened_inode: int | None = None

    def names(self) -> list[str]:
        with _busy_if_unanswered(), self._catalog().engine.connect() as connection:
            rows = connection.execute(_NAMES, {"catalog": self._lake.catalog_name})
            return sorted(f"{namespace}.{name}" for namespace, name in rows)

    def count_into(self, location: str) -> int:
        """The tables, of any catalog in this database, whose metadata is in that folder."""
        with _busy_if_unanswered(), self._catalog().engine.connect() as connection:
            return int(connection.scalar(_INTO, {"prefix": f"{location}/", "length": len(location) + 1}))

    def read(self, table_name: str) -> Pointer:
        key = self._key(table_name)
        with _busy_if_unanswered(), self._catalog().engine.connect() as connection:
            if row := connection.execute(_READ, key).first():
                return Pointer(table_name, row[0], previous_url=row[1])
            # The count is read before the absence that it vouches for: the table may be created in between.
            fences = connection.scalar(_READ_FENCES, key) or 0
            metadata_url, previous_url = connection.execute(_READ, key).first() or (None, "")
            return Pointer(table_name, metadata_url, fences, previous_url)

    def move(self, pointer: Pointer, metadata_url: str | None) -> None:
        """Raises Conflict unless `pointer` is current. With no `metadata_url`, fences an absent table."""
        if pointer.metadata_url:
            statements = [_MOVE]
        else:
            statements = [_NEXT_FENCE if pointer.fences else _FIRST_FENCE]
            if metadata_url:
                self._create_namespace(self._key(pointer.table_name)["namespace"])
                statements.append(_CREATE)
        self._change(pointer, metadata_url, statements)

    def fence_in_place(self, pointer: Pointer) -> None:
        """For a table whose metadata is gone: it works again if its files are put back."""
        self._change(pointer, f"{pointer.metadata_url}#fence-{uuid.uuid4()}", [_FENCE])

    def drop(self, pointer: Pointer) -> None:
        self._change(pointer, None, [_DROP])

    def _change(self, pointer: Pointer, new: str | None, statements: list[sql.TextClause]) -> None:
        values = {
            **self._key(pointer.table_name),
            "old": pointer.metadata_url,
            "previous": pointer.previous_url,
            "new": new,
            "fences": pointer.fences,
        }
        try:
            with _busy_if_unanswered(), self._catalog().engine.begin() as connection:
                for statement in statements:
                    if connection.execute(statement, values).rowcount != 1:
                        raise Conflict
        except IntegrityError:
            raise Conflict from None

    def _catalog(self) -> SqlCatalog:
        with self._lock:
            # If the lake's folder is deleted, an open connection would go on committing to the deleted file.
            if self._opened is None or self._inode() != self._opened_inode:
                if self._opened:
                    self._opened.engine.dispose()
                self._opened = self._open()
                self._opened_inode = self._inode()
            return self._opened

    def _open(self) -> SqlCatalog:
        if self._file is None:
            engine = _server(self._lake.catalog_url)
            catalog = SqlCatalog(self._lake.catalog_name, uri=self._lake.catalog_url)
            catalog.engine.dispose()
            catalog.engine = engine
            return catalog
        make_folder(self._file.parent)
        url = sql.URL.create("sqlite", database=str(self._file)).render_as_string()
        catalog = SqlCatalog(self._lake.catalog_name, uri=url, warehouse=self._lake.storage_url)
        with catalog.engine.begin() as connection:
            # Readers then never wait for a writer, and a commit flushes one file.
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.execute(_CREATE_FENCES)
        return catalog

    def _inode(self) -> int | None:
        return self._file.stat().st_ino if self._file and self._file.exists() else None

    def _create_namespace(self, namespace: str) -> None:
        with _busy_if_unanswered(), suppress(NamespaceAlreadyExistsError, IntegrityError):
            self._catalog().create_namespace(namespace)

    def _key(self, table_name: str) -> dict[str, str]:
        namespace, _, name = table_name.rpartition(".")
        return {"catalog": self._lake.catalog_name, "namespace": namespace, "name": name}


@cache
def _server(url: str) -> sql.Engine:
    """One pool for all the catalogs in a PostgreSQL database, however many environments there are."""
    # A writer frozen in mid-commit holds the very row that its rescuer must fence.
    options = f"-c idle_in_transaction_session_timeout=10s {sql.make_url(url).query.get('options', '')}"
    engine = sql.create_engine(url, pool_size=1, connect_args={"connect_timeout": 5, "options": options})
    with engine.begin() as connection:
        # Two processes that create one table at once would collide, even with IF NOT EXISTS.
        connection.execute(sql.text("SELECT pg_advisory_xact_lock(hashtext('headrace catalog'))"))
        SqlCatalogBaseTable.metadata.create_all(connection)
        connection.execute(_CREATE_FENCES)
    return engine


@contextmanager
def _busy_if_unanswered() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        refuse_if_sqlite_is_full(str(error.orig))
        if isinstance(error, OperationalError) or error.connection_invalidated:
            raise CatalogBusy(str(error.orig)) from error
        raise
    except sql.exc.TimeoutError as error:
        raise CatalogBusy("every connection is in use") from error
