"""The database that holds a DuckLake's catalog."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

from duckdb import DuckDBPyConnection

from pipelines.plane.engines.duckdb import extensions
from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.orders import Lake
from pipelines.plane.storage import open_storage


class CatalogDatabase(ABC):
    extension: str  # through which DuckDB reaches it
    query_function: str  # which passes a query to it
    prefix = ""  # of the catalog's tables, in its own SQL

    def __init__(self, lake: Lake) -> None:
        self.lake = lake
        self.storage = open_storage(lake)
        # A folder of its own: another tool's CHECKPOINT deletes every file here that DuckLake does not know.
        self.data_path = self.storage.address(self.storage.url("tables", "_ducklake")) + "/"

    @abstractmethod
    def identity(self) -> object:
        """None if there is no catalog. It changes if the catalog must be attached again."""

    @abstractmethod
    def has_table(self, name: str) -> str:
        """A query that returns a row if the catalog has this table."""

    @abstractmethod
    def change(self, cursor: DuckDBPyConnection, alias: str, statement: str) -> None:
        """Run a statement on the catalog's own tables, whose names follow `{catalog}`."""

    @abstractmethod
    def creating(self) -> AbstractContextManager[None]:
        """Within this, attaching the catalog creates it."""

    def forget(self) -> None:
        """After an error, assume nothing about the catalog."""
        return

    def is_out_of_room(self) -> bool:
        """Whether an error may be put down to a full disk."""
        return False

    def turn(self) -> AbstractContextManager[None]:
        """Held for a transaction, where one would otherwise be spoiled by any other."""
        return nullcontext()

    def attach(self, connection: DuckDBPyConnection, alias: str, *, read_only: bool) -> None:
        extensions.load(connection, "ducklake", self.extension)
        address, options = self._address(connection, alias)
        # Otherwise a small file's removal is recorded row by row, and the file stays.
        options += ["READ_ONLY" if read_only else "DATA_INLINING_ROW_LIMIT 0"]
        connection.execute(
            f"ATTACH {literal(f'ducklake:{address}')} AS {identifier(alias)} "
            f"(DATA_PATH {literal(self.data_path)}, {', '.join(options)})"
        )

    def describe(self, error: Exception) -> str:
        """On one line, and with no secret."""
        text = " ".join(str(error).split())
        for secret in self._secrets():
            text = text.replace(secret, "…") if secret else text
        return text[:1000].rstrip(".")

    @abstractmethod
    def _address(self, connection: DuckDBPyConnection, alias: str) -> tuple[str, list[str]]:
        """What to ATTACH, and with which options."""

    def _secrets(self) -> list[str]:
        return [self.lake.s3.secret_access_key, self.lake.s3.session_token] if self.lake.s3 else []


def metadata_alias(alias: str) -> str:
    """The name under which the extension attaches the catalog's database."""
    return f"__ducklake_metadata_{alias}"


@lru_cache(maxsize=64)
def database_of(lake: Lake) -> CatalogDatabase:
    if lake.catalog_url.startswith("sqlite:"):
        from pipelines.plane.formats.ducklake.sqlite import SQLiteDatabase

        return SQLiteDatabase(lake)
    from pipelines.plane.formats.ducklake.postgresql import PostgreSQLDatabase

    return PostgreSQLDatabase(lake)
