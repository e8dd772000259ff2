"""The stages that keep their rows in a table, as a multiset."""

import uuid
from collections.abc import Sequence

from pipelines.builder.incremental.stages import (
    POSITION,
    TAG,
    WEIGHT,
    Delta,
    KeyColumns,
    Stage,
    Template,
    Tick,
    Wanted,
    hash_of,
    weighted,
)
from pipelines.builder.incremental.tables import ADDED_IN, Table
from pipelines.builder.session import Session, Types, listed
from pipelines.plane.engines.duckdb.spelling import identifier

_TEXT, _NEEDED = (f"{word}_{uuid.uuid4().hex}" for word in ("text", "needed"))


class RowMissing(Exception):
    """A change removes a row that the table does not hold."""

    def __init__(self, row: str) -> None:
        super().__init__(row)
        self.row = row


class Stored(Stage):
    def __init__(self, session: Session, table: str, types: Types, inputs: Sequence[Stage] = ()) -> None:
        self._table = Table(session, table, types)
        super().__init__(f"SELECT {listed(types)} FROM {self._table.whole}", types, inputs)
        self._session = session
        self._tag = hash_of(types)
        # Equality would take 0.0 for -0.0 and a month for 30 days. The tag tells equal groups apart.
        self._text = f"row({listed(types)}, {TAG})::VARCHAR"
        self._tick = 0

    @property
    def before(self) -> str:
        if not self.delta:
            return self.now
        return f"{self.now} WHERE {ADDED_IN} < {self._tick} UNION ALL {self.delta.removed}"

    def replace(self, select: str) -> None:
        self._table.replace(f"SELECT {listed(self.types)}, {self._tag} AS {TAG} FROM ({select})")

    def index_by(self, columns: Sequence[str]) -> None:
        self._table.keys.add(hash_of(columns))

    def holding(self, columns: Sequence[str], wanted: Wanted) -> str:
        return self._table.holding(hash_of(columns), wanted, [*self.types])

    def prepare_for_changes(self) -> None:
        """Between ticks."""
        if self.expects_changes or self._table.keys != {TAG}:
            self._table.freeze_if_due()

    def apply(self, tick: Tick, changes: str, position: str = "", *, only_adds: bool = False) -> None:
        """`changes` has rows with a weight of 1 or -1. In the order of `position`, none may go below zero."""
        session, columns = self._session, listed(self.types)
        own = f"{self._tag} AS {TAG}, {WEIGHT}, {position or 0} AS {POSITION}"
        tagged = f"SELECT {columns}, {own} FROM ({changes})"
        if only_adds:
            table, count = session.keep(tagged)
            added, removed = f"FROM {table}", f"FROM {table} WHERE false"
        else:
            table, count = session.keep(self._netted(tagged, is_ordered=bool(position)))
            added, removed = (
                f"FROM (SELECT *, unnest(range({sign}{WEIGHT})) FROM {table})" for sign in ("", "-")
            )
            if count:
                self._remove(table)
        if count:
            self._table.insert(f"SELECT {columns}, {TAG}, {tick.number} {added}")
            self.delta = Delta(f"SELECT {columns} {added}", f"SELECT {columns} {removed}")
            self._tick = tick.number

    def _netted(self, changes: str, is_ordered: bool) -> str:
        """Each distinct row with its total weight, and how many of it the table must hold to begin with."""
        firsts = ", ".join(f"first({name}) AS {name}" for name in map(identifier, (*self.types, TAG)))
        needed = f"-sum({WEIGHT})"
        if is_ordered:
            # From the last change back. An even step removes the row, which must then have been there.
            steps = f"list_reverse_sort(list({POSITION} * 2 + ({WEIGHT} > 0)::INTEGER))"
            in_order = f"list_reduce({steps}, lambda n, step: greatest(n + 1 - step % 2 * 2, 0), 0::BIGINT)"
            needed = f"CASE WHEN abs(sum({WEIGHT})) = count(*) THEN {needed} ELSE {in_order} END"
        totals = f"sum({WEIGHT})::BIGINT AS {WEIGHT}, ({needed})::BIGINT AS {_NEEDED}"
        spelled = f"SELECT *, {self._text} AS {_TEXT} FROM ({changes})"
        return (
            f"FROM (SELECT {firsts}, {_TEXT}, {totals} FROM ({spelled}) GROUP BY {_TEXT}) "
            f"WHERE {WEIGHT} <> 0 OR {_NEEDED} > 0"
        )

    def _remove(self, net: str) -> None:
        """Take every row that has one of these tags, and put back those to spare."""
        session = self._session
        tags = f"SELECT {TAG} FROM (SELECT {TAG}, unnest(range({_NEEDED})) FROM {net} WHERE {_NEEDED} > 0)"
        # A view loses only rows that it was given. A source may be asked for one that it never had.
        taken = self._table.remove(tags, f"{self._text} AS {_TEXT}", trusts_tags=bool(self.inputs))
        if not taken:
            return
        [(missing, has_spare)] = session.run(
            "SELECT hex(min(text) FILTER (needed > held)), bool_or(held > greatest(lost, 0)) FROM ("
            "SELECT text, sum(needed) AS needed, sum(lost) AS lost, sum(held) AS held FROM ("
            f"SELECT {_TEXT} AS text, {_NEEDED} AS needed, -{WEIGHT} AS lost, 0 AS held FROM {net} "
            f"UNION ALL SELECT {_TEXT}, 0, 0, 1 FROM ({taken})) GROUP BY text)"
        )
        if missing:
            shown = f"struct_pack({listed(self.types)})::VARCHAR"
            [(row,)] = session.run(f"SELECT {shown} FROM {net} WHERE hex({_TEXT}) = '{missing}'")
            raise RowMissing(row)
        if has_spare:
            self._table.insert(
                f"SELECT {listed(self.types)}, {TAG}, {ADDED_IN} "
                f"FROM ({taken}) LEFT JOIN (SELECT {_TEXT}, {WEIGHT} FROM {net}) USING ({_TEXT}) "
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
        changes = weighted(self.types, [delta.added], [delta.removed])
        self.apply(tick, changes, only_adds=not tick.session.has_rows(delta.removed))


class Grouped(Stored):
    """An aggregate. A row's tag is a hash of its group's keys, and each touched group is computed again."""

    def __init__(
        self,
        session: Session,
        every_group: Template,
        some_groups: Template,
        keys: Stage,
        columns: KeyColumns | None = None,
    ) -> None:
        """`keys` gives the tag of each row that is aggregated. `some_groups` has a last hole, for tags."""
        self._read = [each.now for each in keys.inputs]
        self._every_group, self._some_groups = every_group.fill(self._read), some_groups
        self._tagged_types = session.describe(self._every_group)
        session.describe(some_groups.fill([*self._read, "SELECT 0::UBIGINT"]))
        types = {name: kind for name, kind in self._tagged_types.items() if name != TAG}
        # The keys may be the same after a change that alters the aggregates: a Select never nets its delta.
        super().__init__(session, f"views.{session.new_name()}", types, [keys])
        self._tag = TAG
        self._columns = columns
        if columns and self.expects_changes:
            keys.inputs[columns.position].index_by(columns.names)
        self.replace(f"FROM ({self._every_group}) LIMIT 0")

    def rebuild(self, tick: Tick) -> None:
        self.replace(self._every_group)

    def follow(self, tick: Tick) -> None:
        delta = self.inputs[0].delta
        assert delta
        tags, read = f"SELECT {TAG} FROM ({delta.touched})", list(self._read)
        wanted = Wanted(tick.session, tags)
        if columns := self._columns:
            read[columns.position] = self.inputs[0].inputs[columns.position].holding(columns.names, wanted)
        fresh = self._some_groups.fill([*read, tags])
        stale = f"FROM ({self._table.holding(TAG, wanted, [*self._tagged_types])}) WHERE {TAG} IN ({tags})"
        self.apply(tick, weighted(self._tagged_types, [fresh], [stale]))
