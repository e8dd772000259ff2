"""A stream's loop. Whenever it is killed, each message counts once and each row is delivered once:

1. Read a batch, and compute in temporary tables what it does to the open windows and which rows it gives.
2. Commit the windows, the offsets and those rows, the outbox, to the checkpoint together.
3. Deliver the outbox under its number. The sink skips a number that it already has.
4. Record that it was delivered. A start that finds an outbox not so recorded goes to 3.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import duckdb

from pipelines.plane.streams import parts
from pipelines.plane.streams.checkpoint import OUTBOX, Checkpoint, Outbox
from pipelines.plane.streams.feeds import Dimension, Feed
from pipelines.plane.streams.folder import Folder, Stored
from pipelines.plane.streams.journal import entry
from pipelines.plane.streams.messages import Messages
from pipelines.plane.streams.operators import Step
from pipelines.plane.streams.progress import Progress
from pipelines.plane.streams.reporting import Reporter
from pipelines.plane.streams.scope import reason_of
from pipelines.plane.streams.sinks.contract import Sink
from pipelines.plane.streams.sinks.log import LogSink
from pipelines.spec.streams.definition import CHUNK_ROWS, Definition
from pipelines.spec.streams.endpoints import Topic, parse_sink
from pipelines.spec.streams.refusals import StreamError, invalid

if TYPE_CHECKING:
    from pipelines.plane.orders import Lake

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def open_sink(stream: Stored, folder: Folder, reporter: Reporter, lake: "Lake | None", format: str) -> Sink:
    parts.require_extra(stream.definition)
    endpoint = parse_sink(stream.definition.sink)
    if endpoint is None:
        return LogSink(folder.log)
    if isinstance(endpoint, Topic):
        from pipelines.plane.streams.sinks.kafka import KafkaSink

        return KafkaSink(endpoint, stream.id, folder.verdict)
    if lake is None:
        raise invalid(f"{stream.definition.name} writes a table, and so needs a lake.")
    from pipelines.plane.streams.sinks.table import TableSink

    return TableSink(stream, lake, format, folder.scratch, reporter.note)


@contextmanager
def open_engine(
    definition: Definition, folder: Folder, sink: Sink, reporter: Reporter, *, follows: bool
) -> Iterator["Engine"]:
    """The engine has resumed, and has made the delivery that it was left in the middle of."""
    try:
        shutil.rmtree(folder.scratch, ignore_errors=True)
        folder.scratch.mkdir()
        with ExitStack() as resources:
            checkpoint = Checkpoint(folder)
            resources.callback(checkpoint.close)
            yield Engine(definition, checkpoint, sink, reporter, resources, follows=follows)
    except (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.FatalException, OSError) as error:
        raise StreamError(
            f"The engine cannot go on: {reason_of(error)} Put that right, and start it."
        ) from None


class Engine:
    def __init__(
        self,
        definition: Definition,
        checkpoint: Checkpoint,
        sink: Sink,
        reporter: Reporter,
        resources: ExitStack,
        *,
        follows: bool,
    ) -> None:
        self._checkpoint = checkpoint
        self._connection = connection = checkpoint.connection
        self._ledger = ledger = checkpoint.ledger
        self._sink = sink
        self._reporter = reporter
        self._batch_rows = definition.checkpoint_every * CHUNK_ROWS
        self._operator = parts.open_operator(connection, definition, ledger)
        feeds = []
        for index in range(len(ledger.types)):
            feeds.append(Feed(connection, definition, self._operator, index, follows=follows))
            resources.callback(feeds[-1].source.close)
        self._feed = feeds[0]
        self._dimensions = [Dimension(connection, feed, index) for index, feed in enumerate(feeds) if index]
        # What is in the outbox is owed even if the source has since lost messages.
        sink.open(ledger)
        self._deliver()
        self._feed.open(ledger.identity, ledger.positions)
        for dimension in self._dimensions:
            dimension.feed.open("", {})
            if dimension.feed.is_file:
                dimension.load(reporter)
        self._note_positions({})
        self._report()

    def follow(self) -> None:
        """Until it is asked to stop."""
        self._load_dimensions()
        while not self._reporter.is_stopping():
            self.take_batch()

    def drain(self) -> None:
        """To the source's present end, where every window closes."""
        self._load_dimensions()
        while not self._feed.source.is_caught_up():
            self.take_batch()
        self._commit(self._operator.finish())
        self._report()

    def take_batch(self) -> None:
        messages = self._feed.read(self._batch_rows, self._sink.gathers_seconds, self._reporter)
        for dimension in self._dimensions:
            dimension.follow(self._reporter)
        for _ in self._feed.decoder.pieces(messages):
            self._take_piece(messages)
        self._note_positions(messages.ends)
        self._report()

    def _load_dimensions(self) -> None:
        for dimension in self._dimensions:
            dimension.load(self._reporter)

    def _take_piece(self, messages: Messages) -> None:
        ledger, source = self._ledger, self._feed.source
        ledger.identity, ledger.positions = source.identity, source.starts | ledger.positions
        read = "SELECT _row_partition, max(_row_offset) + 1, count(*) FROM _decoded GROUP BY 1"
        for partition, position, count in self._connection.execute(read).fetchall():
            ledger.positions[partition] = position
            ledger.rows_in += count
        step = self._operator.take()
        ledger.malformed_rows += self._feed.set_aside(messages, self._reporter)
        self._commit(step)

    def _note_positions(self, ends: dict[int, int]) -> None:
        """Those that moved with no message: of new partitions, and past transactions' markers."""
        ledger, source = self._ledger, self._feed.source
        positions = {
            partition: max(ledger.positions.get(partition, start), ends.get(partition, 0))
            for partition, start in source.starts.items()
        }
        if positions != ledger.positions:
            ledger.identity, ledger.positions = source.identity, positions
            self._checkpoint.commit()

    def _commit(self, step: Step) -> None:
        ledger = self._ledger
        if failed := step.failed_windows:
            ledger.malformed_rows += len(failed)
            reasons = [f"The SQL fails on the window {window}. {reason}" for window, reason in failed]
            self._reporter.set_aside(
                (entry("malformed", message=each) for each in reasons), len(failed), reasons[0]
            )
        rows = (
            self._connection.execute("SELECT count(*) FROM _results").fetchall()[0][0]
            if step.has_results
            else 0
        )
        if rows:
            ledger.rows_out += rows
            ledger.deliveries += 1
            step.statements.append(f"CREATE TABLE {OUTBOX} AS FROM _results")
        self._checkpoint.commit(step.statements)
        self._deliver()

    def _deliver(self) -> None:
        ledger = self._ledger
        if not ledger.is_pending:
            return
        outbox = Outbox(self._connection, ledger.deliveries)
        if commit_id := self._reporter.patiently(lambda: self._sink.deliver(outbox)):
            ledger.last_commit_id, ledger.last_commit_at = commit_id, datetime.now(UTC).isoformat()
        ledger.delivered = ledger.deliveries
        self._checkpoint.commit([f"DROP TABLE {OUTBOX}"])

    def _report(self) -> None:
        ledger, scope = self._ledger, self._operator.scope
        watermark = held_by = None
        if ledger.watermark is not None:
            watermark = _EPOCH + max(
                timedelta(microseconds=ledger.watermark), datetime.min.replace(tzinfo=UTC) - _EPOCH
            )
        if scope.query.windowing and len(ledger.positions) > 1:
            held_by = min(sorted(ledger.positions), key=lambda each: ledger.latest.get(each, float("-inf")))
        self._reporter.report(
            Progress(
                rows_in=ledger.rows_in,
                rows_out=ledger.rows_out,
                late_rows=ledger.late_rows,
                malformed_rows=ledger.malformed_rows,
                lag=self._feed.source.lag(),
                watermark=watermark,
                held_by=held_by,
                absent_fields=[name for _, name in scope.absent()]
                if ledger.rows_in > ledger.malformed_rows
                else [],
                last_commit_id=ledger.last_commit_id,
                last_commit_at=datetime.fromisoformat(ledger.last_commit_at)
                if ledger.last_commit_at
                else None,
            )
        )
