import sys
from typing import Any

from django.core.management.base import CommandParser

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.spreadsheets import inert
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.tables import actions, printing


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("sql", metavar="SQL", help="one SELECT")
        parser.add_argument("--format", choices=["table", "csv", "json"], default="table")
        parser.add_argument(
            "--raw", action="store_true", help="in CSV, leave text that a spreadsheet would run as a formula"
        )
        add_target_arguments(parser)

    def handle(self, *, sql: str, **options: Any) -> None:
        result = actions.query(target_environment(options), sql, actor=CLI)
        if options["format"] == "json":
            printing.write_json(result.columns, result.rows, sys.stdout)
        elif options["format"] == "table":
            printing.write_table(result.columns, result.rows, sys.stdout)
        elif options["raw"]:
            printing.write_csv(result.columns, result.rows, sys.stdout, text=str)
        else:
            printing.write_csv(result.columns, result.rows, sys.stdout, text=inert)
            if any(isinstance(value, str) and inert(value) != value for row in result.rows for value in row):
                self.stderr.write(
                    "Text that reads as a formula now starts with '. Add --raw to keep it as is."
                )
