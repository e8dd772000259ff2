"""Rows from outside the lake, which commit together with how far their source has been read."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipelines.plane.engines.duckdb.spelling import identifier, type_name
from pipelines.plane.formats.contract import TableVersion
from pipelines.plane.orders import LoadRecord
from pipelines.spec.column_types import parse_type
from pipelines.spec.plans import AssetPlan


@dataclass(frozen=True)
class Intake:
    rests_on: Mapping[str, str]  # the table's bookmarks when the source was read
    bookmarks: Mapping[str, str]  # what they become
    load: LoadRecord | None = None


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
