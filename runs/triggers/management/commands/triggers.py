import json
from argparse import ArgumentTypeError
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TextIO, cast

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import InvalidArgument
from console.terminal import printable
from console.text import storable
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.models import Pipeline
from pipelines.spec.durations import parse_duration
from pipelines.tables.printing import write_table
from runs.arrivals.models import Batch
from runs.arrivals.standings import RuleReport, pipeline_rule_reports
from runs.triggers import actions, queries
from runs.triggers.models import Delivery, Endpoint

_MAX_LISTED = 10_000


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        show = verbs.add_parser("show", help="show a pipeline's automation, storage rules and webhooks")
        deliveries = verbs.add_parser("deliveries", help="list its webhooks' deliveries, newest first")
        deliveries.add_argument("--limit", type=int, default=20, metavar="N", help="default: 20")
        endpoint = verbs.add_parser("endpoint", help="manage the endpoint of a webhook trigger")
        changes = endpoint.add_subparsers(dest="change", required=True)
        create = changes.add_parser("create", help="create it, and print its path and secret")
        create.add_argument("--service", default="", metavar="NAME", help="default: a principal of its own")
        rotate = changes.add_parser("rotate", help="print a new secret")
        rotate.add_argument(
            "--overlap",
            type=_overlap,
            default=actions.DEFAULT_OVERLAP,
            metavar="TIME",
            help="how long the present secret still works, from 0s to 168h; default: 24h",
        )
        changes.add_parser("disable", help="refuse its deliveries for now")
        changes.add_parser("enable", help="take its deliveries again")
        changes.add_parser("delete", help="end its address and secret for good")
        for verb in (show, deliveries, *changes.choices.values()):
            verb.add_argument("pipeline", metavar="PIPELINE", type=storable)
            add_target_arguments(verb)
        for change in changes.choices.values():
            change.add_argument("trigger", metavar="TRIGGER")
        for change in (create, rotate):
            change.add_argument("--json", action="store_true", help="print the id, path and secret as JSON")

    def handle(self, *, verb: str, **options: Any) -> None:
        pipeline = queries.get_pipeline_even_if_removed(target_environment(options), options["pipeline"])
        if verb == "show":
            self.show(pipeline, timezone.now())
        elif verb == "deliveries":
            self.list_deliveries(pipeline, options["limit"])
        else:
            self.change_endpoint(pipeline, options, timezone.now())

    def show(self, pipeline: Pipeline, now: datetime) -> None:
        automation, webhooks = queries.automation_report(pipeline, now), queries.webhook_reports(pipeline)
        if automation:
            self.say(printable(f"{automation.rule}\n{_said(automation.standing)}\n\n"))
            rows = [
                (table.name, _moment(write.at), str(write.run), table.new_writes)
                if (write := table.last_write)
                else (table.name, "never", "", 0)
                for table in automation.tables
            ]
            self.print_table(["watched table", "last write (UTC)", "by", "new writes"], rows)
        rules = pipeline_rule_reports(pipeline, CLI, now)
        for position, report in enumerate(rules):
            self.show_rule(report, gap="\n" if automation or position else "")
        for position, webhook in enumerate(webhooks):
            gap = "\n" if automation or rules or position else ""
            self.say(printable("\n  ".join([f"{gap}Webhook {webhook.name}", *_facts(webhook, now)])))
        if not automation and not rules and not webhooks:
            self.say(f"{pipeline} declares no automation and no webhook, and no storage rule starts it.")

    def show_rule(self, report: RuleReport, gap: str) -> None:
        plan = report.rule.plan
        facts = [
            f"{gap}Storage rule {plan.name}",
            f"Watches     {plan.volume} for {'any file' if plan.pattern is None else plan.pattern}",
            f"Batches     {report.closing}",
            *_parameters(report),
            f"Now         {_said(report.standing)}",
        ]
        self.say(printable("\n  ".join(facts)))
        if report.batches:
            self.say("")
            rows = [
                (_moment(batch.closed_at), batch.close_reason, batch.files, batch.size_bytes, _fate(batch))
                for batch in report.batches
            ]
            self.print_table(["batch closed (UTC)", "because", "files", "bytes", "outcome"], rows)

    def list_deliveries(self, pipeline: Pipeline, limit: int) -> None:
        if not 1 <= limit <= _MAX_LISTED:
            raise InvalidArgument(f"Give a --limit from 1 to {_MAX_LISTED}.")
        deliveries = [
            *queries.verified_deliveries(pipeline)[:limit],
            *queries.unverified_deliveries(pipeline),
        ]
        rows = [
            (
                _moment(delivery.last_at),
                delivery.endpoint.trigger,
                delivery.webhook_id or "(unverified)",
                delivery.times,
                _outcome(delivery),
            )
            for delivery in deliveries
        ]
        self.print_table(["received (UTC)", "trigger", "webhook id", "times", "outcome"], rows)

    def change_endpoint(self, pipeline: Pipeline, options: Mapping[str, Any], now: datetime) -> None:
        change, trigger = options["change"], options["trigger"]
        if change == "create":
            made = actions.create_endpoint(
                pipeline, trigger, service_name=options["service"], actor=CLI, now=now
            )
            self.print_secret(*made, as_json=options["json"])
            return
        endpoint = queries.get_endpoint(pipeline, trigger)
        if change == "rotate":
            rotated = actions.rotate_secret(endpoint, overlap=options["overlap"], actor=CLI, now=now)
            self.print_secret(*rotated, as_json=options["json"])
            return
        if change == "delete":
            actions.delete_endpoint(endpoint, actor=CLI)
        else:
            actions.set_enabled(endpoint, change == "enable", actor=CLI)
        self.say(f"The endpoint of {trigger} is {change}d.")

    def print_secret(self, endpoint: Endpoint, secret: str, *, as_json: bool) -> None:
        if as_json:
            self.say(json.dumps({"id": str(endpoint.pk), "path": endpoint.path, "secret": secret}))
            return
        self.say(f"Path    {endpoint.path}\nSecret  {secret}\nCopy the secret now. It is not shown again.")
        if endpoint.overlap_ends_at:
            self.say(f"The old secret works until {_moment(endpoint.overlap_ends_at)} UTC.")

    def print_table(self, columns: list[str], rows: list[Any]) -> None:
        write_table(columns, rows, cast(TextIO, self.stdout))


