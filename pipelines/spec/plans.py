"""A project once it is validated: every default filled in and every reference resolved.

Plans are stored as JSON with each revision, and a run executes the plan it was started with. A field added
here needs a default, so that plans already stored still load.
"""

from datetime import date, timedelta
from typing import Literal

from pipelines.spec.frozen import Frozen as Frozen
from pipelines.spec.load_plans import LoadPlan
from pipelines.spec.transfer_plans import ExportPlan, ExtractPlan

ParameterType = Literal["string", "integer", "decimal", "boolean", "date", "timestamp", "enum"]
QualityPolicy = Literal["block_all", "publish_passing_quarantine_failing", "publish_all_and_alert"]
FileRole = Literal["design", "flow", "sql", "python", "scala", "other"]


class Column(Frozen):
    name: str
    type: str  # canonical, as `column_types.parse_type` reads and prints it
    required: bool = False
    description: str = ""


class PartitionField(Frozen):
    column: str
    transform: Literal["identity", "year", "month", "day", "hour"] = "identity"


class TablePlan(Frozen):
    name: str
    columns: tuple[Column, ...]
    description: str = ""
    partition_by: tuple[PartitionField, ...] = ()
    sort_by: tuple[str, ...] = ()
    format: str = "iceberg"

    def column(self, name: str) -> Column | None:
        """Engines match names without regard to case."""
        return next((column for column in self.columns if column.name.lower() == name.lower()), None)


class RetryPolicy(Frozen):
    max_attempts: int = 1
    initial_interval: timedelta = timedelta(seconds=30)
    multiplier: float = 2
    max_interval: timedelta = timedelta(minutes=10)
    jitter: float = 0.2
    retry_on_timeout: bool = False


class Parameter(Frozen):
    """Defaults and bounds are text in the type's spelling, as they were declared."""

    name: str
    type: ParameterType
    description: str = ""
    required: bool = False
    default: str | None = None
    max_length: int | None = None
    pattern: str | None = None
    min: str | None = None
    max: str | None = None
    scale: int | None = None
    values: tuple[str, ...] = ()


class CheckPlan(Frozen):
    name: str  # as declared, or made from its type and columns
    type: str
    severity: Literal["error", "warn"] = "error"
    columns: tuple[str, ...] = ()
    min: str | None = None
    max: str | None = None
    referenced_table: str = ""
    referenced_column: str = ""
    max_age: timedelta | None = None
    max_shift: float | None = None
    sql: str = ""


class CodePlan(Frozen):
    """What a Python step declares. The tables that it may read are its asset's `reads`."""

    file: str  # relative to the pipeline's folder
    source: str
    connections: tuple[str, ...] = ()
    retry_safe: bool = False
    deterministic: bool = False
    runtime: Literal["function", "pod"] = "function"


class AssetPlan(Frozen):
    name: str
    sql: str
    materialization: str
    operation_class: str
    sql_file: str = ""  # relative to the pipeline's folder; empty for inline SQL
    unique_key: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()  # `dependsOn`, plus the pipeline's other assets that it reads
    reads: tuple[str, ...] = ()  # every table that it reads
    rules: tuple[str, ...] = ()
    timeout: timedelta = timedelta(hours=1)
    retries: RetryPolicy = RetryPolicy()
    table: TablePlan | None = None  # None in quick-start mode, where the result decides the columns
    dialect: str = "duckdb"  # of `sql`, and of the checks' expressions
    order_by: str = ""
    delete_column: str = ""
    checks: tuple[CheckPlan, ...] = ()
    volumes: tuple[str, ...] = ()  # every volume that it reads
    code: CodePlan | None = None  # for a Python step, whose `sql` is empty
    load: LoadPlan | None = None  # likewise
    extract: ExtractPlan | None = None  # likewise
    export: ExportPlan | None = None

    @property
    def is_sql(self) -> bool:
        return not (self.code or self.load or self.extract)

    @property
    def repeats_rows(self) -> bool:
        """Whether running it again adds its rows again. A load and a cursor remember what they have read."""
        return self.materialization == "append" and not (self.load or (self.extract and self.extract.cursor))

    @property
    def connections(self) -> tuple[str, ...]:
        named = (transfer.connection for transfer in (self.extract, self.export) if transfer)
        return (*(self.code.connections if self.code else ()), *filter(None, named))


class ListedFile(Frozen):
    path: str  # relative to the pipeline's folder
    role: FileRole
    size_bytes: int
    sha256: str
    used_by: tuple[str, ...] = ()
    problem: str = ""
    generated_from: str = ""


class Listing(Frozen):
    digest: str
    files: tuple[ListedFile, ...] = ()
    warnings: tuple[str, ...] = ()


class SchedulePlan(Frozen):
    cron: str
    timezone: str = "UTC"
    paused: bool = False
    catchup: str = "latest"
    overlap: str = "skip"
    max_concurrent_runs: int = 1
    max_queued_runs: int = 20
    jitter: timedelta = timedelta()


