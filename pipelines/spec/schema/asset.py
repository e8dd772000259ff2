"""One asset of a pipeline."""

from datetime import timedelta
from typing import Annotated

from pipelines.spec.materializations import MATERIALIZATIONS
from pipelines.spec.routing import OPERATION_CLASSES
from pipelines.spec.schema.load import Load
from pipelines.spec.schema.scalars import (
    Boolean,
    Duration,
    PositiveDuration,
    ResourceName,
    TableName,
    VolumeName,
    duration,
    number,
    one_of,
    whole_number,
)
from pipelines.spec.schema.shape import Shape
from pipelines.spec.schema.transfer import Export, Extract

MAX_TIMEOUT = timedelta(hours=24)
DIALECTS = ("duckdb", "spark", "snowflake", "bigquery", "postgres")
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
