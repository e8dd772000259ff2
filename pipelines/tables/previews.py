"""What the lake holds for a table: its state, its commits, and its first rows as text."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.urls import NoReverseMatch, reverse

from console.accounts.actors import Actor
from console.errors import Unavailable
from pipelines.lakes import lake_of
from pipelines.plane.cells import NUMBER_TYPES
from pipelines.plane.failures import LakeUnavailable, TaskFailed
from pipelines.plane.orders import TableState
from pipelines.plane.reader_pool import ReadFailed
from pipelines.spec.names import quarantine_of
from pipelines.tables import readers
from pipelines.tables.access import access_of
from pipelines.tables.models import Table

if TYPE_CHECKING:
    from pipelines.plane.formats.history import Commit
    from pipelines.plane.reading import Result

_MOST_ROWS = 50
# A wide table shows fewer rows, and a long value only its beginning, so that the page stays small.
_MOST_CELLS = 1500
_LONGEST_CELL = 120


@dataclass(frozen=True)
class Cell:
    text: str | None  # None is NULL
    is_number: bool
    link: str = ""


@dataclass(frozen=True)
class Preview:
    headings: list[Cell]
    rows: list[list[Cell]]

    @classmethod
    def of(cls, result: "Result", most_rows: int) -> "Preview":
        """For a result whose values are text already."""
        numeric = [kind.startswith(NUMBER_TYPES) for kind in result.types]
        return cls(
            headings=list(map(Cell, result.columns, numeric)),
            rows=[list(map(Cell, row, numeric)) for row in result.rows[:most_rows]],
        )


def state_of(table: Table) -> TableState | None:
    """None if the lake has no such table yet."""
    return _describe(table, table.name)


def quarantine_state_of(table: Table) -> TableState | None:
    return _describe(table, quarantine_of(table.name))


def commits_of(table: Table) -> list["Commit"]:
    from pipelines.plane.formats import history  # slow to import

    with _asking_the_lake():
        return history.commits_of(lake_of(table.environment), table.name)


def first_rows(table: Table, state: TableState, *, actor: Actor, commit_id: str = "") -> Preview:
    as_of = {"commit_id": commit_id} if commit_id else {}
    return _read(table, state, "table.preview", actor, as_of, **as_of)


def quarantined_rows(table: Table, state: TableState, *, actor: Actor) -> Preview:
    preview = _read(table, state, "table.preview_quarantine", actor, {}, of_quarantine=True)
    for row in preview.rows:
        for position, heading in enumerate(preview.headings):
            if heading.text == "_run_id":
                with suppress(NoReverseMatch):  # another tool may have written anything there
                    run_id = row[position].text or ""
                    link = f"{reverse('run', args=[run_id])}?task={table.name}"
                    row[position] = Cell(run_id[:8], False, link)
    return preview


def _describe(table: Table, name: str) -> TableState | None:
    from pipelines.plane import lakehouse  # slow to import

    with _asking_the_lake():
        return lakehouse.describe(lake_of(table.environment), name)


@contextmanager
def _asking_the_lake() -> Iterator[None]:
    try:
        yield
    except (LakeUnavailable, OSError) as error:
        raise Unavailable(f"The lake cannot be read just now: {error}") from error
    except TaskFailed as unreadable:
        raise Unavailable(unreadable.message) from unreadable


def _read(
    table: Table, state: TableState, action: str, actor: Actor, detail: dict[str, Any], **which: object
) -> Preview:
    access = access_of(actor, table.environment)
    readers.admit(access, action, table.name, **detail)
    limit = min(_MOST_ROWS, max(_MOST_CELLS // len(state.columns), 3))
    try:
        result = readers.read(
            access, "preview", table_name=table.name, limit=limit, longest_cell=_LONGEST_CELL, **which
        )
    except ReadFailed as failure:
        raise Unavailable(f"The rows cannot be read. {failure.message}") from None
    return Preview.of(result, limit)
