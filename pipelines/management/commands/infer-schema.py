import os
import shlex
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.template.defaultfilters import pluralize

from console.commands import HeadraceCommand
from console.terminal import printable
from pipelines.declaring import Wishes, as_flags, declare_load
from pipelines.folders import current_project_folder
from pipelines.spec.schema.load import FILE_FORMATS


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument("--table", default="", help="default: bronze.<the file's name>")
        parser.add_argument("--volume", default="", help="default: <the table's layer>.files.landing")
        parser.add_argument("--pipeline", default="", help="default: load-<the table's name>")
        parser.add_argument("--format", default="", choices=FILE_FORMATS, help="default: from the extension")
        parser.add_argument(
            "-o",
            "--option",
            action="append",
            default=[],
            type=_option,
            metavar="NAME=VALUE",
            help="one of a load's options, such as sheet=Orders or dateFormat=%%d/%%m/%%Y",
        )
        parser.add_argument("--widths", default=(), type=_widths, help="of fixed-width columns, as in 6,20,8")
        parser.add_argument("--print", action="store_true", help="print the declarations, and write nothing")

    def handle(self, *, file: Path, option: list[tuple[str, str]], **options: Any) -> None:
        given: dict[str, object] = dict(option)
        if "nullValues" in given:
            given["nullValues"] = [value for name, value in option if name == "nullValues"]
        named = {key: options[key] for key in ("table", "volume", "pipeline", "format", "widths")}
        declared = declare_load(current_project_folder(), file.expanduser(), Wishes(**named, options=given))
        inference, counts = declared.inference, declared.inference.counts
        remarks = [
            *map(as_flags, inference.notes),
            f"Of the sample's {counts.read:,} record{pluralize(counts.read)}, {counts.loaded:,} would load.",
        ]
        if options["print"]:
            self.stdout.write(declared.scaffold.printed())
            self.stderr.write(printable("\n".join(remarks)), style_func=str)
            return
        written = declared.write()
        delivery = ["headrace", "volume", "put", inference.load.volume, str(file)]
        if declared.incoming:
            delivery = ["cp", str(file), f"{os.path.relpath(declared.incoming)}/"]
        steps = ("To load it:", f"  {shlex.join(delivery)}", f"  headrace run {declared.pipeline}")
        self.stdout.write(printable("\n".join((*written, *remarks, *steps))))


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("write NAME=VALUE, as in sheet=Orders")
    return name, value


def _widths(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) for part in parts):
        raise ArgumentTypeError("write each column's number of characters, as in 6,20,8")
    return list(map(int, parts))
