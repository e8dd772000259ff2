"""Rows from outside the lake, which commit together with how far their source has been read."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pipelines.plane.engines.duckdb.spelling import identifier, type_name
from pipelines.plane.formats.contract import Layout, StagedFile, TableVersion
from pipelines.plane.orders import LoadRecord
from pipelines.plane.storage import Storage
from pipelines.plane.storage.folder import LOCAL
from pipelines.spec.column_types import parse_type
from pipelines.spec.plans import AssetPlan


@dataclass(frozen=True)
class ReadyFiles:
    """Files on this machine that hold the very rows, as a table of this layout stores them."""

    layout: Layout
    files: tuple[StagedFile, ...]

    def stage(self, storage: Storage) -> tuple[StagedFile, ...]:
        """Copy them to the table's folder. If that fails, no copy is left."""
        # New names each time: a commit in doubt may have named the last ones.
        copies = [replace(file, url=f"{self.layout.data_url}/{uuid.uuid4()}.parquet") for file in self.files]
        try:
            for file, copy in zip(self.files, copies, strict=True):
                storage.copy_in(Path(LOCAL.address(file.url)), copy.url)
        except BaseException:
            storage.delete(copy.url for copy in copies)
            raise
        return tuple(copies)


@dataclass(frozen=True)
class Intake:
    rests_on: Mapping[str, str]  # the table's bookmarks when the source was read
    bookmarks: Mapping[str, str]  # what they become
    load: LoadRecord | None = None
    ready: ReadyFiles | None = None


class Overtaken(Exception):
    """The table's bookmarks have moved since the source was read. Nothing was written: read it again."""


def no_rows(asset: AssetPlan, table: TableVersion) -> str:
    """An `own_sql` for a source that gave nothing."""
    present = table.layout.plan.columns if table.layout else ()
    declared = asset.table
    nulls = [
        f"NULL::{type_name(parse_type(column.type))} AS {identifier(column.name)}"
        for column in present
        if declared is None or declared.column(column.name)
    ]
    return f"SELECT {', '.join(nulls)} WHERE false"
