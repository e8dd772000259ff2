import sys
from typing import Any

from django.core.management.base import CommandParser

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import InvalidArgument
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.tables.lineage import printing
from pipelines.tables.lineage.catalog import Catalog
from pipelines.tables.lineage.graphs import MOST_NODES, Lineage

_FORMATS = {"text": printing.as_text, "json": printing.as_json, "svg": printing.as_svg}


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="TABLE[.COLUMN]")
        parser.add_argument("--column", default="", help="for a column whose dotted name is also a table's")
        parser.add_argument("--upstream", action="store_true", help="only what it comes from")
        parser.add_argument("--downstream", action="store_true", help="only what reads it")
        parser.add_argument("--depth", type=int, metavar="STEPS", help="default: all")
        parser.add_argument("--format", choices=list(_FORMATS), default="text")
        add_target_arguments(parser)

    def handle(self, *, name: str, column: str, depth: int | None, **options: Any) -> None:
        if depth is not None and depth < 1:
            raise InvalidArgument("--depth is a number of steps, from 1. Leave it out for all of them.")
        lineage = Lineage(target_environment(options), CLI)
        table, column = (name.lower(), column) if column else _split(name, lineage.catalog)
        direction = "both"
        if options["upstream"] != options["downstream"]:
            direction = "upstream" if options["upstream"] else "downstream"
        most = MOST_NODES if options["format"] == "svg" else sys.maxsize
        graph = lineage.around(table, column, direction=direction, depth=depth, most=most)
        self.stdout.write(_FORMATS[options["format"]](graph))
        if graph.is_cut:
            self.stderr.write(f"Only the nearest {len(graph.nodes)} are drawn. Text and JSON have them all.")


def _split(name: str, catalog: Catalog) -> tuple[str, str]:
    """A table has two levels or three, and the longer reading wins."""
    levels = name.split(".")
    for length in (3, 2):
        if catalog.has(table := ".".join(levels[:length]).lower()):
            return table, ".".join(levels[length:])
    return ".".join(levels[:3]).lower(), ""
