"""The Pipeline kind. A field that defaults to None takes the default of its class in `plans`."""

from datetime import timedelta
from typing import Annotated, get_args

from pipelines.spec.parameters import MAX_DECIMAL_SCALE, MAX_STRING_LENGTH
from pipelines.spec.plans import ParameterType, QualityPolicy
from pipelines.spec.schema.asset import Asset, Retries
from pipelines.spec.schema.common import ParameterSource, Resource, Routing
from pipelines.spec.schema.scalars import (
    Boolean,
    CronText,
    Date,
    Duration,
    Pattern,
    PositiveDuration,
    TableName,
    Zone,
    duration,
    matching,
    number,
    one_of,
    whole_number,
)
from pipelines.spec.schema.shape import Shape

QUALITY_POLICIES = get_args(QualityPolicy)

ParameterName = Annotated[
    str,
    matching(
        r"[a-z][a-z0-9_]{0,62}",
        "name-invalid",
        "Use a lower-case letter, then up to 62 lower-case letters, digits or underscores.",
    ),
]
WebhookName = Annotated[
    str,
    matching(
        r"[a-z][a-z0-9-]{0,62}",
        "name-invalid",
        "Use a lower-case letter, then up to 62 lower-case letters, digits or hyphens.",
    ),
]


class Schedule(Shape):
    REQUIRED = ("cron",)

    cron: CronText = ""
    timezone: Zone | None = None
    paused: Boolean | None = None
    catchup: Annotated[str, one_of(("latest", "all", "none"))] | None = None
    overlap: Annotated[str, one_of(("skip", "queue", "cancel_previous"))] | None = None
    max_concurrent_runs: Annotated[int, whole_number(1)] | None = None
    max_queued_runs: Annotated[int, whole_number(1)] | None = None
    jitter: Annotated[timedelta, duration(longest=timedelta(minutes=5))] | None = None


class Source(Shape):
    REQUIRED = ("table",)

    table: TableName = ""


class Budget(Shape):
    monthly_usd: Annotated[float, number(0)] | None = None
    on_exceeded: Annotated[str, one_of(("hold",))] = "hold"


class Partitions(Shape):
    REQUIRED = ("kind",)

    kind: Annotated[str, one_of(("time", "static"))] = ""
    granularity: Annotated[str, one_of(("hourly", "daily", "weekly", "monthly"))] = ""
    start: Date | None = None
    timezone: Zone | None = None
    column: str = ""
    values: tuple[str, ...] = ()
    depends_on_past: Boolean | None = None


class ParameterDeclaration(Shape):
    REQUIRED = ("name", "type")

    name: ParameterName = ""
    type: Annotated[str, one_of(get_args(ParameterType), "parameter-type")] = ""
    description: str = ""
    required: Boolean = False
    default: str | None = None
    max_length: Annotated[int, whole_number(1, MAX_STRING_LENGTH)] | None = None
    pattern: Pattern | None = None
    min: str | None = None
    max: str | None = None
    scale: Annotated[int, whole_number(0, MAX_DECIMAL_SCALE)] | None = None
    values: tuple[str, ...] = ()
    secret_ref: str | None = None


class WebhookLimits(Shape):
    starts_per_hour: Annotated[int, whole_number(1, 30)] | None = None
    active_runs: Annotated[int, whole_number(1, 5)] | None = None


class Webhook(Shape):
    REQUIRED = ("name",)

    name: WebhookName = ""
    parameters: dict[str, ParameterSource] = {}
    limits: WebhookLimits | None = None


class Triggers(Shape):
    webhooks: tuple[Webhook, ...] = ()


class Automation(Shape):
    REQUIRED = ("condition",)

    condition: Annotated[str, one_of(("eager", "on_cron"))] = ""
    assets: tuple[str, ...] = ()
    debounce: Duration | None = None
    max_wait: Duration | None = None


class PipelineSpec(Shape):
    REQUIRED = ("assets",)

    owner: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    schedule: Schedule | None = None
    sources: tuple[Source, ...] = ()
    assets: tuple[Asset, ...] = ()
    design_doc: str = ""
    routing: Routing | None = None
    budget: Budget | None = None
    retries: Retries | None = None
    run_timeout: PositiveDuration = timedelta(hours=24)
    queue_timeout: PositiveDuration = timedelta(hours=24)
    on_quality_failure: Annotated[QualityPolicy, one_of(QUALITY_POLICIES)] = "block_all"
    drift_policy: Annotated[str, one_of(("report", "correct"))] = "report"
    partitions: Partitions | None = None
    parameters: tuple[ParameterDeclaration, ...] = ()
    triggers: Triggers | None = None
    automation: Automation | None = None


class Pipeline(Resource):
    REQUIRED = ("metadata", "spec")

    spec: PipelineSpec | None = None
