import re
import sys
from collections.abc import Mapping
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone
from rich.console import Console

from console.accounts.actors import CLI
from console.api.printing import as_json
from console.commands import HeadraceCommand
from console.errors import InvalidArgument, NotFound
from console.terminal import interrupt_on_signals, printable
from pipelines.actions import sync
from pipelines.management.targets import add_target_arguments, require_applied, target_environment
from pipelines.queries import get_pipeline
from pipelines.tables.actions import reconcile
from pipelines.tables.printing import write_json, write_table
from runs import actions, repairs
from runs.embedded import require_own_database
from runs.management.following import see_through
from runs.management.reporting import Report
from runs.models import LogLine, Run
from runs.queries import get_run
from runs.rpc.describing import listed_runs, run_in_full
from runs.states import RunStatus

_MAX_LISTED = 10_000
_RUN_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        listing = verbs.add_parser("list", help="list an environment's runs, newest first")
        listing.add_argument("pipeline", nargs="?", metavar="PIPELINE", help="default: every pipeline")
        listing.add_argument("--status", action="append", choices=RunStatus.values, help="may be repeated")
        listing.add_argument("--limit", type=int, default=20, metavar="N", help="default: 20")
        show = verbs.add_parser("show", help="show a run's parameters, tasks and errors")
        logs = verbs.add_parser("logs", help="print a run's log")
        logs.add_argument("--task", default="", metavar="NAME", help="default: every task")
        cancel = verbs.add_parser("cancel", help="ask a run to stop")
        cancel.add_argument("--reason", default="", help="kept in the audit log")
        repair = verbs.add_parser("repair", help="run what failed and what depends on it again, and wait")
        scope = repair.add_mutually_exclusive_group()
        scope.add_argument("--all", action="store_true", help="every task, even those that succeeded")
        scope.add_argument(
            "--task", action="append", default=[], metavar="NAME", help="these, and what depends on them"
        )
        repair.add_argument("--current", action="store_true", help="with today's revision, not the run's own")
        repair.add_argument("--preview", action="store_true", help="say what would run, and start nothing")
        for verb in (show, logs, cancel, repair):
            verb.add_argument(
                "run", metavar="RUN", help="an id, PIPELINE#NUMBER, or PIPELINE for its newest run"
            )
        for verb in (listing, show, cancel, repair):
            verb.add_argument("--json", action="store_true", help="print runs as the API does")
        for verb in (listing, show, logs, cancel, repair):
            add_target_arguments(verb)

    def handle(self, *, verb: str, **options: Any) -> None:
        verbs = {
            "list": self.list_runs,
            "show": self.show,
            "logs": self.print_log,
            "cancel": self.cancel,
            "repair": self.repair,
        }
        verbs[verb](options)

    def list_runs(self, options: Mapping[str, Any]) -> None:
        if not 1 <= options["limit"] <= _MAX_LISTED:
            raise InvalidArgument(f"Give a --limit from 1 to {_MAX_LISTED}.")
        environment = target_environment(options)
        owner = get_pipeline(environment, options["pipeline"]) if options["pipeline"] else environment
        matching = owner.runs.filter(status__in=options["status"]) if options["status"] else owner.runs.all()
        runs = list(matching.select_related("pipeline").order_by("-created_at", "-id")[: options["limit"]])
        if options["json"]:
            self.stdout.write(as_json(listed_runs(runs, CLI)))
            return
        rows = [
            (
                str(run),
                run.partition_key,
                run.status,
                f"{run.created_at:%Y-%m-%d %H:%M:%S}",
                f"{run.duration.total_seconds():.2f} s" if run.duration else "",
                run.started_by,
                str(run.pk),
            )
            for run in runs
        ]
        write_table(
            ["run", "partition", "status", "created (UTC)", "took", "started by", "id"], rows, sys.stdout
        )

    def show(self, options: Mapping[str, Any]) -> None:
        run = _named_run(options)
        if options["json"]:
            self.stdout.write(as_json(run_in_full(run, CLI)))
        else:
            Report(run, Console()).recount()

    def print_log(self, options: Mapping[str, Any]) -> None:
        run = _named_run(options)
        tasks = run.tasks.filter(name=options["task"]) if options["task"] else run.tasks.all()
        if not tasks.exists():
            raise NotFound(f"{run} has no task {options['task']!r}. `headrace runs show` lists its tasks.")
        lines = LogLine.objects.filter(attempt__task__in=tasks).select_related("attempt__task")
        for line in lines.order_by("at", "pk").iterator():
            at = line.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            self.stdout.write(printable(f"{at} {line.level:<7} [{line.attempt}] {line.text}"))

    def cancel(self, options: Mapping[str, Any]) -> None:
        run, stopped = actions.cancel_run(
            _named_run(options), reason=options["reason"], actor=CLI, now=timezone.now()
        )
        status = run.get_status_display().lower()
        if options["json"]:
            self.stdout.write(as_json(run_in_full(run, CLI)))
        else:
            self.stdout.write(f"{run} is {status}." if stopped else f"{run} was left as it is: {status}.")

    def repair(self, options: Mapping[str, Any]) -> None:
        interrupt_on_signals()
        require_own_database()
        run = _named_run(options)
        if options["current"] and run.environment.follows_folder:
            require_applied(sync(run.environment, actor=CLI, now=timezone.now()), self.stderr)
            reconcile(run.environment)
            run = get_run(CLI, run.pk)
        choices = {
            "mode": repairs.Mode.ALL if options["all"] else repairs.Mode.FAILED_AND_DOWNSTREAM,
            "version": repairs.Version.CURRENT if options["current"] else repairs.Version.ORIGINAL,
            "tasks": options["task"],
        }
        preview = repairs.preview_repair(run, actor=CLI, **choices)
        for warning in preview.warnings:
            self.stderr.write(f"Warning: {warning}")
        if preview.run.version_id != run.pipeline.version_id:
            self.stderr.write("The pipeline has changed since this run. Add --current to use the change.")
        if options["preview"]:
            rows = [
                *((name, "runs again") for name in preview.rerun),
                *((name, "skipped") for name in preview.done_by),
            ]
            (write_json if options["json"] else write_table)(["task", "plan"], rows, sys.stdout)
            return
        repair, _ = repairs.repair_run(run, actor=CLI, now=timezone.now(), **choices)
        see_through(repair, json_to=self.stdout if options["json"] else None)


def _named_run(options: Mapping[str, Any]) -> Run:
    if _RUN_ID.fullmatch(options["run"]):
        return get_run(CLI, options["run"])
    name, numbered, number = options["run"].partition("#")
    runs = get_pipeline(target_environment(options), name.strip()).runs.order_by("number")
    if numbered:
        runs = runs.filter(number=number) if re.fullmatch("[0-9]{1,9}", number) else runs.none()
    if run := runs.last():
        return run
    raise NotFound(f"There is no run {options['run']!r}. `headrace runs list` shows those that there are.")