class PartitionsPlan(Frozen):
    kind: str
    granularity: str = ""
    start: date | None = None
    timezone: str = "UTC"
    column: str = ""
    values: tuple[str, ...] = ()
    depends_on_past: bool = False


class AutomationPlan(Frozen):
    condition: str
    watches: tuple[str, ...]
    watches_defaulted: bool = False  # the declaration names no table, so these are the pipeline's sources
    debounce: timedelta = timedelta(minutes=5)
    max_wait: timedelta | None = None


class WebhookPlan(Frozen):
    name: str
    pointers: dict[str, str] = {}  # where in the sender's body each of these parameters is read
    constants: dict[str, str] = {}
    starts_per_hour: int = 30
    active_runs: int = 5


class StorageRulePlan(Frozen):
    name: str
    volume: str
    pipeline: str
    pattern: str | None = None  # of a file's whole name; None is any
    quiet: timedelta = timedelta(seconds=30)
    max_files: int = 100
    max_wait: timedelta = timedelta(minutes=10)
    pointers: dict[str, str] = {}  # where in the batch each of these parameters is read
    constants: dict[str, str] = {}
    labels: dict[str, str] = {}


class VolumePlan(Frozen):
    path: str = ""  # as written, with any ${NAME}; empty for a folder in the lake
    labels: dict[str, str] = {}
    # The pattern of each load from it, by the load's table, and those of its storage rules. None is any name.
    loads: dict[str, str | None] = {}
    watched: tuple[str | None, ...] = ()


class ConnectionPlan(Frozen):
    type: str
    url: str  # as written, with any ${NAME}
    secret_ref: str = ""
    labels: dict[str, str] = {}


class EnvironmentPlan(Frozen):
    variables: dict[str, str] = {}
    labels: dict[str, str] = {}


class Surroundings(Frozen):
    """What ties a project to the world outside, each by its name."""

    volumes: dict[str, VolumePlan] = {}
    connections: dict[str, ConnectionPlan] = {}
    environments: dict[str, EnvironmentPlan] = {}

    def variables_of(self, environment: str) -> dict[str, str]:
        return self.environments.get(environment, EnvironmentPlan()).variables


class PipelinePlan(Frozen):
    name: str
    assets: tuple[AssetPlan, ...]  # in the order declared
    listing: Listing
    spec_json: str  # `spec` as applied, under the names used in YAML
    owner: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    sources: tuple[str, ...] = ()  # tables read and not written here, declared or inferred
    parameters: tuple[Parameter, ...] = ()
    design_doc: str = ""
    format: str = "iceberg"
    engine: str = ""  # the pin, if any
    train: str = ""  # the pin, if any
    run_timeout: timedelta = timedelta(hours=24)
    queue_timeout: timedelta = timedelta(hours=24)
    data_files: dict[str, str] = {}  # the SHA-256 of every file under files/, listed or not, by its path
    schedule: SchedulePlan | None = None
    partitions: PartitionsPlan | None = None
    automation: AutomationPlan | None = None
    webhooks: tuple[WebhookPlan, ...] = ()
    on_quality_failure: QualityPolicy = "block_all"
    drift_policy: str = "report"
    monthly_budget_usd: float | None = None  # None is no cap; 0 is a cap
    surroundings: Surroundings = Surroundings()  # only what its assets use

    @property
    def partitioning(self) -> str:
        """Equal for two plans to which one key means the same rows."""
        plan = self.partitions
        return " ".join([plan.kind, plan.granularity, plan.timezone, plan.column]) if plan else ""

    @property
    def appends(self) -> list[str]:
        """The assets that add their rows again whenever they run."""
        return [asset.name for asset in self.assets if asset.repeats_rows]


class ConsumerPlan(Frozen):
    name: str
    access: str = "read"
    freshness: timedelta | None = None


class RowPolicy(Frozen):
    to: tuple[str, ...]
    where: str


class AccessPlan(Frozen):
    """None restricts nobody, and an empty list admits nobody."""

    read: tuple[str, ...] | None = None
    rows: tuple[RowPolicy, ...] | None = None
    columns: dict[str, tuple[str, ...]] = {}  # who sees each of these


class ProjectPlan(Frozen):
    layers: tuple[str, ...] = ()
    tables: tuple[TablePlan, ...] = ()
    pipelines: tuple[PipelinePlan, ...] = ()
    layer_descriptions: dict[str, str] = {}
    labels: dict[str, dict[str, str]] = {}  # of each layer and table that has any, by its name
    consumers: dict[str, tuple[ConsumerPlan, ...]] = {}  # by table: its own, and its writing pipeline's
    access: dict[str, AccessPlan] = {}  # of each layer and table that has any, by its name
    surroundings: Surroundings = Surroundings()
    storage_rules: tuple[StorageRulePlan, ...] = ()
