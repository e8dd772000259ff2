"""A locked-down DuckDB instance, in which a lake's tables go by their declared names."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import duckdb

from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Scan
from pipelines.plane.orders import S3Access
from pipelines.plane.storage import Storage
from pipelines.spec.column_types import parse_type


class Database:
    """For one thread at a time. Its settings are a second line of defence: the guard is the first."""

    def __init__(
        self, storage: Storage, scratch: Path, *, reads_metadata: bool, memory_limit_mb: int = 0
    ) -> None:
        self._storage = storage
        self._views: dict[tuple[str, ...], str] = {}
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_community_extensions": False,
                "allow_persistent_secrets": False,
                "python_enable_replacements": False,
                # The cache goes by path, and `files/a.parquet` is another file in each pipeline.
                "enable_external_file_cache": False,
                "temp_directory": str(scratch / f"spill-{id(self)}"),
            }
        )
        if memory_limit_mb:
            self._connection.execute(f"SET memory_limit = '{memory_limit_mb:d}MB'")
        # Loading takes longer than most tasks do, so it is done only for a table that needs it.
        if reads_metadata:
            self._load("avro")
            self._load("iceberg")
        if storage.s3:
            self._load("httpfs")
            self._connection.execute(_s3_secret(storage.s3))
        tables_url = storage.url("tables")
        folders = (storage.address(tables_url), tables_url, str(scratch))
        self._connection.execute(
            "SET GLOBAL TimeZone = 'UTC';"
            "SET GLOBAL Calendar = 'gregorian';"
            f"SET allowed_directories = [{', '.join(map(literal, folders))}];"
            "SET allowed_configs = ['enable_profiling'];"
            "SET enable_external_access = false;"
            "SET lock_configuration = true"
        )

    def cursor(self, tables: Mapping[str, Scan]) -> duckdb.DuckDBPyConnection:
        """A session with no variables and no temporary tables, in which `tables` can be read."""
        paths: dict[tuple[str, ...], str] = {}
        for name, scan in tables.items():
            layer, *schema, table = name.split(".")
            path = (layer, *(schema or ["main"]), table)
            if path in paths:
                raise TaskFailed("sql_refused", f"DuckDB cannot tell {paths[path]} from {name}. Rename one.")
            paths[path] = name
            self._define_view(path, self.select(scan))
        return self._connection.cursor()

    def select(self, scan: Scan, *, file_column: str = "") -> str:
        """A statement that reads the scan's rows. A plain scan's can have their file's address too."""
        if scan.metadata_url:
            return f"SELECT * FROM iceberg_scan({literal(self._storage.address(scan.metadata_url))})"
        types = {column.name: type_name(parse_type(column.type)) for column in scan.layout.plan.columns}
        if not scan.file_urls:
            types |= {file_column: "VARCHAR"} if file_column else {}
            nulls = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind in types.items())
            return f"SELECT {nulls} WHERE false"
        # Columns are found by id, so that files written before a column was added or widened still read.
        schema = ", ".join(
            f"{scan.layout.field_ids[name].number}: "
            f"{{name: {literal(name)}, type: {literal(kind)}, default_value: NULL}}"
            for name, kind in types.items()
        )
        paths = ", ".join(literal(self._storage.address(url)) for url in scan.file_urls)
        filename = f", filename = {literal(file_column)}" if file_column else ""
        # Given a schema, DuckDB plans without opening a file: untold, it would hash a join's larger side.
        return (
            f"SELECT * FROM read_parquet([{paths}], schema = MAP {{{schema}}}, "
            f"explicit_cardinality = {scan.rows}, hive_partitioning = false{filename})"
        )

    def close(self) -> None:
        self._connection.close()

    def _load(self, extension: str) -> None:
        folder = files(f"duckdb_extension_{extension}") / "extensions" / f"v{duckdb.__version__}"
        self._connection.execute(f"LOAD {literal(str(folder / f'{extension}.duckdb_extension'))}")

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


def _s3_secret(access: S3Access) -> str:
    settings = {
        "KEY_ID": access.access_key_id,
        "SECRET": access.secret_access_key,
        "SESSION_TOKEN": access.session_token,
        "REGION": access.region,
    }
    if access.endpoint_url:
        endpoint = urlsplit(access.endpoint_url)
        use_ssl = str(endpoint.scheme == "https")
        settings |= {"ENDPOINT": endpoint.netloc, "URL_STYLE": "path", "USE_SSL": use_ssl}
    options = ", ".join(f"{name} {literal(value)}" for name, value in settings.items())
    return f"CREATE SECRET (TYPE s3, {options})"
