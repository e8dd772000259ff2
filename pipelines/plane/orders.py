"""What the control plane and the data plane say to each other."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from pipelines.spec.partitions import partitions_of
from pipelines.spec.plans import (
    AssetPlan,
    CheckPlan,
    Column,
    Frozen,
    ParameterType,
    PartitionsPlan,
    QualityPolicy,
    Surroundings,
)


class S3Access(Frozen):
    access_key_id: str
    secret_access_key: str = Field(repr=False)
    session_token: str = Field("", repr=False)
    region: str = "us-east-1"
    endpoint_url: str = ""  # empty for Amazon's own


class Lake(Frozen):
    """One environment's tables: a catalog of its own, and a storage prefix of its own."""

    catalog_name: str
    catalog_url: str = Field(repr=False)  # an SQLAlchemy URL, perhaps with a password
    storage_url: str
    s3: S3Access | None = None


VariableType = ParameterType | Literal["local_timestamp"]
_COLUMN_TYPES: dict[VariableType, str] = {
    "enum": "string",
    "decimal": "decimal(38,9)",
    "timestamp": "timestamptz",
    "local_timestamp": "timestamp",
}


class BoundValue(Frozen):
    name: str
    type: VariableType
    value: str | None  # in the type's spelling; None is NULL
    source: Literal["given", "default", "unset"] = "given"

    @property
    def column_type(self) -> str:
        return _COLUMN_TYPES.get(self.type, self.type)

    @property
    def is_secret(self) -> bool:
        """A default is in git, for anyone to read."""
        return self.value is not None and self.source == "given"


class PartitionOrder(Frozen):
    """A static partition has only its key. The table's first `partitionBy` column holds it."""

    key: str
    column: str = ""
    timezone: str = "UTC"
    start: datetime | None = None  # on that zone's clock
    end: datetime | None = None

    @classmethod
    def of(cls, plan: PartitionsPlan | None, key: str) -> Self | None:
        """None for a pipeline without partitions."""
        if plan is None:
            return None
        bounds = partitions_of(plan).bounds(key)
        return cls(
            key=key,
            column=plan.column,
            timezone=plan.timezone,
            start=bounds.start.replace(tzinfo=None) if bounds else None,
            end=bounds.end.replace(tzinfo=None) if bounds else None,
        )


class Compute(Frozen):
    """What a worker has to run tasks with."""

    memory_limit_mb: int = 0  # for one task's engine; 0 leaves it to the engine
    has_spark: bool = False
    spark_url: str = Field("", repr=False)  # sc:// or spark://; empty for a local session
    spark_jars: str = ""  # a folder; empty to fetch them from Maven Central
    jar_cache: str = ""  # where fetched jars are kept
    spark_above_bytes: int = 0  # of input, past which Spark is preferred; 0 is never


class Site(Frozen):
    """What a worker knows that the declarations of volumes and connections leave open."""

    environment: str = ""
    project_folder: str = ""  # where a relative path starts; empty for a project that follows git
    reserved: dict[str, str] = {}  # the folders and s3:// URLs that must stay out of reach, by what they are
    s3: S3Access | None = None


class Arrivals(Frozen):
    """The batch of files that started a run. A load from that volume leaves later arrivals alone."""

    volume: str
    paths: tuple[str, ...]  # below incoming/
    is_exclusive: bool = False  # the parameters describe its one file, so no other may be loaded with them


class TaskOrder(Frozen):
    lake: Lake
    task_id: str  # the commit's marker: the same for every attempt of the task
    run_id: str
    asset: AssetPlan
    parameters: tuple[BoundValue, ...] = ()
    platform_variables: tuple[BoundValue, ...] = ()  # the rl_ names; unlike parameters, they may be logged
    data_files: dict[str, str] = {}
    format: str = "iceberg"
    engine_pin: str = ""
    partition: PartitionOrder | None = None
    run_started_at: datetime | None = None
    on_quality_failure: QualityPolicy = "block_all"
    compute: Compute = Compute()
    surroundings: Surroundings = Surroundings()
    site: Site = Site()
    secrets: dict[str, str] = Field({}, repr=False)  # of the asset, by secretRef; never stored
    arrivals: Arrivals | None = None
    first_run_id: str = ""  # of a repair: the run that its line of repairs began with
    fixed_time: datetime | None = None  # a test case's, by which freshness is judged in place of the clock
    is_export: bool = False  # the task delivers the asset's table, and writes nothing to the lake


class Lease(Frozen):
    """The answer to a writer that has loaded its table and asks whether it may commit."""

    held: bool
    finished_tasks: tuple[str, ...] = ()  # of the markers on the table, those that may now be pruned


class CheckResult(Frozen):
    name: str
    type: str
    severity: str
    passed: bool
    figure: float | None  # failing rows, the newest row's age in seconds, or the stability index
    summary: str  # the figure in words
    sample_columns: tuple[str, ...] = ()
    sample_rows: tuple[tuple[str | None, ...], ...] = ()

    @classmethod
    def of(cls, check: CheckPlan, passed: bool, figure: float | None, summary: str) -> Self:
        declared = check.model_dump(include={"name", "type", "severity"})
        return cls(**declared, passed=passed, figure=figure, summary=summary)

    def without_sample(self) -> Self:
        return self.model_copy(update={"sample_columns": (), "sample_rows": ()})


class Findings(Frozen):
    """What a task's checks found. It travels in the commit's marker, and so holds no rows."""

    run_id: str
    checks: tuple[CheckResult, ...] = ()
    quarantined_rows: int = 0
    # Their files, each with its rows and bytes, which join the quarantine table once the commit has landed.
    quarantine_files: tuple[tuple[str, int, int], ...] = ()


class LoadRecord(Frozen):
    """What a load read. Like `Findings`, it travels in the marker and names files to publish after it."""

    run_id: str
    files: int
    read: int
    filtered: int
    rejected: int
    # By audit table: each staged file, with its rows and bytes.
    audit_files: dict[str, tuple[tuple[str, int, int], ...]] = {}


class Receipt(Frozen):
    """Proof that a task's write landed."""

    rows: int
    commit_id: str
    findings: Findings | None = None
    load: LoadRecord | None = None


class Outcome(Frozen):
    """How an attempt ended, as its runner saw it.

    Unless it succeeded or `is_unwritten`, the write may still have landed: ask `lakehouse.settle`.
    """

    status: Literal["succeeded", "failed", "stopped"]
    receipt: Receipt | None = None
    error_class: str = ""
    message: str = ""  # never holds a parameter's value
    sql_line: int | None = None  # counted from the first line of the statement or the script
    is_unwritten: bool = False  # it needs no fence, which a full disk could not take
    engine: str = ""
    engine_reason: str = ""
    checks: tuple[CheckResult, ...] = ()
    bytes_scanned: int | None = None
    bytes_written: int | None = None
    cpu_core_seconds: float | None = None
    peak_memory_bytes: int | None = None
    spill_bytes: int | None = None


class TableState(Frozen):
    columns: tuple[Column, ...]
    rows: int
    size_bytes: int
    written_at: datetime | None  # None until the first write
    run_id: str  # the run that wrote last
    location: str
    format: str = "iceberg"
