from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.templatetags.quantities import counted
from runs.operations.retention import apply_retention


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="count what would go, and change nothing")

    def handle(self, *, dry_run: bool, **options: Any) -> None:
        removed = apply_retention(dry_run=dry_run, actor=CLI, now=timezone.now())
        verb = "would remove" if dry_run else "removed"

        def report(what: str, kept: timedelta | None, variable: str, amount: str) -> None:
            outcome = f"kept for {counted(kept.days, 'day')}; {verb} {amount}" if kept else "kept for ever"
            self.say(f"{what:<17} {outcome} ({variable})")

        backfills = counted(removed.backfills_with_values, "backfill")
        holders = f"{counted(removed.runs_with_values, 'run')} and {backfills}"
        report(
            "Parameter values",
            settings.PARAMETER_VALUES_KEPT,
            "HEADRACE_KEEP_PARAMETERS_DAYS",
            f"those of {holders}",
        )
        report("Logs", settings.LOGS_KEPT, "HEADRACE_KEEP_LOGS_DAYS", counted(removed.log_lines, "line"))
        report("Runs", settings.RUNS_KEPT, "HEADRACE_KEEP_RUNS_DAYS", counted(removed.runs, "run"))
