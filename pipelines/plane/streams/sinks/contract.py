"""What the engine asks of a sink."""

from typing import Protocol

from pipelines.plane.streams.checkpoint import Ledger, Outbox
from pipelines.spec.streams.refusals import StreamError


class Sink(Protocol):
    gathers_seconds: float  # how long messages are gathered for one delivery, unless enough come sooner

    def open(self, ledger: Ledger) -> None: ...

    def deliver(self, outbox: Outbox) -> str:
        """Whatever of it has not landed before. Returns the lake's commit, if there is one."""


def refuse_if_ahead(landed: int, ledger: Ledger, sink: object) -> None:
    if landed > ledger.deliveries:
        raise StreamError(
            f"{sink} has rows of this stream that its checkpoint does not know of, so they would be written "
            "twice. Put the newest checkpoint back, or delete the stream and create it again."
        )
