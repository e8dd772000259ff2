import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.core.management.base import CommandParser
from django.utils import timezone

from console import home
from console.accounts.actors import CLI
from console.api.printing import as_json
from console.commands import HeadraceCommand
from console.errors import InvalidArgument
from console.templatetags.quantities import duration
from console.terminal import printable
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.models import Pipeline
from pipelines.queries import get_pipeline
from pipelines.tables.printing import write_table
from runs.schedules import actions, queries, wording
from runs.schedules.previews import USUAL_COUNT, preview
from runs.schedules.rpc import preview_message, schedule_message, tick_message


class Command(HeadraceCommand):
    needs_home = False  # a preview does not

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        show = verbs.add_parser("show", help="a pipeline's schedule and its next fires")
        previewing = verbs.add_parser("preview", help="when a cron would fire")
        previewing.add_argument("cron", metavar="CRON", help="in quotes, such as '30 2 * * MON-FRI'")
        previewing.add_argument("--timezone", default="UTC", metavar="ZONE", help="default: UTC")
        previewing.add_argument("--count", type=int, default=USUAL_COUNT, help=f"default: {USUAL_COUNT}")
        previewing.add_argument(
            "--after", metavar="TIME", help="such as 2026-03-08T00:00, in UTC unless it has an offset"
        )
        ticks = verbs.add_parser("ticks", help="what the scheduler decided, newest first")
        ticks.add_argument("--limit", type=int, default=20, help="default: 20")
        pause = verbs.add_parser("pause", help="start no more runs, whatever git says")
        resume = verbs.add_parser("resume", help="start runs again, from the next fire")
        for verb in (show, ticks, pause, resume):
            verb.add_argument("pipeline", metavar="PIPELINE")
            add_target_arguments(verb)
        for verb in (show, previewing, ticks, pause, resume):
            verb.add_argument("--json", action="store_true", help="print it as the API does")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "preview":
            self.preview(options)
            return
        home.prepare()
        pipeline = get_pipeline(target_environment(options), options["pipeline"])
        if verb == "ticks":
            self.list_ticks(pipeline, options)
            return
        if verb != "show":
            pipeline = actions.set_paused(pipeline, verb == "pause", actor=CLI, now=timezone.now()).pipeline
        self.show(pipeline, options)

    def show(self, pipeline: Pipeline, options: Mapping[str, Any]) -> None:
        schedule, plan, now = queries.schedule_of(pipeline), pipeline.plan.schedule, timezone.now()
        if options["json"]:
            self.say(as_json(schedule_message(pipeline, now=now)))
            return
        if schedule is None or plan is None:
            self.say(f"{pipeline.name} has no schedule.")
            return
        facts = {
            "Schedule": wording.full_description(schedule.cron),
            "Cron": f"{schedule.cron} in {schedule.timezone}",
            "State": wording.why_in_its_state(schedule),
            "Catch-up": wording.catchup_in_words(plan),
            "Overlap": wording.overlap_in_words(plan),
        }
        if schedule.delay:
            facts["Jitter"] = f"Starts {duration(schedule.delay)} after each fire"
        for name, fact in facts.items():
            self.say(printable(f"{name:<9} {fact}"))
        if fires := queries.next_fires(schedule, now):
            self.print_fires(fires, schedule.timezone)

    def preview(self, options: Mapping[str, Any]) -> None:
        cron, zone = options["cron"], options["timezone"].strip() or "UTC"
        after = _read_time(options["after"]) if options["after"] else timezone.now()
        fires = preview(cron, zone, after=after, count=options["count"])
        if options["json"]:
            self.say(as_json(preview_message(cron, fires)))
        else:
            self.say(wording.full_description(cron))
            self.print_fires(fires, zone)

    def list_ticks(self, pipeline: Pipeline, options: Mapping[str, Any]) -> None:
        if options["limit"] < 1:
            raise InvalidArgument("--limit must be at least 1.")
        ticks = list(queries.ticks_of(pipeline))[: options["limit"]]
        if options["json"]:
            self.say(as_json([tick_message(tick) for tick in ticks]))
            return
        rows = [
            (
                f"{tick.scheduled_for:%Y-%m-%d %H:%M}",
                tick.outcome,
                f"#{tick.run.number} {tick.run.status}" if tick.run else "",
                tick.reason,
            )
            for tick in ticks
        ]
        write_table(["for (UTC)", "outcome", "run", "reason"], rows, sys.stdout)

    def print_fires(self, fires: Sequence[datetime], zone: str) -> None:
        zones = list(dict.fromkeys([zone, "UTC"]))
        rows = [
            [f"{fire.astimezone(ZoneInfo(name)):%a %Y-%m-%d %H:%M %Z}" for name in zones] for fire in fires
        ]
        self.say("")
        write_table(zones, rows, sys.stdout)


def _read_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidArgument("--after: write a time such as 2026-03-08T00:00.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
