"""What a stream does with decoded messages. The rows to deliver are left in the table `_results`."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

import duckdb

from pipelines.plane.streams.checkpoint import STATE, Ledger
from pipelines.plane.streams.failing_rows import VALUE_ERRORS, create_without_failing, failing
from pipelines.plane.streams.field_types import Types
from pipelines.plane.streams.scope import EVERY_ROW, Scope, Unfit
from pipelines.plane.streams.window_sql import AFTER_ALL, BEFORE_ALL, WindowSql
from pipelines.spec.streams.query import StreamQuery

NO_EVENT_TIME = "It has no event time."
_YEAR_ONE = -62_135_596_800_000_000
_FURTHEST_AHEAD_SECONDS = 366 * 86_400
_FEWEST_ROWS_TO_MERGE = 10_000
_UNTYPED = '"NULL"'


@dataclass
class Step:
    """It takes effect only when the checkpoint commits it, with the ledger."""

    has_results: bool
    statements: list[str] = field(default_factory=list)
    failed_windows: list[tuple[str, str]] = field(default_factory=list)  # each with the reason


class Projection:
    """Filters, projects and joins each message by itself."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, query: StreamQuery, ledger: Ledger) -> None:
        self._connection = connection
        self._ledger = ledger
        ledger.types = ledger.types or [{} for _ in query.relations]
        self.scope = Scope(query, tuple(ledger.types)).bound(self._bind)

    def adopt(self, index: int, types: Types) -> str:
        """Give a relation other types, or say why not."""
        changed = [types if n == index else each for n, each in enumerate(self._ledger.types)]
        try:
            scope = Scope(self.scope.query, tuple(changed)).bound(self._bind)
        except Unfit as unfit:
            return f"Its values do not suit the SQL. {unfit}"
        if reason := self._objection(scope, index):
            return reason
        self.scope, self._ledger.types = scope, changed
        return ""

    def take(self) -> Step:
        create_without_failing(
            self._connection, self.scope, "_results", lambda rows: self._rows(self.scope, rows)
        )
        return Step(has_results=True)

    def finish(self) -> Step:
        return Step(has_results=False)

    def _objection(self, scope: Scope, index: int) -> str:
        return ""

    def _bind(self, scope: Scope) -> None:
        self._connection.execute(f"DESCRIBE {self._rows(scope, None)}")

    def _rows(self, scope: Scope, rows: str | None) -> str:
        return scope.select(scope.query.select, rows, with_places=False)


