"""Every field that a project's YAML may have."""

from types import UnionType
from typing import Annotated, Union, get_args, get_origin

from pipelines.spec.schema.shape import Shape


def fields_of(annotation, path):
    """The path of each field that holds scalars; 0 stands for a list's first item."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return fields_of(arguments[0], path)
    if origin in (tuple, dict):
        item, step = (arguments[0], 0) if origin is tuple else (arguments[1], "p")
        inside = fields_of(item, (*path, step))
        return [path] if inside == [(*path, step)] else inside
    if isinstance(annotation, type) and issubclass(annotation, Shape):
        fields = annotation.model_fields.values()
        return [leaf for field in fields for leaf in fields_of(field.annotation, (*path, field.alias))]
    return [path]


def spelled(path):
    return ".".join(step for step in path if step != 0)
