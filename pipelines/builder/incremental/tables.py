"""A stored stage's rows. Each has a tag, by which a change finds it, and the tick that added it.

A small table is one DuckDB table, which a change scans. A large one is in three parts: frozen rows, which are
indexed and never change; the positions of those that are gone since; and the recent rows.
"""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import duckdb
import numpy
import pyarrow as pa

from pipelines.builder.incremental.frozen import FrozenRows, Positions, survives_arrow
from pipelines.builder.incremental.stages import TAG, Wanted
from pipelines.builder.session import Session, Types, listed
from pipelines.plane.engines.duckdb.spelling import identifier

ADDED_IN, _GONE = (f"{word}_{uuid.uuid4().hex}" for word in ("added_in", "gone"))
FREEZE_FROM_ROWS = 100_000  # to scan fewer takes no longer than to look them up
_SHARE = 8  # with more than one frozen row in so many changed or wanted, the index is no help

# The last is how DuckDB says that a batch has more text than Arrow can address.
_NO_ROOM = (
    OSError,
    MemoryError,
    duckdb.OutOfMemoryException,
    duckdb.IOException,
    duckdb.InvalidInputException,
)


class Table:
    def __init__(self, session: Session, name: str, types: Types) -> None:
        self._session = session
        self._types = {**types, TAG: "UBIGINT"}
        schema, _, self._name = name.replace('"', "").partition(".")
        self._recent = name
        self._old, self._gone, self.whole = (
            f"{schema}.{self._part(role)}" for role in ("old", "gone", "whole")
        )
        self.keys: set[str] = {TAG}  # to index by
        self._frozen: FrozenRows | None = None
        self._written = 0  # rows added and removed since it was last frozen
        self._has_lost_rows = False

    def replace(self, select: str) -> None:
        """With rows that have their tags. The SELECT may read this table."""
        session, frozen, had_lost_rows = self._session, self._frozen, self._has_lost_rows
        [(self._written,)] = session.run(
            f"CREATE OR REPLACE TABLE {self._recent} AS SELECT *, 0 AS {ADDED_IN} FROM ({select})"
        )
        session.run(
            f"CREATE OR REPLACE VIEW {self.whole} AS FROM {self._recent};"
            f"DROP TABLE IF EXISTS {self._old}; DROP TABLE IF EXISTS {self._gone}; SELECT 1"
        )
        self._frozen, self._has_lost_rows = None, False
        session.on_rollback(lambda: vars(self).update(_frozen=frozen, _has_lost_rows=had_lost_rows))

    def insert(self, select: str) -> None:
        self._written += self._session.run(f"INSERT INTO {self._recent} {select}")[0][0]

    def holding(self, key: str, wanted: Wanted, columns: Sequence[str]) -> str:
        """A SELECT of these columns, of at least the rows whose key is wanted."""
        frozen, select = self._frozen, f"SELECT {listed(columns)} FROM"
        index = frozen.indexes.get(key) if frozen else None
        if not frozen or not index or index.count_at_most(wanted.hashes) > frozen.count // _SHARE:
            return f"{select} {self.whole}"
        thawed = self._thawed(frozen.find(key, wanted.hashes), columns)
        return f"{select} {self._recent} UNION ALL FROM {thawed}"

    def remove(self, tags: str, extra: str, *, trusts_tags: bool) -> str:
        """Take out at least the rows with the tags selected. Returns a SELECT of them, and of `extra`.

        With `trusts_tags` it returns nothing if they have exactly those tags, each as often.
        """
        session, frozen = self._session, self._frozen
        if not len(wanted := session.hashes(tags)):
            return ""
        self._has_lost_rows = True
        tagged = f"FROM {self._recent} WHERE {TAG} IN ({tags})"
        if not self._survives_arrow:
            taken, _ = session.keep(f"SELECT *, {extra} {tagged}")
            session.run(f"DELETE {tagged}")
            return f"FROM {taken}"
        recent = session.exact_rows(f"DELETE {tagged} RETURNING *, {extra}")
        if frozen:
            positions = frozen.find(TAG, wanted)
            session.on_rollback(lambda: numpy.put(frozen.is_gone, positions, False))
            frozen.is_gone[positions] = True
            with session.streaming(pa.table({_GONE: positions})) as gone:
                session.run(f"INSERT INTO {self._gone} FROM {gone}")
            self._written += len(positions)
        if trusts_tags:
            parts = [recent, frozen.take(positions, [TAG])] if frozen else [recent]
            found = numpy.concatenate([part[TAG].to_numpy() for part in parts])
            if numpy.array_equal(numpy.sort(found), numpy.sort(wanted)):
                return ""
        selects = []
        if frozen:
            selects.append(
                f"SELECT *, 0 AS {ADDED_IN}, {extra} FROM {self._thawed(positions, [*self._types])}"
            )
        if recent.num_rows or not frozen:
            with session.streaming(recent) as name:
                selects.append(f"FROM {session.keep(f'FROM {name}')[0]}")
        return " UNION ALL ".join(selects)

    def freeze_if_due(self) -> None:
        """Between ticks. It changes no row, so if there is no room for it the table goes on being scanned."""
        enough = max(FREEZE_FROM_ROWS, self._frozen.count // _SHARE if self._frozen else 0)
        if self._written >= enough and self._can_freeze():
            with suppress(*_NO_ROOM):
                self._freeze()
            self._written = 0

    def _can_freeze(self) -> bool:
        return self._survives_arrow and "rowid" not in map(str.lower, self._types)  # it hides DuckDB's own

    @cached_property
    def _survives_arrow(self) -> bool:
        return all(survives_arrow(self._session.connection.sqltype(kind)) for kind in self._types.values())

    def _freeze(self) -> None:
        session = self._session
        if self._frozen or self._has_lost_rows:
            with session.transaction():
                self.replace(f"SELECT * EXCLUDE ({ADDED_IN}) FROM {self.whole}")
        if not session.has_rows(f"FROM {self._recent}"):
            return
        frozen = FrozenRows(session, self._recent, listed(self._types), self.keys)
        with session.transaction():
            session.run(
                f"ALTER TABLE {self._recent} RENAME TO {self._part('old')};"
                f"CREATE TABLE {self._recent} AS FROM {self._old} LIMIT 0;"
                f"CREATE TABLE {self._gone} ({_GONE} BIGINT);"
                f"CREATE OR REPLACE VIEW {self.whole} AS FROM {self._old} "
                f"ANTI JOIN {self._gone} ON {self._old}.rowid = {_GONE} UNION ALL FROM {self._recent}"
            )
            session.on_rollback(lambda: setattr(self, "_frozen", None))
            self._frozen = frozen

    def _thawed(self, positions: Positions, columns: Sequence[str]) -> str:
        """The name of a table of these frozen rows."""
        assert self._frozen
        # An ENUM comes back from Arrow as text.
        values = (f"{identifier(name)}::{self._types[name]} AS {identifier(name)}" for name in columns)
        with self._session.streaming(self._frozen.take(positions, columns)) as name:
            return self._session.keep(f"SELECT {', '.join(values)} FROM {name}")[0]

    def _part(self, role: str) -> str:
        return identifier(f"{role} {self._name}")  # no source's name has a space
