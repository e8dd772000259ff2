"""One asset of a pipeline."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from pipelines.spec.materializations import MATERIALIZATIONS
from pipelines.spec.routing import OPERATION_CLASSES
from pipelines.spec.schema.scalars import (
    Boolean,
    Duration,
    Pattern,
    PositiveDuration,
    ResourceName,
    TableName,
    VolumeName,
    duration,
    matching,
    number,
    one_of,
    whole_number,
)
from pipelines.spec.schema.shape import Shape

MAX_TIMEOUT = timedelta(hours=24)
DIALECTS = ("duckdb", "spark", "snowflake", "bigquery", "postgres")
FILE_FORMATS = ("csv", "json", "jsonl", "xml", "parquet", "xlsx", "fixed")
# For each type of check, the keys that it needs and those that it may also take.
CHECK_KEYS = {
    "not_null": (("column",), ()),
    "unique": ((), ("column", "columns")),
    "range": (("column",), ("min", "max")),
    "referential_integrity": (("column", "references"), ()),
    "freshness": (("column", "maxAge"), ()),
    "distribution_stability": (("column", "maxShift"), ()),
    "expression": (("sql",), ()),
}


class Retries(Shape):
    """A field left out takes the default of `plans.RetryPolicy`."""

    max_attempts: Annotated[int, whole_number(1, 10)] | None = None
    initial_interval: Duration | None = None
    multiplier: Annotated[float, number(1)] | None = None
    max_interval: Duration | None = None
    jitter: Annotated[float, number(0, 1)] | None = None
    retry_on_timeout: Boolean | None = None


class Check(Shape):
    REQUIRED = ("type",)

    type: Annotated[str, one_of(CHECK_KEYS, "check-unknown")] = ""
    name: str = ""
    severity: Annotated[str, one_of(("error", "warn"))] = "error"
    column: str = ""
    columns: tuple[str, ...] = ()
    min: str | None = None
    max: str | None = None
    references: str = ""
    max_age: PositiveDuration | None = None
    max_shift: Annotated[float, number(0)] | None = None
    sql: str = ""


class CodeReads(Shape):
    tables: tuple[TableName, ...] = ()
    volumes: tuple[VolumeName, ...] = ()


class Code(Shape):
    reads: CodeReads | None = None
    connections: tuple[ResourceName, ...] = ()
    retry_safe: Boolean = False
    deterministic: Boolean = False
    runtime: Annotated[str, one_of(("function", "pod"), "code-step-runtime")] = ""


class LoadOptions(Shape):
    separator: str | None = None
    quote: str | None = None
    header: Boolean | None = None
    skip: Annotated[int, whole_number(0)] | None = None
    encoding: str | None = None
    decimal_separator: Annotated[str, one_of((".", ","))] | None = None
    date_format: str | None = None
    row_tag: str | None = None
    sheet: str | None = None


class LoadColumn(Shape):
    REQUIRED = ("name",)

    name: str = ""
    source: str = Field("", alias="from")
    trim: Boolean = False
    pattern: Pattern | None = None
    privacy: str = ""
    default: str | None = None
    script: str = ""


class Load(Shape):
    REQUIRED = ("volume",)

    volume: VolumeName = ""
    pattern: Pattern | None = None
    format: Annotated[str, one_of(FILE_FORMATS)] = ""
    options: LoadOptions | None = None
    columns: tuple[LoadColumn, ...] = ()
    filter: str = ""
    max_rejected: Annotated[
        str,
        matching(r"[0-9]{1,18}|(100|[0-9]{1,2}(\.[0-9]+)?)%", "wrong-type", "Write a count, or 0% to 100%."),
    ] = "10%"


class Extract(Shape):
    REQUIRED = ("connection",)

    connection: ResourceName = ""
    table: str = ""
    query: str = ""
    cursor: str = ""


class Export(Shape):
    volume: VolumeName = ""
    format: Annotated[str, one_of(FILE_FORMATS)] = ""
    connection: ResourceName = ""
    table: str = ""


class Asset(Shape):
    REQUIRED = ("name", "materialization")

    name: TableName = ""
    sql: str | None = None
    sql_file: str | None = None
    python_file: str | None = None
    code: Code | None = None
    load: Load | None = None
    extract: Extract | None = None
    export: Export | None = None
    dialect: Annotated[str, one_of(DIALECTS)] = "duckdb"
    flow: str | None = None
    materialization: Annotated[str, one_of(MATERIALIZATIONS, "materialization-unknown")] = ""
    unique_key: tuple[str, ...] = ()
    order_by: str = ""
    delete_column: str = ""
    depends_on: tuple[str, ...] = ()
    operation_class: Annotated[str, one_of(OPERATION_CLASSES, "operation-class-unknown")] = ""
    rules: tuple[str, ...] = ()
    timeout: Annotated[timedelta, duration(allow_zero=False, longest=MAX_TIMEOUT)] | None = None
    retries: Retries | None = None
    checks: tuple[Check, ...] = ()
