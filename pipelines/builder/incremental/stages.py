"""The stages that hold no rows of their own."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pipelines.builder.session import Hashes, Session, Types, listed
from pipelines.plane.engines.duckdb.spelling import identifier

# These stand beside the user's own names.
WEIGHT, POSITION, TAG = (f"{word}_{uuid.uuid4().hex}" for word in ("weight", "position", "tag"))


@dataclass(frozen=True)
class Tick:
    session: Session
    number: int
    whole_because: str = ""  # why every view must be computed whole, if it must


@dataclass(frozen=True)
class Delta:
    """SELECTs of the rows gained and lost. Unless the stage is stored, a row may be in both."""

    added: str
    removed: str

    @property
    def touched(self) -> str:
        return f"({self.added}) UNION ALL ({self.removed})"


@dataclass
class Wanted:
    """Hashes to look rows up by. They are fetched only if there is an index."""

    session: Session
    select: str

    @cached_property
    def hashes(self) -> Hashes:
        return self.session.hashes(self.select)


class Template:
    """A SELECT with a hole for each relation that it reads."""

    def __init__(self, sql: str, holes: Sequence[str]) -> None:
        self._sql = sql
        self._holes = holes

    def fill(self, selects: Sequence[str]) -> str:
        sql = self._sql
        for hole, select in zip(self._holes, selects, strict=True):
            sql = sql.replace(hole, f"({select})")
        return sql


class Stage:
    """Used as it is, it is SQL that can only be computed whole."""

    def __init__(
        self, now: str, types: Types, inputs: Sequence["Stage"], obstacle: str = "", is_volatile: bool = False
    ) -> None:
        self.now = now  # a SELECT of its rows
        self.types = types
        self.inputs = inputs
        self._obstacle = obstacle
        self._is_volatile = is_volatile
        self.expects_changes: bool = not obstacle and any(each.expects_changes for each in inputs)
        # What the latest tick did.
        self.whole_because = ""
        self.delta: Delta | None = None
        self.was_reached = False

    @property
    def before(self) -> str:
        """A SELECT of its rows as they were before this tick."""
        return self.now

    def index_by(self, columns: Sequence[str]) -> None:
        """A hint that `holding` will be asked for these."""

    def holding(self, columns: Sequence[str], wanted: Wanted) -> str:
        """Like `now`, but it may leave out rows whose hash of these columns is not wanted."""
        return self.now

    def advance(self, tick: Tick) -> None:
        """Its inputs have advanced already."""
        self.delta = None
        reasons = (tick.whole_because, *(each.reason_for_readers for each in self.inputs))
        reason = next(filter(None, reasons), "")
        has_news = bool(reason) or self._is_volatile or any(each.delta for each in self.inputs)
        self.whole_because = (self.obstacle() or reason) if has_news else ""
        self.was_reached = has_news or any(each.was_reached for each in self.inputs)
        if self.whole_because:
            self.rebuild(tick)
        elif has_news:
            self.follow(tick)

    @property
    def reason_for_readers(self) -> str:
        return self.whole_because

    def obstacle(self) -> str:
        """Why it cannot follow this tick's changes, if it cannot."""
        return self._obstacle

    def rebuild(self, tick: Tick) -> None:
        """Only a stored stage has anything to do."""

    def follow(self, tick: Tick) -> None:
        raise NotImplementedError

    def _record(self, tick: Tick, added: Iterable[str], removed: Iterable[str]) -> None:
        table, count = tick.session.keep(weighted(self.types, added, removed))
        if count:
            rows = f"SELECT {listed(self.types)} FROM {table} WHERE {WEIGHT}"
            self.delta = Delta(f"{rows} > 0", f"{rows} < 0")


def weighted(types: Types, added: Iterable[str], removed: Iterable[str]) -> str:
    values = ", ".join(f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in types.items())
    parts = [*((select, 1) for select in added), *((select, -1) for select in removed)]
    return " UNION ALL ".join(f"SELECT {values}, {sign} AS {WEIGHT} FROM ({rows})" for rows, sign in parts)


def hash_of(columns: Iterable[str]) -> str:
    return f"hash({listed(columns)})"


class Named(Stage):
    """Another stage, under the name that SQL knows it by."""

    def __init__(self, session: Session, name: str, stage: Stage, *, is_public: bool = True) -> None:
        session.run(f"CREATE OR REPLACE VIEW {identifier(name)} AS {stage.now}")
        super().__init__(f"FROM {identifier(name)}", stage.types, [stage])
        self._name = name if is_public else ""

    @property
    def before(self) -> str:
        return self.inputs[0].before

    def index_by(self, columns: Sequence[str]) -> None:
        self.inputs[0].index_by(columns)

    def holding(self, columns: Sequence[str], wanted: Wanted) -> str:
        return self.inputs[0].holding(columns, wanted)

    @property
    def reason_for_readers(self) -> str:
        if self.whole_because and self._name:
            return f"it reads {self._name}, which was computed whole"
        return self.whole_because

    def follow(self, tick: Tick) -> None:
        self.delta = self.inputs[0].delta


