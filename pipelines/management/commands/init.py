import shlex
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from console.commands import HeadraceCommand
from pipelines.sample import write_sample


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="DIR")

    def handle(self, *, folder: str, **options: Any) -> None:
        write_sample(Path(folder).expanduser())
        self.stdout.write(f"Wrote the sample project. Serve it with: headrace up {shlex.quote(folder)}")