class Windows(Projection):
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, query: StreamQuery, ledger: Ledger, delay: timedelta
    ) -> None:
        assert query.windowing
        self._sql = WindowSql(query.windowing, delay // timedelta(microseconds=1))
        super().__init__(connection, query, ledger)
        self._stored_for: Scope | None = None  # whose types the state is known to have
        self._columns = ""  # casts to them
        self._rows_when_merged = self._rows_added = 0

    def take(self) -> Step:
        connection, ledger, sql = self._connection, self._ledger, self._sql
        self._refuse_timeless()
        before = BEFORE_ALL if ledger.watermark is None else ledger.watermark
        create_without_failing(
            connection,
            self.scope,
            "_shaped",
            lambda rows: sql.shaped(self.scope, rows, before, ledger.latest),
        )
        ledger.late_rows += self._count("SELECT DISTINCT _row_place FROM _shaped WHERE _is_late")
        latest = f"SELECT _row_partition, max(_row_time) FROM ({self.scope.source(EVERY_ROW)}) GROUP BY 1"
        for partition, event_time in connection.execute(latest).fetchall():
            ledger.latest[partition] = max(event_time, ledger.latest.get(partition, event_time))
        if ledger.latest.keys() >= ledger.positions.keys():
            ledger.watermark = max(before, min(ledger.latest.values()) - sql.delay)
        return self._advance(sql.unmerged("FROM _shaped"), before, ledger.watermark)

    def finish(self) -> Step:
        """Close every window."""
        before = BEFORE_ALL if self._ledger.watermark is None else self._ledger.watermark
        return self._advance(self._no_rows(self.scope), before, AFTER_ALL)

    def _advance(self, fresh: str, before: int, watermark: int | None) -> Step:
        sql, watermark = self._sql, before if watermark is None else watermark
        is_retyped = self._stored_for is not self.scope
        if is_retyped:
            self._stored_for, self._columns = self.scope, self._casts(self.scope)
        # Writing the whole state again only when it has doubled keeps the cost of a row constant.
        is_due = not sql.plan.keeps_rows and self._rows_added > max(
            self._rows_when_merged, _FEWEST_ROWS_TO_MERGE
        )
        is_open = f"NOT {sql.is_spent(watermark)}"
        if is_retyped or is_due or sql.is_session:
            stored = f" UNION ALL {self._typed(f'FROM {STATE}')}" if self._has_state() else ""
            self._rows_when_merged, self._rows_added = (
                self._gather(sql.joined(self._typed(fresh) + stored)),
                0,
            )
            state = "FROM _gathered"
            statements = [f"CREATE OR REPLACE TABLE {STATE} AS FROM _gathered WHERE {is_open}"]
        else:
            self._rows_added += self._gather(fresh)
            state = f"FROM _gathered UNION ALL FROM {STATE}"
            statements = [
                f"DELETE FROM {STATE} WHERE NOT {is_open}",
                f"INSERT INTO {STATE} FROM _gathered WHERE {is_open}",
            ]
        if watermark == before:
            return Step(False, statements)
        return Step(True, statements, self._close(sql.closing(self._typed(state), before, watermark)))

    def _gather(self, rows: str) -> int:
        create = "CREATE OR REPLACE TEMP TABLE _gathered AS"
        try:
            self._connection.execute(f"{create} {self._typed(self._sql.merged(rows))}")
        except VALUE_ERRORS:  # a sum overflows, which is for its window to answer for when it closes
            self._connection.execute(f"{create} {self._typed(rows)}")
        return self._count("FROM _gathered")

    def _close(self, closing: str) -> list[tuple[str, str]]:
        group = self._sql.group

        def create(condition: str) -> None:
            results = self._sql.results(f"FROM ({closing}) WHERE {condition}")
            self._connection.execute(f"CREATE OR REPLACE TEMP TABLE _results AS {results}")

        with suppress(*VALUE_ERRORS):
            create(EVERY_ROW)
            return []
        keys = "".join(f", {key.name}" for key in self._sql.plan.keys)
        named = f"SELECT DISTINCT hash({group}), row(make_timestamp(_start){keys})::VARCHAR FROM ({closing})"
        names = dict(self._connection.execute(named).fetchall())
        failed = dict(
            failing(sorted(names), lambda low, high: create(f"hash({group}) BETWEEN {low} AND {high}"))
        )
        create(f"hash({group}) NOT IN (SELECT unnest({list(failed)}::UBIGINT[]))")
        return [(names[number], reason) for number, reason in failed.items()]

    def _refuse_timeless(self) -> None:
        """One time far in the future would make every later message of its partition late."""
        limit = int(time.time() + _FURTHEST_AHEAD_SECONDS) * 1_000_000
        self._connection.execute(f"""
            UPDATE _decoded SET _row_problem = CASE WHEN _row_time > {limit}
                THEN 'Its event time is more than a year from now.' ELSE '{NO_EVENT_TIME}' END
            FROM (
                SELECT _row_place AS _row_found, _row_time FROM ({self.scope.source(EVERY_ROW)})
                WHERE _row_time IS NULL OR _row_time NOT BETWEEN {_YEAR_ONE} AND {limit}
            ) WHERE _row_place = _row_found""")

    def _objection(self, scope: Scope, index: int) -> str:
        telling = {(0, each.name) for each in scope.query.relations[0].fields if each.tells_time}
        if index == 0 and telling <= set(scope.absent()):
            return NO_EVENT_TIME
        try:
            if self._has_state():
                self._connection.execute(
                    f"SELECT max(hash(*COLUMNS(*))) FROM (SELECT {self._casts(scope)} FROM {STATE})"
                )
        except VALUE_ERRORS:
            return "The open windows do not fit the types of its values. Cast the field in the SQL."
        return ""

    def _bind(self, scope: Scope) -> None:
        sql = self._sql
        [kind] = self._types_of(
            f"SELECT {sql.plan.time} FROM ({scope.source(None)}) AS {scope.alias}"
        ).values()
        if not kind.startswith(("TIMESTAMP", "DATE", _UNTYPED)):
            raise Unfit(
                f"The event time is {kind}, not a time such as 2026-03-08T05:00:00Z. "
                "Convert it in the window, with epoch_ms, to_timestamp or strptime."
            )
        state = f"SELECT {self._casts(scope)} FROM ({sql.joined(self._no_rows(scope))})"
        self._connection.execute(f"DESCRIBE {sql.results(sql.closing(state, BEFORE_ALL, AFTER_ALL))}")

    def _no_rows(self, scope: Scope) -> str:
        return self._sql.unmerged(self._sql.shaped(scope, None, BEFORE_ALL, {}))

    def _casts(self, scope: Scope) -> str:
        """A table stores a NULL of no type as an integer, which the SQL may have no use for."""
        return ", ".join(
            f"NULL AS {name}"
            if kind == _UNTYPED
            else f"{name}::{kind.replace(_UNTYPED, 'INTEGER')} AS {name}"
            for name, kind in self._types_of(self._sql.merged(self._no_rows(scope))).items()
        )

    def _types_of(self, select: str) -> dict[str, str]:
        padded = f"(SELECT 1 AS _row_one) LEFT JOIN ({select}) AS _row_rest ON true"
        result = self._connection.execute(f"SELECT typeof(COLUMNS(_row_rest.*)) FROM {padded}")
        return dict(zip((column[0] for column in result.description), result.fetchall()[0], strict=True))

    def _typed(self, state: str) -> str:
        return f"SELECT {self._columns} FROM ({state})"

    def _has_state(self) -> bool:
        return bool(self._count("FROM duckdb_tables() WHERE database_name = 'kept' AND table_name = 'state'"))

    def _count(self, select: str) -> int:
        return self._connection.execute(f"SELECT count(*) FROM ({select})").fetchall()[0][0]
