"""What one reader may not see of a lake. Importing this loads no engine and no format."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pipelines.spec.names import LOADED_FILES, REJECTED_RECORDS, layer_of, quarantine_of

_QUARANTINE = quarantine_of(".").lstrip(".")
_FAILED_CHECKS = "_check"


def table_behind(name: str) -> str:
    """The table whose quarantine this is, or else `name` itself."""
    place, dot, last = name.rpartition(".")
    return f"{place}{dot}{last.removeprefix(_QUARANTINE)}"


@dataclass(frozen=True)
class Restriction:
    is_closed: bool = False
    conditions: tuple[str, ...] | None = None  # a row must meet one of them; None is every row
    hidden_columns: frozenset[str] = frozenset()  # in lower case

    @property
    def limits_rows(self) -> bool:
        return self.is_closed or self.conditions is not None

    @property
    def limits_anything(self) -> bool:
        return self.limits_rows or bool(self.hidden_columns)

    def hides(self, column: str) -> bool:
        return self.is_closed or column.lower() in self.hidden_columns

    def in_quarantine(self, columns: Collection[str]) -> "Restriction":
        """For a quarantine with these columns, where one whose type has changed continues as `name_2`."""
        names = {name.lower() for name in columns}
        continued = {name: found[1] for name in names if (found := re.fullmatch(r"(?s)(.+)_[0-9]+", name))}
        hidden = self.hidden_columns | {name for name in continued if self.hides(continued[name])}
        conditions = self.conditions
        text = " ".join(conditions or ()).lower().replace('""', '"')
        # Such a condition would judge a row by the column in which its value is not.
        if any(
            re.search(rf"(?<!\w){re.escape(first)}(?!\w)", text) for first in names & {*continued.values()}
        ):
            conditions = ()
        # Which check a row failed says something about its values.
        return Restriction(self.is_closed, conditions, hidden | {_FAILED_CHECKS} if hidden else hidden)


@dataclass(frozen=True)
class Restrictions:
    closed_layers: frozenset[str] = frozenset()
    tables: Mapping[str, Restriction] = field(default_factory=dict)

    def of(self, name: str) -> Restriction:
        """A quarantine has its table's."""
        name = table_behind(name.lower())
        if name in (LOADED_FILES, REJECTED_RECORDS):
            return self._of_load_records()
        if layer_of(name) in self.closed_layers:
            return Restriction(is_closed=True)
        return self.tables.get(name, Restriction())

    def _of_load_records(self) -> Restriction:
        """A rejected record has no columns that a policy could judge, so any limit on its table hides it."""
        # Declared names hold no quotes.
        hidden = [f"starts_with(table_name, '{layer}.')" for layer in sorted(self.closed_layers)]
        if limited := ", ".join(f"'{name}'" for name, limit in self.tables.items() if limit.limits_anything):
            hidden.append(f"table_name IN ({limited})")
        return Restriction(conditions=(f"NOT ({' OR '.join(hidden)})",) if hidden else None)


UNRESTRICTED = Restrictions()
