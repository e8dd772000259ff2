import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from console.commands import ProductionCommand
from console.errors import Unavailable
from pipelines.spec.trains import TRAINS
from runs.compute import what_spark_lacks
from runs.models import Process, Queue
from runs.preflight import check_broker_and_lake
from runs.worker import Worker


class Command(ProductionCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--queue",
            action="append",
            default=[],
            choices=Queue.values,
            help="serve only this queue; may be repeated. Default: all of them",
        )

    def handle(self, *, queue: list[str], **options: Any) -> None:
        worker = Worker(settings.WORKER_SLOTS, queues=queue)
        check_broker_and_lake()
        worker.start()
        try:
            with suppress(KeyboardInterrupt):
                self.greet(worker.process)
                while worker.is_consuming():
                    time.sleep(0.5)
                # Staying up would look healthy while doing nothing.
                raise Unavailable("Celery's consumer has stopped; see above. Start the worker again.")
            self.say(
                f"Draining: running tasks have {settings.DRAIN_SECONDS} s. Another signal stops them now."
            )
        finally:
            worker.stop(drain_seconds=settings.DRAIN_SECONDS)

    def greet(self, process: Process) -> None:
        if "spark" in TRAINS[process.train] and (lacking := what_spark_lacks()):
            self.say(f"This worker takes no task that needs Spark. For those, install {lacking}.")
        self.say(
            f"Worker ready on plane {process.plane_id}. Slots: {process.slots}. Train: {process.train}. "
            f"Engines: {', '.join(process.engines)}. Queues: {', '.join(process.queues)}."
        )
