"""This process's line to its DuckLakes. No error of DuckDB's gets past it.

All lakes share one instance, as loading the extensions takes longer than a commit. It runs no user's SQL.
"""

import errno
import re
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import duckdb

from pipelines.plane.engines.duckdb import extensions
from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.failures import LakeUnavailable
from pipelines.plane.formats.contract import CatalogBusy, Conflict, refuse_if_sqlite_is_full
from pipelines.plane.formats.ducklake.databases import CatalogDatabase, metadata_alias

MOST_IDLE = 6
_REFUSED = re.compile("Transaction conflict|the table has changed since it was loaded")
_CONTENDED = re.compile("database is locked|maximum retry count|could not serialize|lock timeout")
_ABOUT_FILES = re.compile(r"\.parquet\b")


@dataclass(eq=False)
class _Attachment:
    """Lent to one session at a time: the extension's cache of tables is not safe between transactions."""

    connection: duckdb.DuckDBPyConnection
    database: CatalogDatabase
    identity: object
    alias: str = field(default_factory=lambda: f"lake_{uuid.uuid4().hex}")
    lake_id: str = ""  # of the DuckLake that the extension has cached
    is_reusable: bool = True

    def attach(self) -> None:
        storage = self.database.storage
        with self.connection.cursor() as cursor:
            if storage.s3:
                extensions.load(cursor, "httpfs")
                options = f"{extensions.s3_secret(storage.s3)}, SCOPE {literal(storage.url(''))}"
                cursor.execute(f"CREATE SECRET {self.alias}_files ({options})")
            self.database.attach(cursor, self.alias, read_only=False)

    def detach(self) -> None:
        with suppress(duckdb.Error), self.connection.cursor() as cursor:
            cursor.execute(
                f"DETACH DATABASE IF EXISTS {self.alias}; "
                f"DROP SECRET IF EXISTS {self.alias}_files; DROP SECRET IF EXISTS {self.alias}_catalog"
            )


class Session:
    """For one thread."""

    def __init__(self, attachment: _Attachment) -> None:
        self.database = attachment.database
        self.alias = attachment.alias
        self.cursor = attachment.connection.cursor()
        self.is_committing = False
        self._attachment = attachment

    @contextmanager
    def beside(self) -> Iterator["Session"]:
        """For reading the catalog as it is now, outside this session's transaction."""
        other = Session(self._attachment)
        with other.cursor:
            yield other

    def run(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.cursor.execute(statement, parameters).fetchall()

    def ask(self, query: str) -> list[tuple[Any, ...]]:
        """Query the catalog's own tables, whose names follow `{catalog}`. SQLite answers only in text."""
        arguments = (metadata_alias(self.alias), query.replace("{catalog}", self.database.prefix))
        return self.run(f"FROM {self.database.query_function}({', '.join(map(literal, arguments))})")

    def change(self, statement: str) -> None:
        self.database.change(self.cursor, self.alias, statement)

    def catalog_table(self, name: str) -> str:
        """As DuckDB's own SQL names it."""
        return f"{identifier(metadata_alias(self.alias))}.{self.database.prefix}{name}"

    def qualified(self, *names: str) -> str:
        return ".".join(map(identifier, (self.alias, *names)))

    def expect_lake(self, lake_id: str) -> None:
        """The extension caches by version number, and a lake that was made anew counts from 0 again."""
        self._attachment.lake_id = self._attachment.lake_id or lake_id
        if self._attachment.lake_id != lake_id:
            self._attachment.is_reusable = False
            raise Conflict


class _Instance:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._idle: list[_Attachment] = []  # the last used comes last

    def borrow(self, database: CatalogDatabase) -> _Attachment:
        identity = database.identity()
        with self._lock:
            own = [each for each in self._idle if each.database is database]
            # SQLite must let go of a deleted catalog before it opens a new one of that name.
            for stale in (each for each in own if each.identity != identity):
                self._idle.remove(stale)
                stale.detach()
            if usable := [each for each in own if each.identity == identity]:
                self._idle.remove(usable[-1])
                return usable[-1]
            attachment = _Attachment(self._connect(), database, identity)
            try:
                attachment.attach()
            except duckdb.Error:
                attachment.detach()
                raise
        attachment.identity = identity or database.identity()
        return attachment

    def give_back(self, attachment: _Attachment) -> None:
        with self._lock:
            if attachment.is_reusable and attachment.connection is self._connection:
                self._idle.append(attachment)
            else:
                attachment.detach()
            if len(self._idle) > MOST_IDLE:
                self._idle.pop(0).detach()

    def abandon(self) -> None:
        """After a fatal error, an instance refuses all further work."""
        with self._lock:
            self._connection, self._idle = None, []

    def _connect(self) -> duckdb.DuckDBPyConnection:
        if self._connection is None:
            connection = extensions.connect(temp_directory="")
            extensions.load(connection, "ducklake")
            # A commit is dozens of tiny queries, which threads only slow down.
            connection.execute("SET threads = 1")
            connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL ducklake_retry_wait_ms = 10")
            self._connection = connection
        return self._connection


_instance = _Instance()


@contextmanager
def open_session(database: CatalogDatabase) -> Iterator[Session]:
    """It creates the catalog if there is none. A transaction that is left open is rolled back."""
    attachment = session = None
    try:
        attachment = _instance.borrow(database)
        session = Session(attachment)
        with session.cursor:
            yield session
    except duckdb.Error as error:
        refuse_if_sqlite_is_full(str(error))
        # Without the original, whose text may hold a secret.
        raise _translated(error, database, attachment, bool(session and session.is_committing)) from None
    finally:
        if attachment:
            _instance.give_back(attachment)


def listed(values: Sequence[object]) -> str:
    return ", ".join(literal(value) if isinstance(value, str) else str(value) for value in values)


def _translated(
    error: duckdb.Error, database: CatalogDatabase, attachment: _Attachment | None, is_committing: bool
) -> Exception:
    whole, text = str(error), database.describe(error)
    if isinstance(error, duckdb.FatalException | duckdb.InternalException):
        _instance.abandon()
        return CatalogBusy(text)
    if is_committing and _REFUSED.search(whole):
        return Conflict()
    if _CONTENDED.search(whole):
        return CatalogBusy(text)
    if not is_committing and _ABOUT_FILES.search(whole):
        return OSError(text)
    database.forget()
    if attachment:
        attachment.is_reusable = False
    if not is_committing and database.is_out_of_room():
        return OSError(errno.ENOSPC, "No space left for the lake's catalog")
    if isinstance(error, duckdb.BinderException | duckdb.NotImplementedException) or "DATA_PATH" in whole:
        return LakeUnavailable(f"DuckLake refused: {text}.")
    return CatalogBusy(text)
