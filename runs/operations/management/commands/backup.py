from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.templatetags.quantities import counted, size
from console.terminal import interrupt_on_signals, printable
from runs.operations.backing_up import back_up


class Command(HeadraceCommand):
    needs_home = False  # setting it up would migrate it, and a backup may be the step before an upgrade

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", help="a new file outside the home, such as headrace.zip")

    def handle(self, *, file: str, **options: Any) -> None:
        interrupt_on_signals()
        path = Path(file).expanduser().absolute()
        backup = back_up(path, actor=CLI)
        amount = f"{counted(backup.files, 'file')}, {size(path.stat().st_size)}"
        self.say(f"Backed up {settings.HOME} to {path}: {amount}.")
        for link in backup.links_left_out:
            self.stderr.write(printable(f"Left out {link}, which is a link."))
        if settings.HAS_OWN_SECRET_KEY:
            self.stderr.write("HEADRACE_SECRET_KEY is not in the backup. Keep it too.")
