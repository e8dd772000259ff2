"""An asset's `extract` and `export`."""

from typing import Annotated

from pipelines.spec.schema.scalars import ResourceName, VolumeName, one_of, parsed_by
from pipelines.spec.schema.shape import Shape
from pipelines.spec.source_sql import levels_of

EXPORT_FORMATS = ("csv", "json", "jsonl", "parquet", "xlsx")

DatabaseTable = Annotated[str, parsed_by(levels_of, "name-invalid", "a table's name", keep_text=True)]


class Extract(Shape):
    REQUIRED = ("connection",)

    connection: ResourceName = ""
    table: DatabaseTable = ""
    query: str = ""
    cursor: str = ""


class Export(Shape):
    volume: VolumeName = ""
    format: Annotated[str, one_of(EXPORT_FORMATS)] = ""
    connection: ResourceName = ""
    table: DatabaseTable = ""
