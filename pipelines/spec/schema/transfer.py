"""An asset's `extract` and `export`."""

from typing import Annotated

from pipelines.spec.schema.load import FILE_FORMATS
from pipelines.spec.schema.scalars import ResourceName, VolumeName, one_of
from pipelines.spec.schema.shape import Shape


class Extract(Shape):
    REQUIRED = ("connection",)

    connection: ResourceName = ""
    table: str = ""
    query: str = ""
    cursor: str = ""


class Export(Shape):
    volume: VolumeName = ""
    format: Annotated[str, one_of(FILE_FORMATS)] = ""
    connection: ResourceName = ""
    table: str = ""
