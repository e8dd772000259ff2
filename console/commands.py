"""What every `headrace` subcommand has in common."""

import sys
from argparse import SUPPRESS
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from console import home
from console.cli import COMMANDS
from console.errors import Refusal
from console.terminal import interrupt_on_signals, printable


class HeadraceCommand(BaseCommand):
    needs_home = True
    requires_system_checks: list[str] = []

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = self.help or f"{COMMANDS[subcommand]}."
        return super().create_parser(prog_name, subcommand, **kwargs)

    def add_base_argument(self, parser: CommandParser, *args: Any, **kwargs: Any) -> None:
        """Django's own options still work, but stay out of `--help`."""
        parser.add_argument(*args, **{**kwargs, "help": SUPPRESS})

    def prepare(self) -> None:
        if self.needs_home:
            home.prepare()

    def say(self, text: str) -> None:
        """Print at once, even into a pipe."""
        self.stdout.write(text)
        self.stdout.flush()

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.prepare()
            return super().execute(*args, **options)
        except Refusal as refusal:
            print(f"headrace: {printable(refusal.message)}", file=options.get("stderr") or sys.stderr)
            sys.exit(1)


class ProductionCommand(HeadraceCommand):
    """One of the long-lived processes that share PostgreSQL, Redis and a lake."""

    def prepare(self) -> None:
        home.require_production()
        home.prepare()
        interrupt_on_signals()
