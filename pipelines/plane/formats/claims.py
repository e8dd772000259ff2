"""A table's name exists in at most one format.

Whoever creates a table first fences that name in every other format in use. Of two that race, each then
either sees the other's table or fails to commit its own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Catalog, TableVersion, Write
from pipelines.plane.orders import Receipt
from pipelines.spec.plans import TablePlan


def exists(table: TableVersion) -> bool:
    try:
        return table.layout is not None
    except TaskFailed:  # another tool has given it a type that we cannot read
        return True


@dataclass(frozen=True)
class ClaimingCatalog:
    """A catalog whose absent tables claim their name when they are created."""

    catalog: Catalog
    others: Callable[[], Iterator[tuple[str, Catalog]]]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.catalog, name)

    def load(self, name: str) -> TableVersion:
        table = self.catalog.load(name)
        return table if exists(table) else cast(TableVersion, _Absent(table, lambda: self._claim(name)))

    def _claim(self, name: str) -> None:
        for format, catalog in self.others():
            rival = catalog.load(name)
            if exists(rival):
                raise TaskFailed(
                    "not_supported",
                    f"{name} is already a table in the format {format}, and a table's format cannot change. "
                    "Give it that format again, or write to a table of another name.",
                )
            rival.fence()


@dataclass(frozen=True)
class _Absent:
    table: TableVersion
    claim: Callable[[], None]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.table, name)

    def emptied(self) -> Self:
        return replace(self, table=self.table.emptied())

    def reshaped(self, plan: TablePlan, *, declared: bool) -> Self:
        return replace(self, table=self.table.reshaped(plan, declared=declared))

    def save(self) -> None:
        self.claim()
        self.table.save()

    def write(self, write: Write, *, forget: tuple[str, ...]) -> Receipt:
        self.claim()
        return self.table.write(write, forget=forget)
