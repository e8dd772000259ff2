"""A catalog in PostgreSQL: a schema for each environment."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from duckdb import DuckDBPyConnection
from psycopg.conninfo import make_conninfo
from sqlalchemy import make_url

from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.failures import LakeUnavailable
from pipelines.plane.formats.contract import CatalogBusy
from pipelines.plane.formats.ducklake.databases import CatalogDatabase, metadata_alias
from pipelines.plane.orders import Lake

FROZEN_AFTER = "10s"
_LONGEST_NAME = 63
# A transaction must end before the snapshot that it began with can expire.
_OPTIONS = "-c idle_in_transaction_session_timeout=30min -c lock_timeout=15s"

_TRIGGERS = """
-- A writer frozen in mid-commit holds the next snapshot's number, which its rescuer needs. The limit starts
-- here, since a transaction is rightly idle for longer while DuckDB reads files.
CREATE FUNCTION headrace_limit_idling() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '{frozen_after}', true);
    RETURN NULL;
END $$;
CREATE TRIGGER headrace_limit_idling BEFORE INSERT OR DELETE ON ducklake_snapshot
EXECUTE FUNCTION headrace_limit_idling();

-- The extension retries a commit on top of others unless it sees a conflict. It sees none between replacing
-- a table and inserting into it, and none with a snapshot that has expired.
CREATE FUNCTION headrace_refuse_stale() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    began bigint := NEW.commit_extra_info::json ->> 'after';
    changed text := ':(' || (NEW.commit_extra_info::json ->> 'tables') || ')(,|$)';
BEGIN
    IF NOT EXISTS (SELECT FROM ducklake_snapshot WHERE snapshot_id = began)
        OR EXISTS (SELECT FROM ducklake_snapshot_changes WHERE snapshot_id > began AND changes_made ~ changed)
    THEN
        RAISE 'the table has changed since it was loaded';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER headrace_refuse_stale BEFORE INSERT ON ducklake_snapshot_changes
FOR EACH ROW WHEN (NEW.author = 'headrace') EXECUTE FUNCTION headrace_refuse_stale();
"""


class PostgreSQLDatabase(CatalogDatabase):
    extension = "postgres_scanner"
    query_function = "postgres_query"

    def __init__(self, lake: Lake) -> None:
        super().__init__(lake)
        url = make_url(lake.catalog_url)
        settings: dict[str, Any] = {
            "connect_timeout": 5,
            **url.translate_connect_args(username="user", database="dbname"),
            **url.query,
        }
        settings["options"] = f"{_OPTIONS} {settings.get('options', '')}".strip()
        self._password = str(settings.pop("password", ""))
        self._conninfo = make_conninfo(**settings)
        self._schema = _schema_name(lake.catalog_name)
        self.prefix = f"{identifier(self._schema)}."
        self._is_found = False

    def identity(self) -> object:
        if not self._is_found:
            with self._connect() as connection:
                self._is_found = self._is_complete(connection)
        return self._schema if self._is_found else None

    def forget(self) -> None:
        self._is_found = False

    def has_table(self, name: str) -> str:
        return f"SELECT 1 WHERE to_regclass({literal(self.prefix + identifier(name))}) IS NOT NULL"

    def change(self, cursor: DuckDBPyConnection, alias: str, statement: str) -> None:
        # In one round trip, so that no freeze can leave its rows locked.
        arguments = map(literal, (metadata_alias(alias), statement.replace("{catalog}", self.prefix)))
        cursor.execute(f"CALL postgres_execute({', '.join(arguments)}, use_transaction => false)")

    @contextmanager
    def creating(self) -> Iterator[None]:
        """A race between two creators fails one of them, which tries again."""
        with self._connect() as connection:
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(self._schema)}".encode())
        yield
        with self._connect() as connection:
            if not self._is_complete(connection):
                triggers = _TRIGGERS.format(frozen_after=FROZEN_AFTER)
                connection.execute(f"SET search_path = {identifier(self._schema)}; {triggers}".encode())

    def _is_complete(self, connection: psycopg.Connection) -> bool:
        last_made = f"{self.prefix}headrace_refuse_stale"
        return connection.execute("SELECT 1 WHERE to_regproc(%s) IS NOT NULL", [last_made]).rowcount == 1

    @contextmanager
    def _connect(self) -> Iterator[psycopg.Connection]:
        try:
            with psycopg.connect(self._conninfo, password=self._password or None, autocommit=True) as opened:
                yield opened
        except psycopg.errors.InsufficientPrivilege as error:
            raise LakeUnavailable(
                f"DuckLake needs the schema {self._schema}: {self.describe(error)}. "
                "Grant Headrace's role CREATE on the database."
            ) from None
        except psycopg.Error as error:
            raise CatalogBusy(self.describe(error)) from None

    def _address(self, connection: DuckDBPyConnection, alias: str) -> tuple[str, list[str]]:
        # Even with no password: given no secret, the extension looks for one on disk, and fails.
        secret, schema = f"{alias}_catalog", literal(self._schema)
        password = f", PASSWORD {literal(self._password)}" if self._password else ""
        connection.execute(f"CREATE SECRET {secret} (TYPE postgres{password})")
        options = [f"METADATA_SCHEMA {schema}", f"META_SCHEMA {schema}", f"META_SECRET {literal(secret)}"]
        return f"postgres:{self._conninfo}", options

    def _secrets(self) -> list[str]:
        return [self._password, *super()._secrets()]


def _schema_name(catalog_name: str) -> str:
    name = f"ducklake.{catalog_name}"
    if len(name.encode()) <= _LONGEST_NAME:
        return name
    # PostgreSQL would cut it short, and two environments could then share a catalog.
    start = name.encode()[: _LONGEST_NAME - 13].decode(errors="ignore")
    return f"{start}.{hashlib.sha256(name.encode()).hexdigest()[:12]}"
