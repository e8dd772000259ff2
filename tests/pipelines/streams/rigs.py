"""Streams run in the test's own process, a batch at a time."""

import json
from contextlib import contextmanager
from dataclasses import dataclass

from pipelines.plane.streams.control import Stream
from pipelines.plane.streams.engine import open_engine, open_sink
from pipelines.plane.streams.progress import Progress
from pipelines.plane.streams.replay import replay
from pipelines.plane.streams.reporting import Reporter
from pipelines.spec.streams.definition import Definition
from tests.servers import wait_for

MINUTE = "TUMBLE(ts, INTERVAL 1 MINUTE)"
COUNTS = f"SELECT {MINUTE}, count(*) AS n FROM orders GROUP BY {MINUTE}"


def at(seconds, **fields):
    """A message that many seconds into 2026."""
    return {"ts": clock(seconds).replace(" ", "T") + "Z", **fields}


def clock(seconds):
    return f"2026-01-01 {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def append(path, messages):
    with path.open("ab") as file:
        for message in messages:
            file.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
    return f"file://{path}"


@dataclass
class Replayed:
    rows: list
    set_aside: dict  # each reason, by offset
    progress: Progress


def replayed(sql, source, **flags):
    rows, lines = [], []
    progress = replay(
        Definition.from_flags("s", sql, source, **flags), on_row=rows.append, on_log=lines.append
    )
    set_aside = {line.get("offset"): line["message"] for line in map(json.loads, lines)}
    return Replayed([json.loads(row) for row in rows], set_aside, progress)


class Killed(BaseException):
    pass


@dataclass
class Rig:
    stream: Stream
    lake: object = None
    format: str = "iceberg"

    @contextmanager
    def running(self, *, dies=""):
        """With `dies`, the engine ends just `before` or `after` its first delivery, as if killed."""
        folder = self.stream.folder
        reporter, stored = Reporter(folder, lambda: False), folder.load()
        sink = open_sink(stored, folder, reporter, self.lake, self.format)
        sink.gathers_seconds, deliver = 0.01, sink.deliver

        def deliver_and_die(outbox):
            if dies == "after":
                deliver(outbox)
            raise Killed

        if dies:
            sink.deliver = deliver_and_die
        with open_engine(stored.definition, folder, sink, reporter, follows=True) as self.engine:
            yield self

    def take(self, rows_in):
        """Until it has read that many messages in all."""
        wait_for(lambda: self.engine.take_batch() or self.progress.rows_in >= rows_in)

    def run(self, rows_in, **how):
        with self.running(**how):
            self.take(rows_in)

    @property
    def progress(self):
        return self.stream.status().progress

    def logged_rows(self):
        return logged_rows(self.stream)


def logged_rows(stream):
    return [line["row"] for line in map(json.loads, stream.log_tail(10**6)) if line["event"] == "row"]
