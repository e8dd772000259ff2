"""DuckDB with no extension but those that Headrace loads, from its own packages."""

from importlib.resources import files
from urllib.parse import urlsplit

import duckdb

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.orders import S3Access


def connect(temp_directory: str) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            # The cache goes by path, and `files/a.parquet` is another file in each pipeline.
            "enable_external_file_cache": False,
            "temp_directory": temp_directory,
        }
    )


def load(connection: duckdb.DuckDBPyConnection, *extensions: str) -> None:
    for extension in extensions:
        folder = files(f"duckdb_extension_{extension}") / "extensions" / f"v{duckdb.__version__}"
        connection.execute(f"LOAD {literal(str(folder / f'{extension}.duckdb_extension'))}")


def s3_secret(access: S3Access) -> str:
    """The options of CREATE SECRET."""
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
    return "TYPE s3, " + ", ".join(f"{name} {literal(value)}" for name, value in settings.items())
