"""What the Triggers tab and `headrace triggers` show."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, QuerySet

from console.accounts.actors import Actor
from console.accounts.models import ServicePrincipal
from console.accounts.queries import managed_services
from console.accounts.roles import Permission
from console.errors import NotFound
from console.projects.models import Environment, Project
from pipelines.models import Pipeline
from pipelines.queries import get_pipeline
from pipelines.spec.durations import spell_duration
from pipelines.spec.plans import AutomationPlan, WebhookPlan
from runs.models import Materialization, Run
from runs.states import RunStatus
from runs.streams.models import Stream
from runs.triggers.automation import why_skip_tick
from runs.triggers.deliveries import why_closed
from runs.triggers.eagerness import Due, assess
from runs.triggers.models import Automation, Delivery, Endpoint, declared_webhooks
from runs.triggers.watching import landed_writes


@dataclass(frozen=True)
class Standing:
    """Why automation has not fired yet."""

    sentence: str
    status: str = "queued"  # the word whose icon and colour it borrows
    run: Run | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Write:
    run: Run | Stream
    at: datetime


@dataclass(frozen=True)
class WatchedTable:
    name: str
    last_write: Write | None
    new_writes: int


@dataclass(frozen=True)
class AutomationReport:
    rule: str
    standing: Standing
    tables: list[WatchedTable]


@dataclass(frozen=True)
class WebhookReport:
    name: str
    declaration: WebhookPlan | None
    endpoint: Endpoint | None
    problem: str  # why the endpoint takes no deliveries

    # As pairs, because in a template a parameter named `items` would hide the dictionary's method.
    @property
    def pointers(self) -> list[tuple[str, str]]:
        return list(self.declaration.pointers.items()) if self.declaration else []

    @property
    def constants(self) -> list[tuple[str, str]]:
        return list(self.declaration.constants.items()) if self.declaration else []


def get_pipeline_even_if_removed(environment: Environment, name: str) -> Pipeline:
    """A removed pipeline's endpoints still answer, so they must stay within an admin's reach."""
    pipeline = environment.pipelines.select_related("version").filter(name=name).first()
    return pipeline or get_pipeline(environment, name)


def get_webhook(pipeline: Pipeline, trigger: str) -> WebhookPlan:
    declared = declared_webhooks(pipeline)
    if trigger not in declared:
        has = ", ".join(declared) or "none"
        raise NotFound(f"{pipeline} declares no webhook trigger {trigger!r}. It has {has}.")
    return declared[trigger]


def get_endpoint(pipeline: Pipeline, trigger: str) -> Endpoint:
    for endpoint in pipeline.endpoints.select_related("service"):
        if endpoint.trigger == trigger:
            return endpoint
    raise NotFound(f"{pipeline} has no endpoint for a trigger {trigger!r}. Create one first.")


def usable_services(project: Project, actor: Actor) -> list[ServicePrincipal]:
    services = managed_services(actor).order_by("name")
    return [service for service in services if Actor.of_service(service).can(Permission.RUN, project)]


def webhook_reports(pipeline: Pipeline) -> list[WebhookReport]:
    declared = declared_webhooks(pipeline)
    endpoints = {endpoint.trigger: endpoint for endpoint in pipeline.endpoints.select_related("service")}
    reports = []
    for name in {**declared, **endpoints}:
        endpoint = endpoints.get(name)
        refusal = why_closed(endpoint) if endpoint else None
        reports.append(WebhookReport(name, declared.get(name), endpoint, refusal.message if refusal else ""))
    return reports


def verified_deliveries(pipeline: Pipeline) -> QuerySet[Delivery]:
    return _deliveries(pipeline).exclude(webhook_id="")


def unverified_deliveries(pipeline: Pipeline) -> QuerySet[Delivery]:
    return _deliveries(pipeline).filter(webhook_id="")


def _deliveries(pipeline: Pipeline) -> QuerySet[Delivery]:
    deliveries = Delivery.objects.filter(endpoint__pipeline=pipeline)
    return deliveries.select_related("endpoint", "run").order_by("-last_at", "-pk")


def automation_report(pipeline: Pipeline, now: datetime) -> AutomationReport | None:
    automation = pipeline.plan.automation
    if automation is None or pipeline.removed_at:
        return None
    writes = Materialization.objects.filter(environment=pipeline.environment_id, asset__in=automation.watches)
    last_writes = {
        write.asset: Write(write.run, write.at) for write in writes.select_related("run__pipeline")
    }
    streams = Stream.objects.filter(environment=pipeline.environment_id, table__in=automation.watches)
    for stream in streams.select_related("environment__project").defer("log"):
        if stream.written_at and stream.written_at >= getattr(
            last_writes.get(stream.table), "at", stream.written_at
        ):
            last_writes[stream.table] = Write(stream, stream.written_at)
    new = dict(
        landed_writes(pipeline)
        .values_list("watch__table")
        .annotate(new=Count("task", distinct=True) + Count("streamed_at"))
    )
    tables = [WatchedTable(name, last_writes.get(name), new.get(name, 0)) for name in automation.watches]
    standing = _eager_standing(pipeline, now) if automation.condition == "eager" else _cron_standing(pipeline)
    return AutomationReport(_rule(automation), standing, tables)


def _rule(automation: AutomationPlan) -> str:
    if automation.condition == "on_cron":
        return "Starts at a tick of its schedule, if every watched table has been written."
    rule = "Starts when a watched table is written"
    if automation.debounce:
        rule += f", after {spell_duration(automation.debounce)} of quiet"
        if automation.max_wait:
            rule += f" or {spell_duration(automation.max_wait)} at most"
    return f"{rule}."


def _cron_standing(pipeline: Pipeline) -> Standing:
    if wait := why_skip_tick(pipeline):
        return Standing(f"A tick now would be skipped: {wait.reason}")
    return Standing("Every watched table has been updated. Waiting for the next tick.", "admitted")


def _eager_standing(pipeline: Pipeline, now: datetime) -> Standing:
    verdict = assess(pipeline, now)
    if isinstance(verdict, Due):
        if refused := Automation.objects.filter(pk=pipeline.pk).exclude(refusal="").first():
            sentence = f"The start was refused, and is tried again every minute. {refused.refusal}"
            return Standing(sentence, "refused")
        return Standing("A run is due. The scheduler is about to start it.", "admitted")
    if verdict:
        return Standing(verdict.reason, run=verdict.run, until=verdict.until)
    last = pipeline.runs.order_by("number").last()
    if last and last.is_finished and last.status != RunStatus.SUCCEEDED:
        sentence = f"Run #{last.number} did not succeed. Only a new write starts another by itself."
        return Standing(sentence, last.status, last)
    return Standing("Waiting for a watched table to be written.")
