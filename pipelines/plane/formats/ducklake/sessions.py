"""This process's line to its DuckLakes. No error of DuckDB's gets past it.

All lakes share one instance, because loading the extensions takes longer than a commit. It runs no user's SQL.
"""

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
from pipelines.plane.formats.contract import CatalogBusy, Conflict
from pipelines.plane.formats.ducklake.databases import CatalogDatabase, metadata_alias

MOST_ATTACHED = 8
_REFUSED = re.compile("Transaction conflict|the table has changed since it was loaded")
_CONTENDED = re.compile("database is locked|maximum retry count|could not serialize|lock timeout")
_ABOUT_FILES = re.compile(r"\.parquet\b")


@dataclass(eq=False)
class _Attachment:
    connection: duckdb.DuckDBPyConnection
    identity: object
    alias: str = field(default_factory=lambda: f"lake_{uuid.uuid4().hex}")
    lake_id: str = ""  # of the DuckLake that the extension has cached
    users: int = 0


class Session:
    """For one thread."""

    def __init__(self, database: CatalogDatabase, attachment: _Attachment) -> None:
        self.database = database
        self.alias = attachment.alias
        self.cursor = attachment.connection.cursor()
        self.is_committing = False
        self._attachment = attachment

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
            _instance.forget(self.database, self._attachment)
            raise Conflict


class _Instance:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._attached: dict[CatalogDatabase, _Attachment] = {}  # the last used comes last
        self._leaving: list[_Attachment] = []

    def borrow(self, database: CatalogDatabase) -> _Attachment:
        identity = database.identity()
        with self._lock:
            attachment = self._attached.pop(database, None)
            if attachment and attachment.identity != identity:
                self._leaving.append(attachment)
                attachment = None
            if len(self._attached) >= MOST_ATTACHED:
                self._leaving.append(self._attached.pop(next(iter(self._attached))))
            self._detach_unused()
            self._attached[database] = attachment = attachment or self._attach(database, identity)
            attachment.users += 1
            return attachment

    def give_back(self, attachment: _Attachment) -> None:
        with self._lock:
            attachment.users -= 1
            self._detach_unused()

    def forget(self, database: CatalogDatabase, attachment: _Attachment | None) -> None:
        database.forget()
        with self._lock:
            if attachment and self._attached.get(database) is attachment:
                self._leaving.append(self._attached.pop(database))

    def abandon(self) -> None:
        """After a fatal error, an instance refuses all further work."""
        with self._lock:
            self._connection, self._attached, self._leaving = None, {}, []

    def _attach(self, database: CatalogDatabase, identity: object) -> _Attachment:
        if self._connection is None:
            connection = extensions.connect(temp_directory="")
            extensions.load(connection, "ducklake")
            connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL ducklake_retry_wait_ms = 10")
            self._connection = connection
        attachment = _Attachment(self._connection, identity)
        self._leaving.append(attachment)  # so that a failure leaves no secret behind
        with self._connection.cursor() as cursor:
            if access := database.storage.s3:
                extensions.load(cursor, "httpfs")
                options = f"{extensions.s3_secret(access)}, SCOPE {literal(database.storage.url(''))}"
                cursor.execute(f"CREATE SECRET {attachment.alias}_files ({options})")
            database.attach(cursor, attachment.alias, read_only=False)
        self._leaving.remove(attachment)
        attachment.identity = identity or database.identity()
        return attachment

    def _detach_unused(self) -> None:
        for attachment in [each for each in self._leaving if not each.users]:
            self._leaving.remove(attachment)
            alias = attachment.alias
            with suppress(duckdb.Error), attachment.connection.cursor() as cursor:
                cursor.execute(
                    f"DETACH DATABASE IF EXISTS {alias}; "
                    f"DROP SECRET IF EXISTS {alias}_files; DROP SECRET IF EXISTS {alias}_catalog"
                )


_instance = _Instance()


@contextmanager
def open_session(database: CatalogDatabase) -> Iterator[Session]:
    """It creates the catalog if there is none. A transaction that is left open is rolled back."""
    attachment = session = None
    try:
        attachment = _instance.borrow(database)
        session = Session(database, attachment)
        with session.cursor:
            yield session
    except duckdb.Error as error:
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
    _instance.forget(database, attachment)
    if isinstance(error, duckdb.BinderException | duckdb.NotImplementedException) or "DATA_PATH" in whole:
        return LakeUnavailable(f"DuckLake refused: {text}.")
    return CatalogBusy(text)
