"""What every `headrace` subcommand has in common."""

import sys
from argparse import SUPPRESS
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from console import home
from console.cli import COMMANDS
from console.errors import Refusal
from console.terminal import printable


class HeadraceCommand(BaseCommand):
    needs_home = True
    requires_system_checks: list[str] = []

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = self.help or f"{COMMANDS[subcommand]}."
        return super().create_parser(prog_name, subcommand, **kwargs)

    def add_base_argument(self, parser: CommandParser, *args: Any, **kwargs: Any) -> None:
        """Django's own options still work, but stay out of `--help`."""
        parser.add_argument(*args, **{**kwargs, "help": SUPPRESS})

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.needs_home:
                home.prepare()
            return super().execute(*args, **options)
        except Refusal as refusal:
            print(f"headrace: {printable(refusal.message)}", file=options.get("stderr") or sys.stderr)
            sys.exit(1)
