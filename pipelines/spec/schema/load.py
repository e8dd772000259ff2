"""An asset's `load`."""

from typing import Annotated

from pydantic import Field

from pipelines.spec.load_options import read_date_format, read_encoding, read_quote, read_separator
from pipelines.spec.load_plans import FORMAT_OPTIONS
from pipelines.spec.schema.scalars import (
    Boolean,
    Pattern,
    ResourceName,
    VolumeName,
    matching,
    one_of,
    parsed_by,
    whole_number,
)
from pipelines.spec.schema.shape import Shape

FILE_FORMATS = tuple(FORMAT_OPTIONS)


class LoadOptions(Shape):
    separator: Annotated[str, parsed_by(read_separator, "wrong-type", "a separator")] | None = None
    quote: Annotated[str, parsed_by(read_quote, "wrong-type", "a quote")] | None = None
    header: Boolean | None = None
    skip: Annotated[int, whole_number(0)] | None = None
    encoding: Annotated[str, parsed_by(read_encoding, "value-unknown", "an encoding")] | None = None
    decimal_separator: Annotated[str, one_of((".", ","))] | None = None
    date_format: Annotated[str, parsed_by(read_date_format, "wrong-type", "a date format")] | None = None
    row_tag: str | None = None
    sheet: str | None = None
    null_values: tuple[str, ...] = ()


class LoadColumn(Shape):
    REQUIRED = ("name",)

    name: str = ""
    source: str = Field("", alias="from")
    trim: Boolean = False
    pattern: Pattern | None = None
    privacy: str = ""
    default: str | None = None
    script: str = ""
    secret_ref: ResourceName = ""
    position: Annotated[int, whole_number(1)] | None = None
    width: Annotated[int, whole_number(1)] | None = None


class Load(Shape):
    REQUIRED = ("volume",)

    volume: VolumeName = ""
    pattern: Pattern | None = None
    format: Annotated[str, one_of(FILE_FORMATS)] = ""
    options: LoadOptions | None = None
    columns: tuple[LoadColumn, ...] = ()
    filter: str = ""
    max_rejected: Annotated[
        str,
        matching(r"[0-9]{1,18}|(100|[0-9]{1,2}(\.[0-9]+)?)%", "wrong-type", "Write a count, or 0% to 100%."),
    ] = "10%"
