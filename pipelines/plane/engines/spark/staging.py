"""Rows into Parquet files, written by the executors with Iceberg's own writer.

Spark's writer gives no field id to a list's element, or to a map's key and value.
"""

import uuid
from dataclasses import replace
from pathlib import Path

from pyspark.sql import DataFrame

from pipelines.plane.engines.contract import FILE_BYTES
from pipelines.plane.engines.spark import stand_ins
from pipelines.plane.engines.spark.runtime import Runtime
from pipelines.plane.engines.spark.scratch import Scratch
from pipelines.plane.formats.contract import Layout, StagedFile

_PROPERTIES = {
    "write.target-file-size-bytes": str(FILE_BYTES),
    "write.parquet.row-group-size-bytes": str(FILE_BYTES // 2),
    "write.parquet.compression-codec": "snappy",  # as DuckDB's, so that a file holds as many rows
    "write.metadata.metrics.default": "none",  # the committer takes bounds from each file's footer
    "write.spark.fanout.enabled": "false",  # one file open at a time, however many partitions there are
}
# Keeps a partition's value, which may be any text of any length, out of the files' paths.
_NO_VALUES_IN_PATHS = {
    "write.object-storage.enabled": "true",
    "write.object-storage.partitioned-paths": "false",
}


def write(
    runtime: Runtime, scratch: Scratch, rows: DataFrame, layout: Layout, *, is_small: bool
) -> tuple[StagedFile, ...]:
    """`rows` has the table's columns. What a failed write leaves goes with the scratch folder."""
    plan, storage = layout.plan, scratch.storage
    folder = scratch.new_folder()
    # An object cannot be moved, so on S3 it is written where it will stay.
    location = f"{layout.data_url}/{uuid.uuid4().hex}" if storage.s3 else folder
    distribution = "hash" if plan.partition_by else "range" if plan.sort_by else "none"
    if is_small:
        rows, distribution = rows.coalesce(1), "none"
    elif distribution == "none":
        rows = rows.hint("rebalance")  # or every task leaves a file, however few rows it has
    properties = {
        **_PROPERTIES,
        **(_NO_VALUES_IN_PATHS if plan.partition_by else {}),
        "write.distribution-mode": distribution,
        "write.data.path": location,
        **({"write.metadata.path": f"{folder}/metadata"} if storage.s3 else {}),
    }
    scratch.folders.add(location)
    runtime.append(rows, stand_ins.empty(scratch, layout, folder, location, properties))
    [committed] = (
        name
        for name in storage.names_in(f"{folder}/metadata")
        if name.endswith(".metadata.json") and name != stand_ins.FIRST_VERSION
    )
    files = stand_ins.files_of(scratch, f"{folder}/metadata/{committed}", len(plan.partition_by))
    scratch.folders.remove(location)
    return tuple(files) if storage.s3 else _moved(scratch, files, layout.data_url)


def _moved(scratch: Scratch, files: list[StagedFile], data_url: str) -> tuple[StagedFile, ...]:
    storage, prefix = scratch.storage, uuid.uuid4()
    moved = tuple(replace(file, url=f"{data_url}/{prefix}-{n}.parquet") for n, file in enumerate(files))
    storage.make_folder(data_url)
    try:
        for file, placed in zip(files, moved, strict=True):
            # Hadoop spells the address as file:/path.
            Path(file.url.removeprefix("file:")).rename(storage.address(placed.url))
    except OSError:
        storage.delete(file.url for file in moved)
        raise
    return moved