class Composed(Stage):
    def __init__(self, session: Session, template: Template, inputs: Sequence[Stage]) -> None:
        now = template.fill([each.now for each in inputs])
        super().__init__(now, session.describe(now), inputs)
        self._template = template

    @property
    def before(self) -> str:
        return self._template.fill([each.before for each in self.inputs]) if self.delta else self.now


class UnionAll(Composed):
    def follow(self, tick: Tick) -> None:
        nothing = [f"FROM ({each.now}) LIMIT 0" for each in self.inputs]
        deltas = [each.delta or Delta(none, none) for each, none in zip(self.inputs, nothing, strict=True)]
        added = self._template.fill([delta.added for delta in deltas])
        self._record(tick, [added], [self._template.fill([delta.removed for delta in deltas])])


@dataclass(frozen=True)
class Lookup:
    """How a change on the optional side of a join finds the rows that it affects."""

    anchor: int  # the input, on the other side, that those rows come from
    key: str  # a hash of its row. Any would be right; one of the join's columns is cheapest
    matches: Template  # the keys of the anchor's rows that meet the optional side


@dataclass(frozen=True)
class KeyColumns:
    position: int  # of an input
    names: Sequence[str]


@dataclass(frozen=True)
class Link:
    """A join at which a changed row meets only those of another input that have its values."""

    changed: KeyColumns
    met: KeyColumns


class Select(Composed):
    """Joins, filters and projections.

    The inputs change one after another, and the differences add up. For most, the difference is the SELECT
    itself over the changed rows. For the optional side of a join it is the SELECT after and before, over only
    the rows that meet a changed one.
    """

    def __init__(
        self,
        session: Session,
        template: Template,
        inputs: Sequence[Stage],
        optional: Mapping[int, Lookup | None],
        links: Sequence[Link] = (),
    ) -> None:
        super().__init__(session, template, inputs)
        self._optional = optional
        self._links = [link for link in links if inputs[link.changed.position].expects_changes]
        for link in self._links:
            inputs[link.met.position].index_by(link.met.names)

    def obstacle(self) -> str:
        if any(self.inputs[index].delta and not lookup for index, lookup in self._optional.items()):
            return "a change reached a full or nested outer join"
        return ""

    def follow(self, tick: Tick) -> None:
        added, removed = [], []
        selects = [each.before for each in self.inputs]
        for index, changed in enumerate(self.inputs):
            if not changed.delta:
                continue
            gained, lost = changed.delta.added, changed.delta.removed
            others = self._narrowed(tick, selects, index, changed.delta)
            if lookup := self._optional.get(index):
                keys = lookup.matches.fill(_with(others, index, changed.delta.touched))
                affected, _ = tick.session.keep(
                    f"FROM ({others[lookup.anchor]}) WHERE {lookup.key} IN ({keys})"
                )
                others[lookup.anchor], gained, lost = f"FROM {affected}", changed.now, changed.before
            added.append(self._template.fill(_with(others, index, gained)))
            removed.append(self._template.fill(_with(others, index, lost)))
            selects[index] = changed.now
        self._record(tick, added, removed)

    def _narrowed(self, tick: Tick, selects: Sequence[str], index: int, delta: Delta) -> list[str]:
        """`selects`, less rows that the change of that input is known not to meet."""
        narrowed, lookup = list(selects), self._optional.get(index)
        for link in self._links:
            met = self.inputs[position := link.met.position]
            is_needed = link.changed.position == index and (not lookup or position == lookup.anchor)
            if is_needed and (position < index or not met.delta):  # otherwise it is read as it was
                hashes = f"SELECT {hash_of(link.changed.names)} FROM ({delta.touched})"
                narrowed[position] = met.holding(link.met.names, Wanted(tick.session, hashes))
        return narrowed


class Filter(Select):
    """Some rows of one input, whose columns keep their names and values."""

    def index_by(self, columns: Sequence[str]) -> None:
        self.inputs[0].index_by(columns)

    def holding(self, columns: Sequence[str], wanted: Wanted) -> str:
        return self._template.fill([self.inputs[0].holding(columns, wanted)])


def _with(selects: Sequence[str], index: int, select: str) -> list[str]:
    return [*selects[:index], select, *selects[index + 1 :]]
