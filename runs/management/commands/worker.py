import time
from contextlib import suppress
from typing import Any

from django.conf import settings

from console.commands import ProductionCommand
from console.errors import Unavailable
from runs.preflight import check_broker_and_lake
from runs.worker import Worker


class Command(ProductionCommand):
    def handle(self, **options: Any) -> None:
        check_broker_and_lake()
        worker = Worker(settings.WORKER_SLOTS)
        worker.start()
        try:
            with suppress(KeyboardInterrupt):
                self.say(f"Worker ready on plane {settings.PLANE}. Slots: {settings.WORKER_SLOTS}.")
                while worker.is_consuming():
                    time.sleep(0.5)
                # Staying up would look healthy while doing nothing.
                raise Unavailable("Celery's consumer has stopped; see above. Start the worker again.")
            self.say(
                f"Draining: running tasks have {settings.DRAIN_SECONDS} s. Another signal stops them now."
            )
        finally:
            worker.stop(drain_seconds=settings.DRAIN_SECONDS)
