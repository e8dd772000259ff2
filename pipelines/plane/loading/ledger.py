"""Which deliveries, and which contents, a table already has. `_audit.loads` is the record.

A load reads the table, publishes what its markers still owe, and only then asks the record. It commits on
condition that the table's bookmarks are those it read, and every load moves them. So no load can land unseen.
"""

import uuid
from collections.abc import Collection, Mapping

from pipelines.plane import reading
from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats import format_of, open_catalog
from pipelines.plane.formats.contract import Catalog
from pipelines.plane.loading import areas, audit
from pipelines.plane.orders import Lake
from pipelines.plane.retrying import until_decided
from pipelines.plane.volumes import Volume
from pipelines.spec.names import LOADED_FILES

_GENERATION = "load.generation"  # a table that is emptied starts another, and has loaded nothing
_LAST_LOAD = "load.task"


class Ledger:
    def __init__(self, lake: Lake, catalog: Catalog, table_name: str) -> None:
        self._lake = lake
        self._table_name = table_name
        self.table = until_decided(lambda: catalog.load(table_name))
        for task_id, receipt in self.table.markers.items():
            if receipt.load:
                audit.publish(lake, catalog, table_name, task_id, receipt.load)
        self.generation = self.table.bookmarks.get(_GENERATION) or uuid.uuid4().hex
        self.last_load = self.table.bookmarks.get(_LAST_LOAD, "")

    def bookmarks_after(self, task_id: str) -> Mapping[str, str]:
        return {**self.table.bookmarks, _GENERATION: self.generation, _LAST_LOAD: task_id}

    def known_contents(self, digests: Collection[str]) -> dict[str, str]:
        """The name under which each was first loaded."""
        return self._ask("sha256", digests, "outcome <> 'duplicate'")

    def last_contents(self) -> set[str]:
        """Those of the files that the last load wrote."""
        condition = f"task_id = {literal(self.last_load)} AND outcome <> 'duplicate'"
        return set(self._ask("sha256", None, condition))

    def archive_loaded(self, volume: Volume) -> None:
        waiting = areas.waiting_for(volume, self._table_name)
        known = self._ask("delivery", [file.delivery for file in waiting])
        for file in waiting:
            if file.delivery in known:
                with areas.unless_moved():
                    areas.archive(volume, file)

    def _ask(self, key: str, among: Collection[str] | None, condition: str = "true") -> dict[str, str]:
        if not self.last_load or (among is not None and not among):
            return {}
        chosen = "" if among is None else f"AND {key} IN ({', '.join(map(literal, among))})"
        sql = (
            f"SELECT {key}, arg_min(file, loaded_at) FROM {LOADED_FILES} WHERE {condition} {chosen} "
            f"AND table_name = {literal(self._table_name)} AND generation = {literal(self.generation)} "
            "GROUP BY 1"
        )
        try:
            return dict(reading.query(self._lake, sql).rows)
        except reading.QueryFailed as failure:
            message = f"Which files {self._table_name} already has cannot be told. {failure.message}"
            raise TaskFailed("io_error", message) from None


def archive_loaded(volume: Volume, lake: Lake, table_name: str) -> None:
    """For the rescuer of a load that died after its commit. The table's next load would do it too."""
    catalog = open_catalog(lake, format_of(lake, table_name) or "iceberg")
    Ledger(lake, catalog, table_name).archive_loaded(volume)
