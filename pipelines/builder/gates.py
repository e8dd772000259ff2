"""A view's expectations. As in a check, a row breaks one where its condition is false or NULL."""

import uuid
from collections.abc import Mapping, Sequence

from pipelines.builder.errors import ExpectationFailed
from pipelines.builder.incremental import syntax
from pipelines.builder.incremental.stages import Stage, Tick
from pipelines.builder.incremental.storing import Copy
from pipelines.builder.session import Session, listed
from pipelines.builder.terms import Expectation
from pipelines.spec.conditions import as_statement

Marks = Mapping[str, Expectation]  # by the name of the column that says whether a row meets it

_PASSES = f"passes_{uuid.uuid4().hex}"  # stands beside the user's own names


def marks_of(expectations: Sequence[Expectation]) -> dict[str, Expectation]:
    return {f"{_PASSES}_{position}": each for position, each in enumerate(expectations)}


def marked(relation: str, marks: Marks) -> str:
    """Its rows, each with whether it meets each expectation."""
    verdicts = ", ".join(f"({each.condition}\n) IS TRUE AS {mark}" for mark, each in marks.items())
    return f"SELECT *, {verdicts} FROM {relation} AS result"


def passing(relation: str, marks: Marks) -> str:
    return f"SELECT * EXCLUDE ({', '.join(marks)}) FROM {relation} WHERE {' AND '.join(marks)}"


class Dropping(Copy):
    """Every row with its marks. Dropped ones stay here, so that each is counted once and can be deleted."""

    def __init__(self, session: Session, stage: Stage, marks: Marks) -> None:
        super().__init__(session, stage)
        self._marks = marks
        self.dropped: dict[Expectation, int] = {}  # in the latest tick

    def advance(self, tick: Tick) -> None:
        self.dropped = {}
        super().advance(tick)

    def rebuild(self, tick: Tick) -> None:
        broken = f"FROM ({self.now}) WHERE NOT ({' AND '.join(self._marks)})"
        counted, _ = tick.session.keep(broken)
        super().rebuild(tick)
        self.dropped = _violations(tick.session, f"{broken} EXCEPT ALL FROM {counted}", self._marks)

    def follow(self, tick: Tick) -> None:
        super().follow(tick)
        if self.delta:
            self.dropped = _violations(tick.session, self.delta.added, self._marks)


class Failing:
    def __init__(self, view: str, stage: Stage, expectations: Sequence[Expectation]) -> None:
        self._view = view
        self._stage = stage
        self._marks = marks_of(expectations)
        conditions = [syntax.node_of(as_statement(each.condition)) for each in expectations]
        # Otherwise the rows that passed in earlier ticks still do.
        self._judges_all = syntax.has(conditions, "WINDOW") or bool(syntax.volatile_call(conditions))

    def enforce(self, session: Session) -> None:
        stage = self._stage
        if stage.whole_because or self._judges_all:
            rows = marked(f"({stage.now})", self._marks)
        elif stage.delta:
            rows = marked(f"({stage.delta.added})", self._marks)
        else:
            return
        if not (counts := _violations(session, rows, self._marks)):
            return
        mark, first = next((mark, each) for mark, each in self._marks.items() if each in counts)
        shown = f"left(struct_pack({listed(stage.types)})::VARCHAR, 300)"
        samples = session.run(f"SELECT {shown} FROM ({rows}) WHERE NOT {mark} LIMIT 1")
        count = "1 row breaks" if counts[first] == 1 else f"{counts[first]:,} rows break"
        raise ExpectationFailed(
            self._view,
            {each.name: rows for each, rows in counts.items()},
            f"{count} the expectation {first.name} ({first.condition})"
            + "".join(f", such as {sample}" for (sample,) in samples)
            + ".",
            "Correct the rows, or expect it with on_violation='drop'.",
        )


def _violations(session: Session, rows: str, marks: Marks) -> dict[Expectation, int]:
    [counts] = session.run(f"SELECT {', '.join(f'count_if(NOT {mark})' for mark in marks)} FROM ({rows})")
    return {each: count for each, count in zip(marks.values(), counts, strict=True) if count}
