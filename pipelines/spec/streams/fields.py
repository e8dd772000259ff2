"""The fields of messages that a statement names. With no schema, the SQL is all that says which exist."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from pipelines.spec.guard import Node
from pipelines.spec.streams.trees import column, function_name, is_column, is_same, nodes

# A field that is only ever cast to one of these is cast from its text, and so needs no type of its own.
_EXACT_CASTS = {"VARCHAR", "DECIMAL", "DOUBLE", "FLOAT", "BIGINT", "UBIGINT", "HUGEINT", "UHUGEINT"}
_KEYWORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_TAKE_LAMBDAS = ("list_", "array_", "apply", "filter", "reduce")
_COUNTING = {"len", "length", "array_extract", "list_extract", "list_element", "array_slice", "list_slice"}
_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:")


class Claim(IntEnum):
    """How sure it is that a name means this relation's field. A message that has the field settles it."""

    UNLIKELY = 0  # it may be an alias, or another relation's
    FAILING_OTHERS = 1  # unless a dimension has it
    CERTAIN = 2


@dataclass(frozen=True)
class Field:
    path: tuple[str, ...]
    claim: Claim
    is_cast: bool = False
    tells_time: bool = False
    meets_time: bool = False  # it is compared with a time in quotes
    is_counted: bool = False  # its length or a position in it is taken, which differ for JSON and a list

    @property
    def name(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class Relation:
    alias: str
    dimension: str  # empty for the stream's source
    fields: tuple[Field, ...] = ()
    takes_all: bool = False  # a * stands for its fields


class Mentions:
    """Collects fields from expressions. The source is the first relation."""

    def __init__(self, relations: list[Relation]) -> None:
        self._relations = relations
        self._aliases = [relation.alias.lower() for relation in relations]
        self._fields: list[dict[str, Field]] = [{} for _ in relations]
        self._stars: list[Node] = []

    def resolved(self, tree: Any, *, aliases: frozenset[str] = frozenset(), tells_time: bool = False) -> Any:
        """A copy in which a nested field, `a.b`, is one column. Each field in it has been noted."""

        def visit(node: Any, parent: Node, bound: frozenset[str]) -> Any:
            if isinstance(node, list):
                return [visit(part, parent, bound) for part in node]
            if not isinstance(node, dict):
                return node
            if is_column(node):
                if node["column_names"][0].lower() in bound | _KEYWORDS:
                    return node
                is_cast = parent.get("class") == "CAST" and parent["cast_type"]["id"] in _EXACT_CASTS
                use = Field(
                    (), Claim.CERTAIN, is_cast, tells_time, _compares_with_time(parent), _counts(parent, node)
                )
                names = self._column(node["column_names"], aliases, use)
                return column(*names, alias=node["alias"])
            if _is_lambda(node, parent):
                own = {part["column_names"][0].lower() for part in nodes(node["lhs"]) if is_column(part)}
                return node | {"expr": visit(node["expr"], node, bound | own)}
            copy = {key: visit(part, node, bound) for key, part in node.items()}
            if copy.get("class") == "STAR":
                self._star(copy)
            return copy

        return visit(tree, {}, frozenset())

    def is_same(self, one: Node, other: Node) -> bool:
        return is_same(one, other, self._aliases)

    def note(self, index: int, field: Field) -> None:
        known = self._fields[index].setdefault(field.name.lower(), field)
        self._fields[index][field.name.lower()] = Field(
            known.path,
            max(known.claim, field.claim),
            known.is_cast and field.is_cast,
            known.tells_time or field.tells_time,
            known.meets_time or field.meets_time,
            known.is_counted or field.is_counted,
        )

    def finish(self) -> tuple[Relation, ...]:
        """Call it before spelling what `resolved` gave, for it keeps nested fields out of each *."""
        for star in self._stars:
            fields = (field for index in self._covered(star) for field in self._fields[index].values())
            star["exclude_list"] += sorted({field.name for field in fields if field.path[1:]})
        starred = {index for star in self._stars for index in self._covered(star)}
        return tuple(
            replace(relation, fields=tuple(self._fields[index].values()), takes_all=index in starred)
            for index, relation in enumerate(self._relations)
        )

    def _column(self, names: list[str], aliases: frozenset[str], use: Field) -> list[str]:
        if names[1:] and names[0].lower() in self._aliases:
            field = replace(use, path=tuple(names[1:]))
            self.note(self._aliases.index(names[0].lower()), field)
            return [names[0], field.name]
        field = replace(use, path=tuple(names))
        if not use.tells_time:
            for index in range(1, len(self._relations)):
                self.note(index, replace(field, claim=Claim.UNLIKELY))
            is_alias = field.name.lower() in aliases
            field = replace(field, claim=Claim.UNLIKELY if is_alias else Claim.FAILING_OTHERS)
        self.note(0, field)
        return [field.name]

    def _star(self, star: Node) -> None:
        self._stars.append(star)
        for name in (*star["exclude_list"], *(each["key"] for each in star["replace_list"])):
            self._column(
                [*filter(None, [star["relation_name"]]), name], frozenset(), Field((), Claim.CERTAIN)
            )

    def _covered(self, star: Node) -> list[int]:
        return [
            index for index, alias in enumerate(self._aliases) if star["relation_name"].lower() in ("", alias)
        ]


def _compares_with_time(node: Node) -> bool:
    """As text, `2026-03-08T05:00:00Z` would come after `2026-03-08 23:00:00`."""
    if not node.get("type", "").startswith("COMPARE_"):
        return False
    constants = (part["value"].get("value") for part in nodes(node) if part.get("class") == "CONSTANT")
    return any(isinstance(each, str) and _TIME.match(each) for each in constants)


def _counts(node: Node, subject: Node) -> bool:
    if node.get("type") in ("ARRAY_EXTRACT", "ARRAY_SLICE"):
        whole, position, *_ = node["children"]
        return whole is subject and not isinstance(position.get("value", {}).get("value"), str)
    return function_name(node) in _COUNTING


def _is_lambda(node: Node, parent: Node) -> bool:
    """The parser makes the same node of JSON's `->`."""
    if node.get("class") != "LAMBDA" or not function_name(parent).startswith(_TAKE_LAMBDAS):
        return False
    return node is not parent["children"][0] and node["expr"]["class"] != "CONSTANT"
