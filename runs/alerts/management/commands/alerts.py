import json
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from getpass import getpass
from typing import Any, TextIO, cast

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import InvalidArgument, NotFound
from console.text import storable
from pipelines.tables.printing import write_table
from runs.alerts import actions, queries
from runs.alerts.models import Channel, Incident, Kind

_ENDED_LISTED = 50


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        listing = verbs.add_parser("list", help="list the open incidents, newest first")
        listing.add_argument("--all", action="store_true", help=f"and the last {_ENDED_LISTED} that ended")
        listing.add_argument("--json", action="store_true", help="print them as JSON")
        channel = verbs.add_parser("channel", help="manage the channels that are told of incidents")
        changes = channel.add_subparsers(dest="change", required=True)
        add = changes.add_parser("add", help="add one, reading its Apprise URL from standard input")
        change = changes.add_parser("change", help="change what is given, and keep the rest")
        change.add_argument("--new-url", action="store_true", help="read a new URL from standard input")
        changes.add_parser("test", help="send it a test, and say what went wrong")
        changes.add_parser("delete", help="forget it, and the messages that wait for it")
        for each in changes.choices.values():
            each.add_argument("name", metavar="NAME", type=storable)
            if each is not add:
                each.add_argument("--project", metavar="SLUG", help="if several channels have that name")
        for each in (add, change):
            each.add_argument(
                "--scope", type=storable, metavar="PROJECT[/ENV[/PIPELINE]]", help="default: all"
            )
            each.add_argument("--owner", help="only the pipelines with this owner")
            each.add_argument("--kind", action="append", choices=Kind.values, help="repeatable; default: all")
        changes.add_parser("list", help="list them, with the error of any that fails")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "list":
            self.list_incidents(with_ended=options["all"], as_json=options["json"])
        elif options["change"] == "list":
            self.list_channels()
        else:
            self.say(_change(options, timezone.now()))

    def list_incidents(self, *, with_ended: bool, as_json: bool) -> None:
        visible = queries.visible_incidents(CLI).select_related(*queries.SCOPE)
        found = [
            *queries.open_among(visible),
            *(queries.ended_among(visible)[:_ENDED_LISTED] if with_ended else ()),
        ]
        if as_json:
            self.say(json.dumps([_described(incident) for incident in found]))
        elif found:
            rows = [
                (
                    _moment(each.began_at),
                    _moment(each.ended_at) or "open",
                    each.kind,
                    each.occurrences,
                    each.title,
                )
                for each in found
            ]
            self.print_table(["began (UTC)", "ended (UTC)", "kind", "times", "what"], rows)
        else:
            self.say("No incident is open.")

    def list_channels(self) -> None:
        rows = [
            (each.name, each.service, each.where, each.owner, ", ".join(each.kinds) or "all", _standing(each))
            for each in queries.managed_channels(CLI)
        ]
        if rows:
            self.print_table(["name", "service", "scope", "owner", "kinds", "state"], rows)
        else:
            self.say("There is no channel. Add one with `headrace alerts channel add NAME`.")

    def print_table(self, columns: list[str], rows: list[Any]) -> None:
        write_table(columns, rows, cast(TextIO, self.stdout))


def _change(options: Mapping[str, Any], now: datetime) -> str:
    name = options["name"]
    if options["change"] == "add":
        routing = _routing(options, Channel())
        channel = actions.add_channel(name, url=_read_url(), **routing, actor=CLI, now=now)
        return f"Added {name} for {channel.where}. Try it with `headrace alerts channel test {name}`."
    channel = _get_channel(name, options["project"])
    if options["change"] == "test":
        actions.send_test(channel, actor=CLI, now=now)
        return "The service accepted the test. Check that it has arrived."
    if options["change"] == "delete":
        actions.delete_channel(channel, actor=CLI)
        return f"The channel {name} is deleted."
    routing, url = _routing(options, channel), _read_url() if options["new_url"] else ""
    actions.change_channel(channel, name=name, url=url, **routing, actor=CLI, now=now)
    return f"The channel {name} is saved."


def _routing(options: Mapping[str, Any], channel: Channel) -> dict[str, Any]:
    present = channel.pipeline or channel.environment or channel.project
    return {
        "scope": present if options["scope"] is None else queries.get_scope(CLI, options["scope"]),
        "owner": channel.owner if options["owner"] is None else options["owner"],
        "kinds": options["kind"] or channel.kinds,
    }


def _read_url() -> str:
    """Not an argument, which would stay in the shell's history and show in the list of processes."""
    if url := (getpass("Apprise URL: ") if sys.stdin.isatty() else sys.stdin.readline()).strip():
        return url
    raise InvalidArgument("Give the channel's Apprise URL on standard input.")


def _get_channel(name: str, project: str | None) -> Channel:
    named = queries.managed_channels(CLI).filter(name=name)
    found = [each for each in named if project in (None, str(each.project or ""))]
    if not found:
        raise NotFound(f"There is no channel {name!r}. See `headrace alerts channel list`.")
    if len(found) > 1:
        raise InvalidArgument(
            f"Several channels are called {name}. Give --project, or '' for the organisation's."
        )
    return found[0]


def _standing(channel: Channel) -> str:
    if channel.error:
        return f"failing: {channel.error}"
    return f"last sent {_moment(channel.last_sent_at)} UTC" if channel.last_sent_at else "nothing sent yet"


def _described(incident: Incident) -> dict[str, Any]:
    return {
        "id": incident.pk,
        "kind": incident.kind,
        "scope": incident.path,
        "title": incident.title,
        "detail": incident.detail,
        "link": incident.link,
        "occurrences": incident.occurrences,
        "beganAt": incident.began_at.isoformat(),
        "endedAt": incident.ended_at and incident.ended_at.isoformat(),
        "ending": incident.ending,
    }


def _moment(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if moment else ""
