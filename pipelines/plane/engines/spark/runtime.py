"""Iceberg's Spark runtime, pointed at a table by its metadata file. Spark never sees the real catalog."""

import uuid
from contextlib import suppress
from typing import Protocol

from pyspark.sql import DataFrame, SparkSession

from pipelines.plane.engines.spark.errors import SPARK_ERRORS
from pipelines.plane.engines.spark.spelling import literal
from pipelines.plane.orders import S3Access

# Iceberg's own 4 MB would give a task to every few small files, and so as many small files again.
_FILE_OPEN_COST = "65536"


class Runtime(Protocol):
    def read(self, metadata_url: str) -> DataFrame: ...

    def append(self, rows: DataFrame, metadata_url: str) -> None:
        """The table's next metadata file then lies beside that one."""

    def close(self) -> None: ...


def settings_for(s3: S3Access | None) -> dict[str, str]:
    if s3 is None:
        # The catalog through which Iceberg opens a path. Left alone, it would look for a Hive metastore.
        return _catalog("default_iceberg", {"catalog-impl": "org.apache.iceberg.inmemory.InMemoryCatalog"})
    properties = {
        "type": "jdbc",
        "uri": "jdbc:derby:memory:headrace;create=true",
        "warehouse": "unused",
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "client.region": s3.region,
        "s3.access-key-id": s3.access_key_id,
        "s3.secret-access-key": s3.secret_access_key,
        "s3.session-token": s3.session_token,
        "s3.endpoint": s3.endpoint_url,
        "s3.path-style-access": "true" if s3.endpoint_url else "",
    }
    return _catalog("headrace_lake", {name: value for name, value in properties.items() if value})


def _catalog(name: str, properties: dict[str, str]) -> dict[str, str]:
    prefix = f"spark.sql.catalog.{name}"
    named = {f"{prefix}.{key}": value for key, value in properties.items()}
    return {prefix: "org.apache.iceberg.spark.SparkCatalog", **named}


class InFolder:
    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def read(self, metadata_url: str) -> DataFrame:
        return self._spark.read.format("iceberg").option("file-open-cost", _FILE_OPEN_COST).load(metadata_url)

    def append(self, rows: DataFrame, metadata_url: str) -> None:
        rows.write.format("iceberg").mode("append").save(metadata_url.rpartition("/metadata/")[0])

    def close(self) -> None:
        return


class OnS3:
    """A path is opened through Hadoop, which would keep one session's keys for all, and needs 600 MB of jars.

    So each table is registered in a catalog in the driver's memory, whose keys are the session's own.
    """

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark
        self._tables: list[str] = []

    def read(self, metadata_url: str) -> DataFrame:
        return self._spark.read.option("file-open-cost", _FILE_OPEN_COST).table(self._register(metadata_url))

    def append(self, rows: DataFrame, metadata_url: str) -> None:
        rows.writeTo(self._register(metadata_url)).append()

    def close(self) -> None:
        with suppress(*SPARK_ERRORS):
            for table in self._tables:
                self._spark.sql(f"DROP TABLE {table}")  # without PURGE, this touches no file

    def _register(self, metadata_url: str) -> str:
        table = f"headrace_lake.tables.t{uuid.uuid4().hex}"
        self._spark.sql(f"CALL headrace_lake.system.register_table('{table}', {literal(metadata_url)})")
        self._tables.append(table)
        return table
