from typing import Any

from console.commands import HeadraceCommand
from pipelines.editors import schema_text


class Command(HeadraceCommand):
    needs_home = False

    def handle(self, **options: Any) -> None:
        self.stdout.write(schema_text())
