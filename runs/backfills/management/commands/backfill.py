import sys
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.api.printing import as_json
from console.commands import HeadraceCommand
from console.errors import InvalidArgument
from console.templatetags.quantities import counted, duration
from console.terminal import printable
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.queries import get_pipeline
from pipelines.tables.printing import write_table
from runs import processes
from runs.backfills import actions, queries
from runs.backfills.models import Backfill, BackfillStatus
from runs.backfills.rpc import backfill_message
from runs.backfills.selection import FILTERS, Selection
from runs.management.parameters import parameter_values
from runs.models import Process

Options = Mapping[str, Any]


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        start = verbs.add_parser("start", help="start a backfill, or with --check only check it")
        start.add_argument("pipeline", metavar="PIPELINE")
        start.add_argument("--from", default="", metavar="KEY", help="the first partition")
        start.add_argument("--to", default="", metavar="KEY", help="the last partition")
        start.add_argument("--key", action="append", default=[], help="in place of a range; may be repeated")
        start.add_argument("--only", action="append", default=[], choices=FILTERS, help="may be repeated")
        start.add_argument("-p", "--parameter", action="append", default=[], metavar="NAME=VALUE")
        start.add_argument(
            "--max-concurrent", type=int, metavar="N", help="default: the schedule's limit, or 1"
        )
        start.add_argument("--check", action="store_true", help="show the keys and the estimate; run nothing")
        listing = verbs.add_parser("list", help="list backfills, newest first")
        listing.add_argument("pipeline", nargs="?", metavar="PIPELINE")
        listing.add_argument("--limit", type=int, default=20, metavar="N", help="default: 20")
        confirm = verbs.add_parser("confirm", help="start a backfill that was checked")
        confirm.add_argument("--digest", required=True, help="as the check printed it")
        show = verbs.add_parser("show", help="show a backfill and its partitions")
        cancel = verbs.add_parser("cancel", help="create no more runs, and cancel those not yet begun")
        cancel.add_argument("--cancel-running", action="store_true", help="stop the runs in flight too")
        cancel.add_argument("--reason", default="", help="kept in the audit log")
        resume = verbs.add_parser("resume", help="run the failed and cancelled partitions")
        for verb in (start, listing):
            add_target_arguments(verb)
        for verb in (confirm, show, cancel, resume):
            verb.add_argument("id", metavar="ID")
        for verb in (start, cancel, resume):
            verb.add_argument("--idempotency-key", default="", metavar="TEXT", help="makes a repeat harmless")
        for verb in verbs.choices.values():
            verb.add_argument("--json", action="store_true", help="print backfills as the API does")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "list":
            self.list_backfills(options)
            return
        backfill = _carry_out(verb, options, timezone.now())
        if options["json"]:
            self.stdout.write(as_json(backfill_message(backfill)))
        else:
            self.describe(backfill, with_partitions=verb == "show" or backfill.status == BackfillStatus.DRAFT)
        if backfill.status == BackfillStatus.RUNNING and not processes.alive(Process.Role.WORKER).exists():
            notice = "No worker is alive, so its runs wait. Start `headrace up`, or `headrace worker`."
            self.stderr.write(notice, style_func=str)

    def describe(self, backfill: Backfill, *, with_partitions: bool) -> None:
        if with_partitions:
            rows = [
                (each.key, each.status, str(each.run_id or "")) for each in queries.partitions_in(backfill)
            ]
            write_table(["partition", "status", "run"], rows, sys.stdout)
        lines = [
            f"Backfill {backfill.pk} of {backfill.pipeline.name}, {backfill}: {backfill.status}.",
            f"{counted(backfill.total, 'partition')}: {_in_words(queries.counts_of(backfill))}.",
            backfill.reason,
        ]
        if not backfill.finished_at:
            about = f"About {duration(backfill.estimated_duration)}: " if backfill.estimated_duration else ""
            lines += [about + backfill.estimate_basis, *backfill.warnings]
        if backfill.status == BackfillStatus.DRAFT:
            lines.append(f"To start it: headrace backfill confirm {backfill.pk} --digest {backfill.digest}")
        for line in filter(None, lines):
            self.stdout.write(printable(line))

    def list_backfills(self, options: Options) -> None:
        if options["limit"] < 1:
            raise InvalidArgument("--limit must be at least 1.")
        environment = target_environment(options)
        backfills = queries.started_backfills(environment)
        if options["pipeline"]:
            backfills = backfills.filter(pipeline=get_pipeline(environment, options["pipeline"]))
        found = queries.with_counts(list(backfills[: min(options["limit"], sys.maxsize)]))
        if options["json"]:
            self.stdout.write(as_json([backfill_message(*each) for each in found]))
            return
        rows = [
            (each.pipeline.name, str(each), each.status, _in_words(counts), str(each.pk))
            for each, counts in found
        ]
        write_table(["pipeline", "partitions", "status", "progress", "id"], rows, sys.stdout)


def _carry_out(verb: str, options: Options, now: datetime) -> Backfill:
    key = options.get("idempotency_key", "")
    if verb == "start":
        return actions.start_backfill(
            get_pipeline(target_environment(options), options["pipeline"]),
            Selection(options["from"], options["to"], options["key"], options["only"]),
            parameters=parameter_values(options["parameter"]),
            max_concurrent=options["max_concurrent"],
            validate_only=options["check"],
            idempotency_key=key,
            actor=CLI,
            now=now,
        )[0]
    backfill = queries.get_backfill(CLI, options["id"])
    match verb:
        case "confirm":
            return actions.confirm_backfill(backfill, digest=options["digest"], actor=CLI, now=now)
        case "cancel":
            return actions.cancel_backfill(
                backfill,
                cancel_running=options["cancel_running"],
                reason=options["reason"],
                idempotency_key=key,
                actor=CLI,
                now=now,
            )
        case "resume":
            return actions.resume_backfill(backfill, idempotency_key=key, actor=CLI, now=now)
    return backfill


def _in_words(counts: queries.Counts) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
