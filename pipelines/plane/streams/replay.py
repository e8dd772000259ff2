"""One pass over what a source holds now, in this process. It keeps nothing, and disturbs no checkpoint."""

import tempfile
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pipelines.plane.orders import Lake
from pipelines.plane.streams.checkpoint import Ledger, Outbox
from pipelines.plane.streams.engine import open_engine, open_sink
from pipelines.plane.streams.folder import Folder, Stored
from pipelines.plane.streams.journal import Journal
from pipelines.plane.streams.progress import Progress
from pipelines.plane.streams.rehearsal import rehearse
from pipelines.plane.streams.reporting import Reporter
from pipelines.spec.streams.definition import Definition

Listener = Callable[[str], object]


def replay(
    definition: Definition,
    *,
    on_row: Listener,
    on_log: Listener = lambda line: None,
    lake: Lake | None = None,
    format: str = "iceberg",
) -> Progress:
    """Rows go to the definition's sink as a new stream's would, or with none to `on_row` as JSON."""
    rehearse(definition)
    with tempfile.TemporaryDirectory(prefix="headrace-replay-") as path:
        folder = Folder(Path(path))
        folder.log = folder.set_aside = _Relay(folder.log.path, on_log)
        reporter = _Reporter(folder, lambda: False)
        reporter.interval = definition.progress_interval
        stream = Stored(uuid.uuid4().hex, definition)
        sink = open_sink(stream, folder, reporter, lake, format) if definition.sink else _Handing(on_row)
        with open_engine(definition, folder, sink, reporter, follows=False) as engine:
            engine.drain()
    return replace(reporter.progress, held_by=None, has_ended=True)


class _Relay(Journal):
    def __init__(self, path: Path, listener: Listener) -> None:
        super().__init__(path)
        self._listener = listener

    def append(self, lines: Iterable[str], *, durably: bool = False) -> None:
        for line in lines:
            self._listener(line)


class _Reporter(Reporter):
    def set_aside(self, lines: Iterable[str], count: int, reason: str) -> None:
        """There will be no file to point to."""
        self._folder.log.append(lines)


@dataclass
class _Handing:
    listener: Listener
    gathers_seconds: float = 1.0

    def open(self, ledger: Ledger) -> None:
        """Nothing is ever pending: the checkpoint is new."""

    def deliver(self, outbox: Outbox) -> str:
        for row in outbox.as_json():
            self.listener(row)
        return ""
