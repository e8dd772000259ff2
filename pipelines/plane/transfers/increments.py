"""Which of a source's rows are new, by a cursor.

A row may commit after another that has the same cursor value, so each read starts at the highest value that
the last one saw, not past it. The rows at that edge, and those whose cursor is NULL, come again every time,
and are known by their digests. The database makes every comparison, so its own collation holds.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal

from pipelines.plane.failures import TaskFailed
from pipelines.plane.transfers.databases.contract import ANY_TYPE, Bound, Database, Row, SourceColumn, Sql
from pipelines.spec.frozen import Frozen
from pipelines.spec.plans import AssetPlan
from pipelines.spec.suggestions import did_you_mean

MOST_REMEMBERED_ROWS = 10_000
_DIGEST_BYTES = 8
_ORDERED = ("integer", "decimal", "double", "string", "date", "timestamp")


class Position(Frozen):
    """How far a source has been read. It is one of its table's bookmarks."""

    source: str  # a digest of the address, the table or query, and the values bound in it
    cursor: str
    cursor_type: str
    columns: tuple[str, ...]
    highest: str | int | float | None
    edge_rows: int
    edge_digests: str  # empty if the rows are too many


class Increment:
    """One read. `position` is known once `new_rows` has been gone through."""

    def __init__(
        self,
        asset: AssetPlan,
        source_digest: str,
        columns: Sequence[SourceColumn],
        before: Position | None,
        log: Callable[[str, str], None],
    ) -> None:
        assert asset.extract
        self._asset, self._source_digest, self._log = asset, source_digest, log
        self._names = tuple(column.name for column in columns)
        self._cursor = _cursor_among(columns, asset.extract.cursor)
        self._cursor_type = self._cursor.type.partition("(")[0]
        self._is_keyed = asset.materialization != "append"
        self._before = self._if_still_usable(before) if before else None
        self._highest: str | int | float | None = None
        self._edge_rows, self._edge_digests = 0, bytearray()

    def select(self, database: Database, values: str, source: Sql) -> Sql:
        """After its values, each row says whether it is at the last edge and whether it is at the next."""
        cursor = database.quoted(self._cursor.name)
        last = self._before.highest if self._before else None
        is_unread: Sql = [f"{cursor} IS NOT NULL"] if last is None else [f"{cursor} >= ", self._bound(last)]
        # Qualified, or PostgreSQL would order by the value's text.
        top = database.rows(
            f"SELECT {database.value_of(self._cursor)} FROM ",
            *(*source, " WHERE ", *is_unread, f" ORDER BY source.{cursor} DESC LIMIT 1"),
        )
        self._highest = top[0][0] if top else last
        if isinstance(self._highest, bytes):
            raise self._unordered("binary values")
        if last is not None and not top:
            self._log(
                "warning",
                f"The source no longer has the highest {self._cursor.name} that was read, or any higher. "
                "If it was restored or emptied, its new rows may be below that, and are not read.",
            )

        def is_at(value: str | int | float | None) -> Sql:
            equal: Sql = [] if value is None else [f" OR {cursor} = ", self._bound(value)]
            return [f", CASE WHEN {cursor} IS NULL", *equal, " THEN 'y' END"]

        # A source with no snapshots, such as a MyISAM table, may have moved on since the first statement.
        is_below: Sql = [f" AND {cursor} <= ", self._bound(self._highest)] if top else [" AND 1 = 0"]
        return [
            *(f"SELECT {values}", *is_at(last), *is_at(self._highest), " FROM ", *source),
            *(f" WHERE {cursor} IS NULL OR (", *is_unread, *is_below, ")"),
        ]

    def new_rows(self, batches: Iterable[Sequence[Row]]) -> Iterator[Sequence[Row]]:
        before = self._before
        known, places = self._remembered()
        met = 0
        for rows in batches:
            self._refuse_mixed(rows)
            new = []
            for row in rows:
                if row[-1]:
                    self._edge_rows += 1
                    if self._edge_rows <= MOST_REMEMBERED_ROWS:
                        self._edge_digests += _digest(row[:-2])
                if before and row[-2]:
                    met += 1
                    if known is None and not self._is_keyed:
                        continue
                    if known and known[digest := _digest([row[place] for place in places])]:
                        known[digest] -= 1
                        continue
                new.append(row)
            yield new
        if before and not self._is_keyed:
            self._refuse_doubt(before, known, met)

    @property
    def position(self) -> Position:
        are_few = self._edge_rows <= MOST_REMEMBERED_ROWS
        return Position(
            source=self._source_digest,
            cursor=self._cursor.name,
            cursor_type=self._cursor_type,
            columns=self._names,
            highest=self._highest,
            edge_rows=self._edge_rows,
            edge_digests=base64.b64encode(self._edge_digests).decode() if are_few else "",
        )

    def _if_still_usable(self, before: Position) -> Position | None:
        if (before.cursor, before.cursor_type) != (self._cursor.name, self._cursor_type):
            change = "The cursor, or its type, has changed"
        elif self._is_keyed and (before.source, before.columns) != (self._source_digest, self._names):
            change = "The source or its columns have changed"
        else:
            return before
        if not self._is_keyed:
            raise self._stuck("cursor_changed", f"{change} since the last extract.", "Change it back")
        self._log("info", f"{change} since the last extract, so every row is read again.")
        return None

    def _remembered(self) -> tuple[Counter[bytes] | None, list[int]]:
        """The last edge's digests, if they can be used, and where the columns that made them are now."""
        before = self._before
        if not before or before.edge_rows > MOST_REMEMBERED_ROWS or set(before.columns) - set(self._names):
            return None, []
        joined = base64.b64decode(before.edge_digests)
        digests = (joined[start : start + _DIGEST_BYTES] for start in range(0, len(joined), _DIGEST_BYTES))
        return Counter(digests), [self._names.index(name) for name in before.columns]

    def _refuse_doubt(self, before: Position, known: Counter[bytes] | None, met: int) -> None:
        """An append must take each row once, so it cannot settle a doubt by reading again."""
        if before.source != self._source_digest:
            change = "The connection's address, the table, the query or a value in it has changed"
            if met != before.edge_rows if known is None else known.total():
                problem = f"{change}, and the rows that were read last are not in this source."
                raise self._stuck("cursor_changed", problem, "Change it back")
            self._log(
                "warning", f"{change}. It has the rows that were read last, so only later ones are read."
            )
        if known is None and met > before.edge_rows:
            why = (
                f"more than {MOST_REMEMBERED_ROWS:,} rows have that value"
                if before.edge_rows > MOST_REMEMBERED_ROWS
                else "the source has lost a column"
            )
            problem = (
                f"Rows were added whose {self._cursor.name} is NULL or the highest that was read, and they "
                f"cannot be told from the earlier ones, as {why}."
            )
            raise self._stuck("cursor_ambiguous", problem, "Use merge with a uniqueKey")

    def _refuse_mixed(self, rows: Sequence[Row]) -> None:
        """To SQLite any text is above any number, so later numbers would never be read."""
        if self._cursor.type == ANY_TYPE and isinstance(self._highest, str):
            place = self._names.index(self._cursor.name)
            if any(isinstance(row[place], int | float) for row in rows):
                raise self._unordered("both numbers and text")

    def _bound(self, value: str | int | float | None) -> Bound:
        # MySQL would compare a number with its text as doubles.
        is_exact_number = self._cursor_type in ("integer", "decimal") and not self._cursor.own_type
        return Bound(Decimal(str(value)) if is_exact_number else value)

    def _unordered(self, what: str) -> TaskFailed:
        return _unsuitable(self._cursor.name, f"has {what}")

    def _stuck(self, error_class: str, problem: str, remedy: str) -> TaskFailed:
        return TaskFailed(
            error_class,
            f"{problem} An append could then miss or repeat rows. {remedy}, "
            f"or start again empty with `headrace table reset {self._asset.name}`.",
        )


def _cursor_among(columns: Sequence[SourceColumn], name: str) -> SourceColumn:
    for column in columns:
        if column.name.lower() == name.lower():
            if column.type != ANY_TYPE and not column.type.startswith(_ORDERED):
                raise _unsuitable(column.name, f"is {column.type}")
            if column.own_type == "enum":  # MySQL sorts one by position, and compares it as text
                raise _unsuitable(column.name, "is an enum")
            return column
    guess = did_you_mean(name, [column.name for column in columns])
    raise TaskFailed("missing_column", f"The source has no column {name}. {guess}Name one as the cursor.")


def _unsuitable(cursor: str, problem: str) -> TaskFailed:
    return TaskFailed(
        "bad_value", f"The cursor {cursor} {problem}. Choose a time or a number that only grows."
    )


def _digest(values: Sequence[object]) -> bytes:
    return hashlib.blake2b(repr(tuple(values)).encode(), digest_size=_DIGEST_BYTES).digest()
