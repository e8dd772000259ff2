"""What the lake holds for a table: its state, and its first rows as text."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from django.urls import NoReverseMatch, reverse

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import Unavailable
from pipelines.lakes import lake_of
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Lake, TableState
from pipelines.spec.names import quarantine_of
from pipelines.tables.models import Table

if TYPE_CHECKING:
    from pipelines.plane.reading import Result

_MOST_ROWS = 50
# A wide table shows fewer rows, and a long value only its beginning, so that the page stays small.
_MOST_CELLS = 1500
_LONGEST_CELL = 120
_NUMBER_TYPES = ("integer", "double", "decimal")


@dataclass(frozen=True)
class Cell:
    text: str | None  # None is NULL
    is_number: bool
    link: str = ""


@dataclass(frozen=True)
class Preview:
    headings: list[Cell]
    rows: list[list[Cell]]


def state_of(table: Table) -> TableState | None:
    """None if the lake has no such table yet."""
    return _describe(table, table.name)


def quarantine_state_of(table: Table) -> TableState | None:
    return _describe(table, quarantine_of(table.name))


def first_rows(table: Table, state: TableState, *, actor: Actor) -> Preview:
    from pipelines.plane import reading  # slow to import

    return _read(table, state, reading.preview, "table.preview", actor)


def quarantined_rows(table: Table, state: TableState, *, actor: Actor) -> Preview:
    from pipelines.plane import reading  # slow to import

    preview = _read(table, state, reading.preview_quarantine, "table.preview_quarantine", actor)
    position = [heading.text for heading in preview.headings].index("_run_id")
    for row in preview.rows:
        with suppress(NoReverseMatch):  # another tool may have written anything there
            run_id = row[position].text or ""
            row[position] = Cell(run_id[:8], False, f"{reverse('run', args=[run_id])}?task={table.name}")
    return preview


def _describe(table: Table, name: str) -> TableState | None:
    from pipelines.plane import lakehouse  # slow to import

    try:
        return lakehouse.describe(lake_of(table.environment), name)
    except (lakehouse.LakeUnavailable, OSError) as error:
        raise Unavailable(f"The lake cannot be read just now: {error}") from error
    except TaskFailed as unreadable:
        raise Unavailable(unreadable.message) from unreadable


def _read(
    table: Table, state: TableState, read: Callable[[Lake, str, int], "Result"], action: str, actor: Actor
) -> Preview:
    project = table.environment.project
    actor.require(Permission.QUERY, project)
    from pipelines.plane import lakehouse, reading  # slow to import

    limit = min(_MOST_ROWS, max(_MOST_CELLS // len(state.columns), 3))
    try:
        result = read(lake_of(table.environment), table.name, limit)
    except (reading.QueryFailed, lakehouse.LakeUnavailable) as error:
        raise Unavailable(f"The rows cannot be read just now: {error}") from error
    record(actor, action, project, f"{table.environment}/{table.name}")
    numeric = [kind.startswith(_NUMBER_TYPES) for kind in result.types]
    return Preview(
        headings=list(map(Cell, result.columns, numeric)),
        rows=[list(map(Cell, map(_text, row), numeric)) for row in result.rows],
    )


def _text(value: object) -> str | None:
    if value is None:
        return None
    text = _spell(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def _spell(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return "true" if value else "false"
        case list():
            return f"[{', '.join(map(_spell, value))}]"
        case dict():
            return "{" + ", ".join(f"{_spell(key)}: {_spell(item)}" for key, item in value.items()) + "}"
        case bytes():
            return f"0x{value.hex()}"
        case Decimal():
            return format(value, "f")
        case datetime():
            return str(value).replace("+00:00", "Z")
    return str(value)
