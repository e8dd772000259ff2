"""The parts that several kinds share."""

from typing import Annotated

from pydantic import Field

from pipelines.spec.routing import ENGINES, FORMATS
from pipelines.spec.schema.scalars import PositiveDuration, one_of
from pipelines.spec.schema.shape import Shape

API_VERSION = "runninglake.io/v1alpha1"


class Metadata(Shape):
    REQUIRED = ("name",)

    name: str = ""
    labels: dict[str, str] = {}


class Resource(Shape):
    """The top of any file. Each kind adds its own `spec`."""

    api_version: str = ""
    kind: str = ""
    metadata: Metadata | None = None

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels if self.metadata else {}


class Consumer(Shape):
    REQUIRED = ("name",)

    name: str = ""
    access: Annotated[str, one_of(("read", "write"))] = "read"
    freshness: PositiveDuration | None = None


class Routing(Shape):
    format: Annotated[str, one_of(("", *FORMATS), "format-unknown", any_case=True)] = ""
    engine: Annotated[str, one_of(("", *ENGINES), "engine-unknown", any_case=True)] = ""
    train: str = ""
    consumers: tuple[Consumer, ...] = ()


class ParameterSource(Shape):
    """Where a webhook or a storage rule gets a parameter's value."""

    pointer: str | None = Field(None, alias="from")
    value: str | None = None
