"""Rows as lines of the engine's log. The last one there says how far a delivery had come."""

import json
from itertools import islice

from pipelines.plane.streams.checkpoint import Ledger, Outbox
from pipelines.plane.streams.journal import Journal, entry


class LogSink:
    gathers_seconds = 0.25

    def __init__(self, log: Journal) -> None:
        self._log = log
        self._last = (0, 0)  # a delivery, and how many of its rows were written before this start

    def open(self, ledger: Ledger) -> None:
        for line in self._log.newest_first() if ledger.is_pending else ():
            head, is_row, _ = line.partition(', "row": ')
            if is_row and '"event": "row"' in head:
                said = json.loads(f"{head}}}")
                self._last = (said["delivery"], said["number"])
                break

    def deliver(self, outbox: Outbox) -> str:
        written = self._last[1] if self._last[0] == outbox.number else 0
        head = entry("row", delivery=outbox.number).removesuffix("}")
        rows = islice(enumerate(outbox.as_json(), start=1), written, None)
        self._log.append(
            (f'{head}, "number": {number}, "row": {row}}}' for number, row in rows), durably=True
        )
        return ""
