"""The shapes as a JSON Schema, for editors. It judges each key alone; `validate` also relates them."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from pipelines.spec.resources import SHAPES
from pipelines.spec.schema.common import API_VERSION
from pipelines.spec.schema.scalars import ANY_SCALAR
from pipelines.spec.schema.shape import Shape

_DRAFT = "http://json-schema.org/draft-07/schema#"  # the newest that every editor knows


def project_schema() -> dict[str, Any]:
    """One schema for every file of a project: its `kind` chooses the rest."""
    references, shared = models_json_schema(
        [(shape, "validation") for shape in SHAPES.values()],
        ref_template="#/definitions/{model}",
        schema_generator=_AsWritten,
    )
    return {
        "$schema": _DRAFT,
        "title": "Headrace",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"apiVersion": {"enum": [API_VERSION]}, "kind": {"enum": list(SHAPES)}},
        "allOf": [
            {
                "if": {"required": ["kind"], "properties": {"kind": {"const": kind}}},
                "then": references[shape, "validation"],
            }
            for kind, shape in SHAPES.items()
        ],
        "definitions": shared["$defs"],
    }


class _AsWritten(GenerateJsonSchema):
    """Describes what a file may hold, where pydantic would describe the fields that it becomes."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        shape = schema["cls"]
        assert issubclass(shape, Shape)
        keys = self.generate_inner(schema["schema"])["properties"]
        return {
            "type": "object",
            "properties": {
                key: each if key in shape.REQUIRED else _or_empty(each) for key, each in keys.items()
            },
            "additionalProperties": False,
            **({"required": list(shape.REQUIRED)} if shape.REQUIRED else {}),
        }

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return dict(ANY_SCALAR)

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # most defaults only stand for "not written"

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def _or_empty(schema: Mapping[str, Any]) -> dict[str, Any]:
    """An optional key may be written with no value."""
    if "type" not in schema or "enum" in schema:
        return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return {**schema, "type": [*types, "null"]}
