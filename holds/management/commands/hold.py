import sys
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.api.printing import as_json
from console.commands import HeadraceCommand
from console.errors import FailedPrecondition, InvalidArgument
from console.projects.queries import get_project
from holds import actions
from holds.models import Hold
from holds.queries import visible_holds
from holds.rpc import bearing_on, hold_message, placement_message
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.queries import get_pipeline
from pipelines.spec.durations import parse_duration
from pipelines.tables.printing import write_table
from runs.streams import tending


class Command(HeadraceCommand):
    help = "Place or list emergency holds. Releasing one needs a password, so it is done in the console."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        place = verbs.add_parser(
            "place",
            help="keep runs from starting",
            description="Holds this folder's environment. With --project alone, holds that whole project.",
        )
        place.add_argument("--reason", required=True, help="shown on every run that is held")
        place.add_argument(
            "--for", dest="lasts", default="1h", metavar="DURATION", help="default: 1h; at most 72h"
        )
        place.add_argument("--pipeline", default=None, metavar="NAME", help="hold only this pipeline")
        place.add_argument("--organisation", action="store_true", help="hold every project")
        place.add_argument("--cancel-active", action="store_true", help="cancel the runs in flight too")
        listing = verbs.add_parser(
            "list",
            help="list the holds in force",
            description="Without a project, lists those of every project.",
        )
        listing.add_argument("--all", action="store_true", help="those that have ended too")
        for verb in (place, listing):
            verb.add_argument("--json", action="store_true", help="print holds as the API does")
            add_target_arguments(verb)

    def handle(self, *, verb: str, **options: Any) -> None:
        {"place": self.place, "list": self.list_holds}[verb](options, timezone.now())

    def place(self, options: Mapping[str, Any], now: datetime) -> None:
        try:
            duration = parse_duration(options["lasts"])
        except ValueError as error:
            raise InvalidArgument(f"--for: {error}") from None
        placement = actions.place_hold(
            _scope(options),
            reason=options["reason"],
            duration=duration,
            cancel_active=options["cancel_active"],
            actor=CLI,
            now=now,
        )
        hold = placement.hold
        for name in tending.names_to_tend() if hold.cancel_active else ():
            tending.tend(name, may_start=False)  # this host may have streams and no worker
        if options["json"]:
            self.stdout.write(as_json(placement_message(placement, now=now)))
        else:
            cancelled = f" Runs cancelled: {placement.runs_cancelled}." if hold.cancel_active else ""
            self.stdout.write(
                f"Holding {hold} until {_time(hold.expires_at)} UTC, or until it is released in the console."
                f"{cancelled}"
            )
        if placement.runs_not_cancelled:
            raise FailedPrecondition(
                f"The hold is in force, but {placement.runs_not_cancelled} of its runs were not cancelled. "
                "Use `headrace runs cancel`."
            )

    def list_holds(self, options: Mapping[str, Any], now: datetime) -> None:
        holds = visible_holds(CLI) if options["all"] else visible_holds(CLI).in_force(now)
        if options["environment"]:
            environment = target_environment(options)
            holds = bearing_on(holds, environment.project, environment)
        elif options["project"]:
            holds = bearing_on(holds, get_project(CLI, options["project"]), None)
        if options["json"]:
            self.stdout.write(as_json([hold_message(hold, now=now) for hold in holds]))
            return
        rows = [
            (
                str(hold),
                _state(hold, now),
                _time(hold.released_at or hold.expires_at),
                hold.placed_by_name,
                hold.reason,
                str(hold.pk),
            )
            for hold in holds
        ]
        write_table(["holds", "state", "until (UTC)", "placed by", "reason", "id"], rows, sys.stdout)


def _scope(options: Mapping[str, Any]) -> actions.Scope:
    # Not its truth: an empty shell variable must not widen the hold to the whole environment.
    names_pipeline = options["pipeline"] is not None
    if options["organisation"]:
        if options["project"] or options["environment"] or names_pipeline:
            raise InvalidArgument("--organisation holds everything. Leave out the narrower options, or it.")
        return None
    if names_pipeline:
        return get_pipeline(target_environment(options), options["pipeline"])
    if options["project"] and not options["environment"]:
        return get_project(CLI, options["project"])
    return target_environment(options)


def _state(hold: Hold, now: datetime) -> str:
    if hold.is_in_force(now):
        return "in force"
    return "expired" if hold.released_by in ("", actions.EXPIRY.principal) else "released"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"
