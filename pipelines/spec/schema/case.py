"""A test case, under a pipeline's `tests/`."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from pipelines.spec.documents import Block
from pipelines.spec.parameters import read_value
from pipelines.spec.schema.common import Resource
from pipelines.spec.schema.scalars import TableName, TypeText, VolumeName, number, parsed_by
from pipelines.spec.schema.shape import Refusal, Shape


def _read_row(row: object) -> Block:
    if not isinstance(row, Block):
        raise Refusal("wrong-type", "must be a mapping", "Write each row as {column: value, …}.")
    return row


# Kept as it was read, since a value's quotes tell the text 'null' from NULL.
Row = Annotated[Any, PlainValidator(_read_row), WithJsonSchema({"type": "object"})]
Instant = Annotated[datetime, parsed_by(lambda text: read_value("timestamp", text), "wrong-type", "a time")]


class TableRows(Shape):
    REQUIRED = ("table",)

    table: str = ""
    rows: tuple[Row, ...] = ()
    csv: str = ""
    file: str = ""


class GivenRows(TableRows):
    columns: dict[str, TypeText] = {}


class ExpectedRows(TableRows):
    tolerance: Annotated[float, number(0)] | None = None


class VolumeFile(Shape):
    REQUIRED = ("volume",)

    volume: VolumeName = ""
    path: str = ""
    text: str = ""
    file: str = ""


class ExpectedFailure(Shape):
    REQUIRED = ("asset",)

    asset: TableName = ""
    check: str = ""
    error_class: str = ""
    message: str = ""


class CaseSpec(Shape):
    description: str = ""
    parameters: dict[str, str] = {}
    partition: str = ""
    now: Instant | None = None
    run: tuple[TableName, ...] = ()
    given: tuple[GivenRows, ...] = ()
    files: tuple[VolumeFile, ...] = ()
    expect: tuple[ExpectedRows, ...] = ()
    expect_failure: ExpectedFailure | None = None


class Case(Resource):
    REQUIRED = ("metadata", "spec")

    spec: CaseSpec | None = None
