"""A load's scripts, privacy expressions and filter, each of which sees one record."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pipelines.spec.conditions import as_statement
from pipelines.spec.guard import Node, parse


@lru_cache(maxsize=1024)
def columns_read_by(expression: str) -> frozenset[str]:
    """A lambda's parameters are among them."""
    return frozenset(
        node["column_names"][0] for node in _of_class("COLUMN_REF", parse(as_statement(expression)))
    )


def has_window(expression: str) -> bool:
    return any(_of_class("WINDOW", parse(as_statement(expression))))


def _of_class(name: str, part: Any) -> Iterator[Node]:
    if isinstance(part, dict):
        if part.get("class") == name:
            yield part
        part = list(part.values())
    for child in part if isinstance(part, list) else ():
        yield from _of_class(name, child)
