"""The kinds that tie a project to the world outside: Volume, Connection, StorageRule and Environment."""

from typing import Annotated

from pipelines.spec.schema.common import ParameterSource, Resource
from pipelines.spec.schema.scalars import Duration, Pattern, ResourceName, VolumeName, one_of, whole_number
from pipelines.spec.schema.shape import Shape


class VolumeSpec(Shape):
    path: str = ""


class Volume(Resource):
    REQUIRED = ("metadata",)

    spec: VolumeSpec | None = None


class ConnectionSpec(Shape):
    REQUIRED = ("type", "url")

    type: Annotated[str, one_of(("postgres", "mysql", "sqlite", "http"))] = ""
    url: str = ""
    secret_ref: ResourceName = ""


class Connection(Resource):
    REQUIRED = ("metadata", "spec")

    spec: ConnectionSpec | None = None


class Batch(Shape):
    quiet: Duration | None = None
    max_files: Annotated[int, whole_number(1)] | None = None
    max_wait: Duration | None = None


class StorageRuleSpec(Shape):
    REQUIRED = ("volume", "pipeline")

    volume: VolumeName = ""
    pattern: Pattern | None = None
    pipeline: ResourceName = ""
    batch: Batch | None = None
    parameters: dict[str, ParameterSource] = {}


class StorageRule(Resource):
    REQUIRED = ("metadata", "spec")

    spec: StorageRuleSpec | None = None


class EnvironmentSpec(Shape):
    variables: dict[str, str] = {}


class Environment(Resource):
    REQUIRED = ("metadata",)

    spec: EnvironmentSpec | None = None
