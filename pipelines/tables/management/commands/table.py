import sys
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import FailedPrecondition, Unavailable
from console.projects.models import Environment
from console.templatetags.quantities import counted
from console.terminal import printable
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.models import Readiness
from pipelines.plane.failures import TaskFailed
from pipelines.plane.restrictions import table_behind
from pipelines.tables import actions, drift, previews, printing
from pipelines.tables.models import Table
from pipelines.tables.queries import get_table

_COLUMNS = ("table", "status", "rows", "bytes", "written_at", "pipeline", "problem")


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        listing = verbs.add_parser("list", help="list an environment's tables")
        listing.add_argument("--json", action="store_true", help="print an array of objects")
        check = verbs.add_parser(
            "check",
            help="compare tables with their declarations now",
            description="Follows each table's driftPolicy, as the sweep does. Exits 1 if any drift remains.",
        )
        check.add_argument("table", nargs="?", metavar="TABLE", help="default: every declared table")
        reset = verbs.add_parser("reset", help="drop a table's rows and history, so that it can be rebuilt")
        reset.add_argument(
            "table", metavar="TABLE", help="its full name, or its quarantine's: gold._quarantine_sales"
        )
        reset.add_argument("--yes", action="store_true", help="confirm it; it cannot be undone")
        for verb in (listing, check, reset):
            add_target_arguments(verb)

    def handle(self, *, verb: str, **options: Any) -> None:
        environment = target_environment(options)
        if verb == "list":
            self.list_tables(environment, as_json=options["json"])
            return
        if verb == "check":
            self.check_tables(environment, options["table"])
            return
        table = get_table(environment, table_behind(options["table"]))
        if table.name != options["table"]:
            actions.reset_quarantine(table, confirmed=options["yes"], actor=CLI)
            self.stdout.write(f"{options['table']} is empty. {table} is as it was.")
            return
        actions.reset_table(table, confirmed=options["yes"], actor=CLI)
        self.stdout.write(f"{table} is empty. Run its pipeline to fill it, or backfill its partitions.")

    def list_tables(self, environment: Environment, *, as_json: bool) -> None:
        rows = [_row(table) for table in environment.tables.order_by("name")]
        if as_json:
            printing.write_json(_COLUMNS, rows, sys.stdout)
            return
        cells = [["" if value is None else value for value in row[:-1]] for row in rows]
        printing.write_table(_COLUMNS[:-1], cells, sys.stdout)
        for name, *_, problem in rows:
            if problem:
                self.stderr.write(printable(f"{name}: {problem}"))

    def check_tables(self, environment: Environment, name: str | None) -> None:
        tables = drift.comparable_tables(environment)
        if name is not None:
            named = get_table(environment, name)
            if not (tables := tables.filter(pk=named.pk)):
                why = named.readiness_reason or "Only a declared table that a worker has created can drift."
                raise FailedPrecondition(f"{named} cannot be compared with a declaration. {why}")
        drifted = 0
        for table in tables:
            for change in drift.check_table(table, actor=CLI, now=timezone.now()):
                self.stdout.write(printable(f"Corrected. {change}"))
            table.refresh_from_db()
            if table.drift:
                self.stdout.write(printable(f"{table} has drifted. {_drift(table)}"))
                drifted += 1
        self.stdout.write(f"Checked {counted(len(tables), 'declared table')}: {drifted or 'none'} drifted.")
        if drifted:
            sys.exit(1)


def _drift(table: Table) -> str:
    return " ".join([*table.drift, table.drift_reason]).rstrip()


def _row(table: Table) -> tuple[Any, ...]:
    pipeline = table.uses.filter(writes=True).values_list("pipeline__name", flat=True).first()
    try:
        state = previews.state_of(table)
    except (Unavailable, TaskFailed) as refusal:
        return table.name, "unreadable", None, None, None, pipeline, refusal.message
    status = "removed" if table.removed_at else "drifted" if table.drift else table.readiness
    problem = table.readiness_reason or _drift(table) or None
    if state is None:
        return (
            table.name,
            "not created" if status == Readiness.READY else status,
            None,
            None,
            None,
            pipeline,
            problem,
        )
    written_at = state.written_at and state.written_at.replace(microsecond=0)
    return table.name, status, state.rows, state.size_bytes, written_at, pipeline, problem
