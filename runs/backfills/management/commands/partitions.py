import json
import sys
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.commands import HeadraceCommand
from console.errors import InvalidArgument
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.queries import get_pipeline
from pipelines.spec.partitions import partitions_of
from pipelines.tables.printing import write_table
from runs.backfills.standings import MISSING, STATES, declared_partitions, standings_of, totals_of


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("pipeline", metavar="PIPELINE")
        parser.add_argument("--status", action="append", choices=STATES, help="only these; may be repeated")
        parser.add_argument("--limit", type=int, default=50, metavar="N", help="the last N; default: 50")
        parser.add_argument("--json", action="store_true", help="print each one's key, status and runId")
        add_target_arguments(parser)

    def handle(self, *, pipeline: str, status: list[str] | None, limit: int, **options: Any) -> None:
        if limit < 1:
            raise InvalidArgument("--limit must be at least 1.")
        found, now = get_pipeline(target_environment(options), pipeline), timezone.now()
        partitions, standings = partitions_of(declared_partitions(found)), standings_of(found)
        keys = map(partitions.key, range(partitions.count(now)))
        every = ((key, standings.get(key, MISSING)) for key in keys)
        rows = [(key, state, str(run or "")) for key, (state, run) in every if state in (status or STATES)]
        if options["json"]:
            objects = [{"key": key, "status": state, "runId": run} for key, state, run in rows[-limit:]]
            self.stdout.write(json.dumps(objects, indent=2))
            return
        write_table(["partition", "status", "run"], rows[-limit:], sys.stdout)
        totals = totals_of(standings, partitions, now)
        self.stdout.write(f"In all: {', '.join(f'{count:,} {state}' for state, count in totals.items())}.")
