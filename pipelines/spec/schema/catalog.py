"""The Table and Layer kinds."""

from typing import Annotated

from pipelines.spec.schema.common import Resource, Routing
from pipelines.spec.schema.scalars import Boolean, TypeText, matching
from pipelines.spec.schema.shape import Shape

Principal = Annotated[
    str,
    matching(
        r"group:[a-z0-9][a-z0-9._-]{0,62}|user:[\w.@+-]{1,150}",
        "name-invalid",
        "Name a group or a person, as in group:finance or user:ann. A group's name is in lower case.",
    ),
]


class ColumnDeclaration(Shape):
    REQUIRED = ("name", "type")

    name: str = ""
    type: TypeText = ""
    required: Boolean = False
    description: str = ""


class RowAccess(Shape):
    REQUIRED = ("to", "where")

    to: tuple[Principal, ...] = ()
    where: str = ""


class ColumnAccess(Shape):
    REQUIRED = ("column", "visibleTo")

    column: str = ""
    visible_to: tuple[Principal, ...] = ()


class LayerAccess(Shape):
    read: tuple[Principal, ...] = ()


class TableAccess(LayerAccess):
    rows: tuple[RowAccess, ...] = ()
    columns: tuple[ColumnAccess, ...] = ()


class TableSpec(Shape):
    REQUIRED = ("columns",)

    description: str = ""
    columns: tuple[ColumnDeclaration, ...] = ()
    partition_by: tuple[str, ...] = ()
    sort_by: tuple[str, ...] = ()
    routing: Routing | None = None
    access: TableAccess | None = None


class Table(Resource):
    REQUIRED = ("metadata", "spec")

    spec: TableSpec | None = None


class LayerSpec(Shape):
    description: str = ""
    access: LayerAccess | None = None


class Layer(Resource):
    REQUIRED = ("metadata",)

    spec: LayerSpec | None = None
