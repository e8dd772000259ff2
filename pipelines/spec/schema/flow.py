"""A flow, under a pipeline's `flows/`: what one model is generated from."""

from pipelines.spec.schema.common import Resource
from pipelines.spec.schema.shape import Shape


class TemporaryView(Shape):
    REQUIRED = ("name", "sql")

    name: str = ""
    sql: str = ""


class UnionedFlow(Shape):
    REQUIRED = ("sql",)

    sql: str = ""


class FlowSpec(Shape):
    REQUIRED = ("flows",)

    views: tuple[TemporaryView, ...] = ()
    flows: tuple[UnionedFlow, ...] = ()


class Flow(Resource):
    REQUIRED = ("metadata", "spec")

    spec: FlowSpec | None = None
