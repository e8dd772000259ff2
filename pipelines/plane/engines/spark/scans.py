"""The rows of exactly one version of a table, or of just some of its files."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from pipelines.plane.engines.contract import aliased
from pipelines.plane.engines.spark import stand_ins
from pipelines.plane.engines.spark.runtime import Runtime
from pipelines.plane.engines.spark.scratch import Scratch
from pipelines.plane.engines.spark.spelling import identifier, type_name
from pipelines.plane.formats.contract import Layout, Scan
from pipelines.spec.column_types import parse_type

FILE_COLUMN = "headrace file"


class Scans:
    def __init__(self, spark: SparkSession, runtime: Runtime, scratch: Scratch) -> None:
        self._spark = spark
        self._runtime = runtime
        self._scratch = scratch
        self._opened: dict[tuple[str, tuple[str, ...]], DataFrame] = {}

    def rows(self, scan: Scan, *, with_file: bool = False) -> DataFrame:
        columns = scan.layout.plan.columns
        if scan.is_empty:
            values = [f"CAST(NULL AS {type_name(parse_type(column.type))})" for column in columns]
            table, file = self._spark.sql("SELECT 1 WHERE false"), "''"
        else:
            values = (
                [*aliased(columns)] if _needs_stand_in(scan) else [identifier(each.name) for each in columns]
            )
            table, file = self._open(scan), "_file"
        named = (
            f"{value} AS {identifier(column.name)}" for value, column in zip(values, columns, strict=True)
        )
        return table.selectExpr(*named, *([f"{file} AS {identifier(FILE_COLUMN)}"] if with_file else []))

    def _open(self, scan: Scan) -> DataFrame:
        key, url = (scan.version_url, scan.file_urls), scan.version_url
        if key not in self._opened:
            if _needs_stand_in(scan):
                files = {file.url: file for file in stand_ins.files_of(self._scratch, url)}
                wanted = (files[each] for each in scan.file_urls)
                url = stand_ins.holding(self._scratch, _by_alias(scan.layout), wanted)
            self._opened[key] = self._runtime.read(url)
        return self._opened[key]


def _needs_stand_in(scan: Scan) -> bool:
    """Iceberg keeps names such as _file and _deleted for itself, and reads no table that has one."""
    has_such_a_name = any(column.name.startswith("_") for column in scan.layout.plan.columns)
    return scan.is_partial or (has_such_a_name and scan.is_plain)


def _by_alias(layout: Layout) -> Layout:
    columns = aliased(layout.plan.columns)
    renamed = tuple(column.model_copy(update={"name": alias}) for alias, column in columns.items())
    return replace(
        layout,
        plan=layout.plan.model_copy(update={"columns": renamed, "partition_by": (), "sort_by": ()}),
        field_ids={alias: layout.field_ids[column.name] for alias, column in columns.items()},
    )
