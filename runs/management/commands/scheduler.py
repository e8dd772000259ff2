import threading
from contextlib import suppress
from typing import Any

from console.commands import ProductionCommand
from runs.scheduler import Scheduler


class Command(ProductionCommand):
    def handle(self, **options: Any) -> None:
        scheduler = Scheduler()
        scheduler.start()
        with suppress(KeyboardInterrupt):
            self.say("Scheduler ready.")
            threading.Event().wait()
        scheduler.stop()
