from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO, cast

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import InvalidArgument, Unavailable
from console.terminal import printable
from pipelines.actions import sync
from pipelines.management.targets import (
    add_target_arguments,
    environments_here,
    require_applied,
    target_environment,
    target_or_this_folder,
)
from pipelines.plane.loading import areas
from pipelines.tables.access import Access, access_of
from pipelines.tables.printing import write_json, write_table
from runs.arrivals import actions, listings, queries
from runs.arrivals.models import DeclaredVolume
from runs.arrivals.prospects import Prospects
from runs.arrivals.reaching import reach


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        listing = verbs.add_parser("list", help="list an environment's volumes")
        show = verbs.add_parser("show", help="list a volume's files, newest first in each area")
        put = verbs.add_parser("put", help="copy a file into incoming/")
        replay = verbs.add_parser("replay", help="have an archived or unresolved file loaded again")
        for verb in (show, put, replay):
            verb.add_argument("volume", metavar="VOLUME")
        show.add_argument("--area", choices=areas.AREAS, help="default: all of them")
        show.add_argument("--containing", default="", metavar="TEXT", help="only paths that hold this")
        show.add_argument("--limit", type=int, default=20, metavar="N", help="for each area; default: 20")
        put.add_argument("file", metavar="FILE", type=Path)
        put.add_argument("--name", metavar="PATH", help="below incoming/; default: the file's own name")
        replay.add_argument("path", metavar="PATH", help="as `show` prints it, such as archive/orders.csv")
        for verb in (listing, show):
            verb.add_argument("--json", action="store_true", help="print an array of objects")
        for verb in verbs.choices.values():
            add_target_arguments(verb)

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "put" and not options["project"] and not environments_here(options):
            # A new project's first file comes before its first run.
            require_applied(sync(target_or_this_folder(options), actor=CLI, now=timezone.now()), self.stderr)
        access = access_of(CLI, target_environment(options))
        if verb == "list":
            columns = ("volume", "location", "incoming", "unresolved", "loads", "rules", "problem")
            self.print_rows(columns, list(map(_summary, queries.visible_volumes(access))), options["json"])
            return
        declared = queries.get_volume(access, options["volume"])
        if verb == "show":
            self.show(declared, access, options)
        elif verb == "put":
            self.announce(declared, _put(declared, options["file"], options["name"]))
        else:
            self.announce(
                declared, actions.replay_file(declared, options["path"], actor=CLI, now=timezone.now())
            )

    def show(self, declared: DeclaredVolume, access: Access, options: dict[str, Any]) -> None:
        limit, rows = options["limit"], []
        if not 1 <= limit <= listings.MOST_LISTED:
            raise InvalidArgument(f"Give a --limit from 1 to {listings.MOST_LISTED}.")
        with reach(declared) as volume:
            for area in [options["area"]] if options["area"] else areas.AREAS:
                listing = listings.listing_of(volume, area, options["containing"])
                if listing.is_cut or len(listing.files) > limit:
                    total = f"{'over ' if listing.is_cut else ''}{len(listing.files):,}"
                    note = f"{area}/ has {total} files. Use --limit or --containing to see others."
                    self.stderr.write(note, style_func=str)
                rows += [
                    (
                        areas.printable(row.file.path),
                        row.file.entry.size_bytes,
                        row.modified_at.replace(microsecond=0),
                        row.note,
                    )
                    for row in listings.described(listing.files[:limit], volume, declared, access)
                ]
        self.print_rows(("path", "bytes", "modified_at", "note"), rows, options["json"])

    def announce(self, declared: DeclaredVolume, path: str) -> None:
        prospect = Prospects(declared).of(path)
        start = f" To start one: headrace run {prospect.pipeline}" if prospect.pipeline else ""
        self.say(printable(f"The file is now {areas.printable(path)}. {prospect.sentence}{start}"))

    def print_rows(self, columns: Sequence[str], rows: Sequence[Sequence[Any]], as_json: bool) -> None:
        (write_json if as_json else write_table)(columns, rows, cast(TextIO, self.stdout))


def _summary(declared: DeclaredVolume) -> tuple[str, ...]:
    users = ", ".join(declared.plan.loads), ", ".join(map(str, declared.rules.order_by("name")))
    try:
        with reach(declared) as volume:
            counts = [listings.count_of(volume, area) for area in (areas.INCOMING, areas.UNRESOLVED)]
    except Unavailable as fault:
        return (declared.name, declared.plan.path, "", "", *users, fault.message)
    return (declared.name, areas.printable(volume.location), *counts, *users, "")


def _put(declared: DeclaredVolume, file: Path, name: str | None) -> str:
    try:
        content = file.open("rb")
    except OSError as error:
        raise InvalidArgument(f"Cannot read {file}: {error.strerror}. Name one file.") from None
    with content:
        return actions.deliver_file(declared, file.name if name is None else name, content, actor=CLI)
