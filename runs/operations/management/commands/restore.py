from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.terminal import printable
from runs.operations.restoring import restore


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", help="a file that `headrace backup` wrote")
        parser.add_argument("--replace", action="store_true", help="set aside what the home holds now")

    def handle(self, *, file: str, replace: bool, **options: Any) -> None:
        restored = restore(Path(file).expanduser().absolute(), replace=replace, actor=CLI, now=timezone.now())
        self.say(printable(f"Restored {settings.HOME} as it was at {restored.taken_at}."))
        if restored.set_aside:
            self.say(f"What it held is in {restored.set_aside}. Delete that once you are satisfied.")
