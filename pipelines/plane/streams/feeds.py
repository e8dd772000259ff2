"""A relation's messages, from their source to typed rows; and the tables that dimensions keep of theirs."""

from collections.abc import Callable, Iterator
from functools import partial

import duckdb

from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.streams import parts
from pipelines.plane.streams.decoding import NO_VALUE, Decoder
from pipelines.plane.streams.field_types import Types, sql_type
from pipelines.plane.streams.journal import entry
from pipelines.plane.streams.messages import Messages
from pipelines.plane.streams.operators import Projection
from pipelines.plane.streams.reporting import Reporter
from pipelines.plane.streams.scope import dimension_table
from pipelines.spec.streams.definition import Definition
from pipelines.spec.streams.refusals import StreamError

_KEPT_BYTES = 4096  # of a message that is set aside
_DIMENSION_ROWS = 100_000


class Feed:
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        definition: Definition,
        operator: Projection,
        index: int,
        *,
        follows: bool,
    ) -> None:
        relation = operator.scope.query.relations[index]
        self._connection = connection
        self.types: Callable[[], Types] = lambda: operator.scope.types[index]
        self._dimension = relation.dimension
        self.address = dict(definition.dimensions)[relation.dimension] if index else definition.source
        self.is_file = self.address.startswith("file:")
        registry = "" if self.is_file else definition.schema_registry
        self._reader = parts.open_reader("" if index else definition.schema, registry)
        declared = self._reader.declared if self._reader else {}
        self.decoder = Decoder(connection, relation, self.types, partial(operator.adopt, index), declared)
        self.source = parts.open_source(self.address, follows=follows, is_dimension=bool(index))

    def open(self, identity: str, positions: dict[int, int]) -> None:
        if self._reader:
            self._reader.open()
        self.source.open(identity, positions)

    def read(self, rows: int, seconds: float, reporter: Reporter) -> Messages:
        messages = reporter.patiently(lambda: self.source.poll(rows, seconds, reporter.is_stopping))
        # Nothing that was read counts until it is known to be of the same topic.
        if messages or messages.ends or seconds:
            reporter.patiently(self.source.verify)
        if self._reader:
            reporter.patiently(partial(self._reader.convert, messages))
        return messages

    def set_aside(self, messages: Messages, reporter: Reporter, among: str = "true") -> int:
        """Those in `_decoded` that have a problem."""
        problems = self.problems(among)
        whose = {"dimension": self._dimension} if self._dimension else {}

        def lines() -> Iterator[str]:
            for place, reason in problems:
                value = (messages.values[place] or b"")[:_KEPT_BYTES].decode(errors="backslashreplace")
                where = {"partition": messages.partitions[place], "offset": messages.offsets[place]}
                yield entry("malformed", message=reason, **whose, **where, value=value)

        if problems:
            reporter.set_aside(lines(), len(problems), problems[0][1])
        return len(problems)

    def problems(self, among: str = "true") -> list[tuple[int, str]]:
        return self._connection.execute(
            "SELECT _row_place, _row_problem FROM _decoded "
            f"WHERE _row_problem IS NOT NULL AND {among} ORDER BY 1"
        ).fetchall()


class Dimension:
    """Built anew at each start: from a whole file, or from the last message for each key of a changelog."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, feed: Feed, index: int) -> None:
        self._connection = connection
        self.feed = feed
        self._table = dimension_table(index)
        self._columns: Types = {}
        connection.execute(f"CREATE TEMP TABLE {self._table} (_row_key BLOB)")
        self._reshape()

    def load(self, reporter: Reporter) -> None:
        while not self.feed.source.is_caught_up():
            reporter.check_stop()
            self._apply(self.feed.read(_DIMENSION_ROWS, 0.05, reporter), reporter)

    def follow(self, reporter: Reporter) -> None:
        if not self.feed.is_file:
            self._apply(self.feed.read(_DIMENSION_ROWS, 0, reporter), reporter)

    def _apply(self, messages: Messages, reporter: Reporter) -> None:
        for place, key in enumerate(messages.keys):
            if key is None:
                messages.problems[place] = "It has no key, which a changelog needs."
        for _ in self.feed.decoder.pieces(messages):
            self._reshape()
            rows = "_decoded"
            if self.feed.is_file:
                for place, reason in self.feed.problems():
                    path = self.feed.address.removeprefix("file://")
                    raise StreamError(f"{path}, line {messages.offsets[place]}: {reason} Correct the file.")
            else:
                is_change = f"coalesce(_row_problem = '{NO_VALUE}', true)"
                self.feed.set_aside(messages, reporter, f"NOT {is_change}")
                is_last = "_row_place = max(_row_place) OVER (PARTITION BY _row_key)"
                rows = f"(FROM _decoded WHERE {is_change} QUALIFY {is_last})"
                self._connection.execute(
                    f"DELETE FROM {self._table} WHERE _row_key IN (SELECT _row_key FROM {rows})"
                )
            columns = ", ".join(("_row_key", *map(identifier, self._columns)))
            self._connection.execute(
                f"INSERT INTO {self._table} SELECT {columns} FROM {rows} WHERE _row_problem IS NULL"
            )

    def _reshape(self) -> None:
        if (types := self.feed.types()) != self._columns:
            columns = "".join(
                f", {identifier(name) if name in self._columns else 'NULL'}::{sql_type(kind)} "
                f"AS {identifier(name)}"
                for name, kind in types.items()
            )
            self._connection.execute(
                f"CREATE OR REPLACE TEMP TABLE {self._table} AS SELECT _row_key{columns} FROM {self._table}"
            )
            self._columns = types
