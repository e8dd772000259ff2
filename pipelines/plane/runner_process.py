"""The runner's side of the pipe: one JSON message a line, orders in and outcomes out.

The worker sends `order`, `lease` and `stop`. The runner sends `log`, `confirm_lease` and `outcome`.
"""

import gc
import json
import logging
import os
import queue
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

from pipelines.plane.stopping import StopSignal


class Channel:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        # Whatever a library prints must not be taken for a message.
        self._output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        self.orders: queue.SimpleQueue[tuple[Any, StopSignal]] = queue.SimpleQueue()
        self.leases: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def send(self, kind: str, body: Any) -> None:
        try:
            print(json.dumps([kind, body]), file=self._output, flush=True)
        except BrokenPipeError:
            self._exit()

    def listen(self) -> None:
        stop = StopSignal()
        try:
            for line in sys.stdin.buffer:
                kind, body = json.loads(line)
                if kind == "order":
                    stop = StopSignal()
                    self.orders.put((body, stop))
                elif kind == "lease":
                    self.leases.put(body)
                else:
                    stop.request()
        finally:
            self._exit()

    def _exit(self) -> NoReturn:
        """The worker has gone. Leave at once, even from the middle of a query."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)  # with what it started: a JVM would take its time
        os._exit(0)


def serve(scratch: Path) -> None:
    # A service manager signals the whole group. The worker decides whether this task drains or stops.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    logging.disable()  # PySpark logs each error whole, with any parameter's value in it
    channel = Channel(scratch)
    threading.Thread(target=channel.listen, daemon=True).start()

    gc.disable()  # imports leave next to nothing to collect
    # These take a second, during which the runner must already notice that its worker has gone.
    from pipelines.plane.attempts import Attempts
    from pipelines.plane.orders import Lease, TaskOrder
    from pipelines.plane.writing import Supervisor

    def confirm_lease(markers: tuple[str, ...]) -> Lease:
        channel.send("confirm_lease", markers)
        return Lease.model_validate(channel.leases.get())

    def log(level: str, text: str) -> None:
        channel.send("log", [level, text])

    attempts = Attempts(scratch)
    attempts.warm_up()
    gc.freeze()  # the collector need never again walk what was imported
    gc.enable()
    while True:
        body, stop = channel.orders.get()
        order = TaskOrder.model_validate(body)
        outcome = attempts.run(order, Supervisor(confirm_lease, log, stop))
        channel.send("outcome", outcome.model_dump(mode="json"))
        if outcome.status == "succeeded" and channel.orders.empty():
            attempts.expect_readers(order, outcome.engine)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