def _facts(webhook: queries.WebhookReport, now: datetime) -> list[str]:
    endpoint, declaration = webhook.endpoint, webhook.declaration
    facts = [
        f"Path        {endpoint.path if endpoint else 'none yet; see `headrace triggers endpoint create`'}"
    ]
    if webhook.problem:
        facts.append(f"Refusing    {webhook.problem}")
    if endpoint and endpoint.service:
        facts.append(f"Runs as     {endpoint.service}")
    if endpoint and endpoint.overlap_ends_at and endpoint.overlaps(now):
        facts.append(f"Old secret  works until {_moment(endpoint.overlap_ends_at)} UTC")
    facts += _parameters(webhook)
    if declaration:
        facts.append(f"Ceilings    {declaration.starts_per_hour} an hour, {declaration.active_runs} active")
    return facts


def _parameters(trigger: queries.WebhookReport | RuleReport) -> list[str]:
    return [
        *(f"Parameter   {name} from {pointer}" for name, pointer in trigger.pointers),
        *(f"Parameter   {name} is always {value}" for name, value in trigger.constants),
    ]


def _said(standing: queries.Standing) -> str:
    return standing.sentence + (f" Due at {_moment(standing.until)} UTC." if standing.until else "")


def _fate(batch: Batch) -> str:
    if batch.run:
        return f"run #{batch.run.number}, {batch.run.status}"
    return f"refused: {batch.refusal}" if batch.refusal else "pending"


def _outcome(delivery: Delivery) -> str:
    run = delivery.run
    return f"run #{run.number}, {run.status}" if run else f"refused: {delivery.message}"


def _moment(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def _overlap(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
