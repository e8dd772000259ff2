"""A locked-down DuckDB instance, in which a lake's tables go by their declared names."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import duckdb

from pipelines.plane.engines.duckdb import extensions, pushdown
from pipelines.plane.engines.duckdb.spelling import PARQUET_OPTIONS, identifier, literal, type_name
from pipelines.plane.failures import LakeUnavailable, TaskFailed
from pipelines.plane.formats.contract import DuckLakeSnapshot, Scan
from pipelines.plane.formats.ducklake.databases import database_of
from pipelines.plane.orders import Lake
from pipelines.plane.storage import Storage
from pipelines.spec.column_types import parse_type

_DUCKLAKE = "_ducklake"  # no layer can have this name
_ROWS_IN_A_GROUP = 122_880  # DuckDB's share of a file for one thread


def needs_of(scans: Iterable[Scan | None]) -> tuple[bool, DuckLakeSnapshot | None]:
    """The `reads_metadata` and `ducklake` of a Database that can read these."""
    given = [scan for scan in scans if scan]
    snapshots = (scan.ducklake_snapshot for scan in given)
    return any(scan.metadata_url for scan in given), next(filter(None, snapshots), None)


class Database:
    """For one thread at a time. Its settings are a second line of defence: the guard is the first."""

    def __init__(
        self,
        storage: Storage,
        scratch: Path,
        *,
        reads_metadata: bool,
        ducklake: DuckLakeSnapshot | None = None,
        memory_limit_mb: int = 0,
    ) -> None:
        self._storage = storage
        self._has_memory_limit = bool(memory_limit_mb)
        self._views: dict[tuple[str, ...], str] = {}
        # DuckLake's totals for a table can leave out some of its files, whose rows DuckDB would then drop.
        self._always_disabled = {"statistics_propagation"} if ducklake else set()
        self._disabled: set[str] = set()
        self._connection = extensions.connect(temp_directory=str(scratch / f"spill-{id(self)}"))
        if memory_limit_mb:
            self._connection.execute(f"SET memory_limit = '{memory_limit_mb:d}MB'")
        # Loading takes longer than most tasks do, so it is done only for a table that needs it.
        if reads_metadata:
            extensions.load(self._connection, "avro", "iceberg")
        if storage.s3:
            extensions.load(self._connection, "httpfs")
            self._connection.execute(f"CREATE SECRET ({extensions.s3_secret(storage.s3)})")
        if ducklake:
            self._attach(ducklake.lake)
        tables_url = storage.url("tables")
        folders = (storage.address(tables_url), tables_url, str(scratch))
        self._connection.execute(
            "SET GLOBAL TimeZone = 'UTC';"
            "SET GLOBAL Calendar = 'gregorian';"
            f"SET allowed_directories = [{', '.join(map(literal, folders))}];"
            "SET allowed_configs = ['enable_profiling', 'disabled_optimizers'];"
            "SET enable_external_access = false;"
            "SET lock_configuration = true"
        )

    def cursor(self, tables: Mapping[str, Scan]) -> duckdb.DuckDBPyConnection:
        """A session with no variables and no temporary tables, in which `tables` can be read."""
        self.disable_optimizers(())
        paths: dict[tuple[str, ...], str] = {}
        for name, scan in tables.items():
            layer, *schema, table = name.split(".")
            path = (layer, *(schema or ["main"]), table)
            if path in paths:
                raise TaskFailed("sql_refused", f"DuckDB cannot tell {paths[path]} from {name}. Rename one.")
            paths[path] = name
            self._define_view(path, self.select(scan))
        return self._connection.cursor()

    def disable_optimizers(self, optimizers: Iterable[str]) -> None:
        """Until the next cursor is opened."""
        if (wanted := self._always_disabled.union(optimizers)) != self._disabled:
            self._connection.execute(pushdown.disabling(wanted))
            self._disabled = wanted

    def select(self, scan: Scan, *, file_column: str = "") -> str:
        """A statement that reads the scan's rows. A plain scan's can have their file's address too."""
        if scan.metadata_url:
            return f"SELECT * FROM iceberg_scan({literal(self._storage.address(scan.metadata_url))})"
        types = {column.name: type_name(parse_type(column.type)) for column in scan.layout.plan.columns}
        if snapshot := scan.ducklake_snapshot:
            table = ".".join(map(identifier, (_DUCKLAKE, *scan.layout.plan.name.rsplit(".", 1))))
            values = (f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in types.items())
            return f"SELECT {', '.join(values)} FROM {table} AT (VERSION => {snapshot.number:d})"
        if not scan.file_urls:
            types |= {file_column: "VARCHAR"} if file_column else {}
            nulls = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind in types.items())
            return f"SELECT {nulls} WHERE false"
        paths = ", ".join(literal(self._storage.address(url)) for url in scan.file_urls)
        filename = f", filename = {literal(file_column)}" if file_column else ""
        # Given a schema, DuckDB plans without opening a file. It then reads a lone file on one thread,
        # and knows nothing of its values.
        if self._needs_no_schema(scan, types):
            return f"SELECT * FROM read_parquet([{paths}], hive_partitioning = false{filename})"
        # Columns are found by id, so that files written before a column was added or widened still read.
        # DuckLake goes by name for the files that it is given.
        keys = {
            name: literal(name) if scan.format == "ducklake" else scan.layout.field_ids[name].number
            for name in types
        }
        schema = ", ".join(
            f"{keys[name]}: {{name: {literal(name)}, type: {literal(kind)}, default_value: NULL}}"
            for name, kind in types.items()
        )
        # Untold how many rows there are, it would hash a join's larger side.
        return (
            f"SELECT * FROM read_parquet([{paths}], schema = MAP {{{schema}}}, "
            f"explicit_cardinality = {scan.rows}, {PARQUET_OPTIONS}{filename})"
        )

    def close(self) -> None:
        self._connection.close()

    def _needs_no_schema(self, scan: Scan, types: Mapping[str, str]) -> bool:
        """Whether it is one large file of DuckDB's, with exactly the table's columns and none nested."""
        # Each thread holds a row group of what it writes, and cannot spill it.
        if len(scan.file_urls) > 1 or scan.rows <= _ROWS_IN_A_GROUP or self._has_memory_limit:
            return False
        path = literal(self._storage.address(scan.file_urls[0]))
        [_root, *stored] = self._connection.execute(
            f"SELECT name, duckdb_type, field_id FROM parquet_schema({path})"
        ).fetchall()
        [(writer,)] = self._connection.execute(
            f"SELECT created_by FROM parquet_file_metadata({path})"
        ).fetchall()
        declared = [(name, kind, scan.layout.field_ids[name].number) for name, kind in types.items()]
        # Another writer's bounds may not be values of the file, yet they would answer min() and max().
        return stored == declared and str(writer).startswith("DuckDB")

    def _attach(self, lake: Lake) -> None:
        catalog = database_of(lake)
        try:
            catalog.attach(self._connection, _DUCKLAKE, read_only=True)
        except duckdb.Error as error:
            raise LakeUnavailable(f"The lake's catalog does not answer: {catalog.describe(error)}.") from None

    def _define_view(self, path: tuple[str, ...], select: str) -> None:
        if self._views.get(path) == select:
            return
        layer, schema, table = map(identifier, path)
        if not any(known[:2] == path[:2] for known in self._views):
            self._connection.execute(
                f"ATTACH IF NOT EXISTS ':memory:' AS {layer}; CREATE SCHEMA IF NOT EXISTS {layer}.{schema}"
            )
        self._connection.execute(f"CREATE OR REPLACE VIEW {layer}.{schema}.{table} AS {select}")
        self._views[path] = select
