import threading
from contextlib import suppress
from typing import Any

from console.commands import ProductionCommand
from runs.preflight import check_broker_and_lake
from runs.scheduler import Scheduler


class Command(ProductionCommand):
    def handle(self, **options: Any) -> None:
        check_broker_and_lake()
        scheduler = Scheduler()
        scheduler.start()
        with suppress(KeyboardInterrupt):
            self.say("Scheduler ready.")
            threading.Event().wait()
        scheduler.stop()
