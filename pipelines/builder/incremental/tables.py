"""A stored stage's rows. Each has a tag, by which a change finds it, and the tick that added it.

A small table is one DuckDB table, which a change scans. A large one is in three parts: frozen rows, which are
indexed and never change; the positions of those that are gone since; and the recent rows.
"""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import duckdb
import numpy
import pyarrow as pa

from pipelines.builder.incremental.frozen import FrozenRows
from pipelines.builder.incremental.stages import TAG
from pipelines.builder.session import Session, Types, listed
from pipelines.plane.engines.duckdb.spelling import identifier

ADDED_IN, _GONE = (f"{word}_{uuid.uuid4().hex}" for word in ("added_in", "gone"))
FREEZE_FROM_ROWS = 100_000  # fewer are scanned as soon as they are looked up
_SHARE = 8  # with more than one frozen row in so many changed or wanted, the index is no help


class Table:
    def __init__(self, session: Session, name: str, types: Types) -> None:
        self._session = session
        self._types = {**types, TAG: "UBIGINT", ADDED_IN: "INTEGER"}
        self._schema, _, self._name = name.replace('"', "").partition(".")
        self._recent = name
        self._old, self._gone, self.whole = (f"{self._schema}.{self._part(each)}" for each in "FGW")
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

    @contextmanager
    def holding(self, key: str, hashes: str) -> Iterator[str]:
        """A SELECT that has at least the rows whose key is among those that `hashes` selects."""
        session, frozen = self._session, self._frozen
        if frozen and key in frozen.keys:
            positions = frozen.find(key, session.hashes(hashes), frozen.count // _SHARE)
            if positions is not None:
                with session.lending(frozen.take(positions)) as name:
                    yield f"FROM {self._recent} UNION ALL {self._typed(name)}"
                return
        yield f"FROM {self.whole}"

    @contextmanager
    def removing(self, tags: str, extra: str) -> Iterator[str]:
        """Take out at least the rows with the tags selected. Yields a SELECT of them, and of `extra`."""
        session, frozen, selects = self._session, self._frozen, []
        self._has_lost_rows = True
        recent = session.exact_rows(
            f"DELETE FROM {self._recent} WHERE {TAG} IN ({tags}) RETURNING *, {extra}"
        )
        with ExitStack() as lent:
            if recent.num_rows or not frozen:
                selects.append(f"FROM {lent.enter_context(session.lending(recent))}")
            if frozen:
                positions = frozen.find(TAG, session.hashes(tags))
                assert positions is not None
                session.on_rollback(lambda: numpy.put(frozen.is_gone, positions, False))
                frozen.is_gone[positions] = True
                name = lent.enter_context(
                    session.lending(frozen.take(positions).append_column(_GONE, [positions]))
                )
                session.run(f"INSERT INTO {self._gone} SELECT {_GONE} FROM {name}")
                self._written += len(positions)
                selects.append(f"SELECT *, {extra} FROM ({self._typed(name)})")
            yield " UNION ALL ".join(selects)

    def freeze_if_due(self) -> None:
        """Between ticks. It changes no row, so if there is no room for it the table goes on being scanned."""
        enough = max(FREEZE_FROM_ROWS, self._frozen.count // _SHARE if self._frozen else 0)
        if self._written >= enough and self._can_freeze():
            with suppress(OSError, MemoryError, pa.ArrowException, duckdb.Error):
                self._freeze()
            self._written = 0

    def _can_freeze(self) -> bool:
        # Such a column would hide DuckDB's own. Arrow cannot hold every value of these types.
        return not any(
            name.lower() == "rowid" or "INTERVAL" in kind or "VARIANT" in kind
            for name, kind in self._types.items()
        )

    def _freeze(self) -> None:
        session = self._session
        if self._frozen or self._has_lost_rows:
            with session.transaction():
                self.replace(f"SELECT * EXCLUDE ({ADDED_IN}) FROM {self.whole}")
        frozen = FrozenRows(session, self._recent, self.keys)
        with session.transaction():
            session.run(
                f"ALTER TABLE {self._recent} RENAME TO {self._part('F')};"
                f"CREATE TABLE {self._recent} AS FROM {self._old} LIMIT 0;"
                f"CREATE TABLE {self._gone} ({_GONE} BIGINT);"
                f"CREATE OR REPLACE VIEW {self.whole} AS SELECT {listed(self._types)} FROM {self._old} "
                f"ANTI JOIN {self._gone} ON {self._old}.rowid = {_GONE} UNION ALL FROM {self._recent}"
            )
            session.on_rollback(lambda: setattr(self, "_frozen", None))
            self._frozen = frozen

    def _typed(self, lent: str) -> str:
        """An ENUM comes back from Arrow as text."""
        values = (f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in self._types.items())
        return f"SELECT {', '.join(values)} FROM {lent}"

    def _part(self, role: str) -> str:
        return identifier(f"{role} {self._name}")  # no source's name has a space
