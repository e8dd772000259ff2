"""The stages that keep their rows in a table, as a multiset.

Each row has a tag, by which a change finds it without reading its other columns, and the tick that added it.
"""

import uuid
from collections.abc import Sequence

from pipelines.builder.incremental.stages import POSITION, TAG, WEIGHT, Delta, Stage, Template, Tick, weighted
from pipelines.builder.session import Session, Types, listed
from pipelines.plane.engines.duckdb.spelling import identifier

_ADDED_IN, _TEXT, _NEEDED = (f"{word}_{uuid.uuid4().hex}" for word in ("added_in", "text", "needed"))


class RowMissing(Exception):
    """A change removes a row that the table does not hold."""

    def __init__(self, row: str) -> None:
        super().__init__(row)
        self.row = row


class Stored(Stage):
    def __init__(self, session: Session, table: str, types: Types, inputs: Sequence[Stage] = ()) -> None:
        super().__init__(f"SELECT {listed(types)} FROM {table}", types, inputs)
        self._session = session
        self._table = table
        self._tag = f"hash({listed(types)})"
        # Equality would take 0.0 for -0.0 and a month for 30 days. The tag tells equal groups apart.
        self._text = f"row({listed(types)}, {TAG})::VARCHAR"
        self._tick = 0

    @property
    def before(self) -> str:
        if not self.delta:
            return self.now
        return f"{self.now} WHERE {_ADDED_IN} < {self._tick} UNION ALL {self.delta.removed}"

    def replace(self, select: str) -> None:
        self._session.run(
            f"CREATE OR REPLACE TABLE {self._table} AS "
            f"SELECT {listed(self.types)}, {self._tag} AS {TAG}, 0 AS {_ADDED_IN} FROM ({select})"
        )

    def apply(self, tick: Tick, changes: str, position: str = f"-{WEIGHT}") -> None:
        """`changes` has rows with a weight of 1 or -1. In the order of `position`, none may go below zero."""
        session, columns = self._session, listed(self.types)
        table, count = session.keep(
            f"SELECT {columns}, {self._tag} AS {TAG}, {WEIGHT}, {position} AS {POSITION} FROM ({changes})"
        )
        added, removed = f"FROM {table}", f"FROM {table} WHERE false"
        if session.run(f"SELECT 1 FROM {table} WHERE {WEIGHT} < 0 LIMIT 1"):
            table, count = session.keep(self._netted(table))
            added, removed = (
                f"FROM (SELECT *, unnest(range({sign}{WEIGHT})) FROM {table})" for sign in ("", "-")
            )
            if count:
                self._remove(table)
        if count:
            session.run(f"INSERT INTO {self._table} SELECT {columns}, {TAG}, {tick.number} {added}")
            self.delta = Delta(f"SELECT {columns} {added}", f"SELECT {columns} {removed}")
            self._tick = tick.number

    def _netted(self, changes: str) -> str:
        """Each distinct row with its total weight, and how many of it the table must hold to begin with."""
        firsts = ", ".join(f"first({name}) AS {name}" for name in map(identifier, (*self.types, TAG)))
        running = f"sum({WEIGHT}) OVER (PARTITION BY {_TEXT} ORDER BY {POSITION})"
        steps = f"SELECT *, {running} AS {_NEEDED} FROM (SELECT *, {self._text} AS {_TEXT} FROM {changes})"
        totals = f"sum({WEIGHT})::BIGINT AS {WEIGHT}, -min({_NEEDED}) AS {_NEEDED}"
        return (
            f"FROM (SELECT {firsts}, {_TEXT}, {totals} FROM ({steps}) GROUP BY {_TEXT}) "
            f"WHERE {WEIGHT} <> 0 OR {_NEEDED} > 0"
        )

    def _remove(self, net: str) -> None:
        """In one pass over the tags: take every row that has one of these, and put back those to spare."""
        session = self._session
        if not session.run(f"SELECT 1 FROM {net} WHERE {_NEEDED} > 0 LIMIT 1"):
            return
        tags = f"SELECT DISTINCT {TAG} AS wanted_{TAG} FROM {net} WHERE {_NEEDED} > 0"
        rows = session.exact_rows(
            f"DELETE FROM {self._table} USING ({tags}) WHERE {TAG} = wanted_{TAG} "
            f"RETURNING *, {self._text} AS {_TEXT}"
        )
        with session.lending(rows) as taken:
            held = f"SELECT {_TEXT}, count(*) AS held_{TAG} FROM {taken} GROUP BY ALL"
            shown = f"struct_pack({listed(self.types)})::VARCHAR"
            for (row,) in session.run(
                f"SELECT {shown} FROM {net} LEFT JOIN ({held}) USING ({_TEXT}) "
                f"WHERE {_NEEDED} > coalesce(held_{TAG}, 0) LIMIT 1"
            ):
                raise RowMissing(row)
            if session.run(f"SELECT -sum({WEIGHT}) FROM {net} WHERE {WEIGHT} < 0") == [(rows.num_rows,)]:
                return  # none to spare, as is usual
            session.run(
                f"INSERT INTO {self._table} SELECT {listed(self.types)}, {TAG}, {_ADDED_IN} "
                f"FROM {taken} LEFT JOIN (SELECT {_TEXT}, {WEIGHT} FROM {net}) USING ({_TEXT}) "
                f"QUALIFY row_number() OVER (PARTITION BY {_TEXT}) > coalesce(-{WEIGHT}, 0)"
            )


class Copy(Stored):
    """The rows of another stage."""

    def __init__(self, session: Session, stage: Stage) -> None:
        super().__init__(session, f"views.{session.new_name()}", stage.types, [stage])
        self.replace(f"FROM ({stage.now}) LIMIT 0")

    def rebuild(self, tick: Tick) -> None:
        self.replace(self.inputs[0].now)

    def follow(self, tick: Tick) -> None:
        delta = self.inputs[0].delta
        assert delta
        self.apply(tick, weighted(self.types, [delta.added], [delta.removed]))


class Grouped(Stored):
    """An aggregate. A row's tag is a hash of its group's keys, and each touched group is computed again."""

    def __init__(self, session: Session, every_group: Template, some_groups: Template, keys: Stage) -> None:
        """`keys` gives the tag of each row that is aggregated. `some_groups` has a last hole, for tags."""
        self._read = [each.now for each in keys.inputs]
        self._every_group, self._some_groups = every_group.fill(self._read), some_groups
        self._tagged_types = session.describe(self._every_group)
        session.describe(some_groups.fill([*self._read, "SELECT 0::UBIGINT"]))
        types = {name: kind for name, kind in self._tagged_types.items() if name != TAG}
        # The keys may be the same after a change that alters the aggregates: a Select never nets its delta.
        super().__init__(session, f"views.{session.new_name()}", types, [keys])
        self._tag = TAG
        self.replace(f"FROM ({self._every_group}) LIMIT 0")

    def rebuild(self, tick: Tick) -> None:
        self.replace(self._every_group)

    def follow(self, tick: Tick) -> None:
        delta = self.inputs[0].delta
        assert delta
        tags, _ = tick.session.keep(f"SELECT DISTINCT {TAG} FROM ({delta.touched})")
        fresh = self._some_groups.fill([*self._read, f"FROM {tags}"])
        stale = f"FROM {self._table} SEMI JOIN {tags} USING ({TAG})"
        self.apply(tick, weighted(self._tagged_types, [fresh], [stale]))
