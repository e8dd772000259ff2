"""An aggregate's three statements: which groups a row falls in, every group, and some of them."""

from dataclasses import dataclass

from pipelines.builder.incremental import syntax
from pipelines.builder.incremental.stages import TAG
from pipelines.spec.guard import Node


class NeedsWhole(Exception):
    """Its text says why."""


@dataclass(frozen=True)
class Grouping:
    tags: Node
    every_group: Node
    some_groups: Node
    keys: list[Node]  # what a tag is the hash of


def is_aggregate(select: Node) -> bool:
    groups = select["group_sets"] or select["aggregate_handling"] == "FORCE_AGGREGATES"
    return bool(groups or select["having"]) or syntax.aggregates(select["select_list"])


def grouping_of(select: Node, wanted_tags: str) -> Grouping:
    """`wanted_tags` names the relation that `some_groups` is limited to."""
    keys = [{**key, "alias": ""} for key in _keys(select)]
    if not syntax.has(keys, "COLUMN_REF"):
        raise NeedsWhole("it aggregates all of its rows into one group")
    model = syntax.node_of(f"SELECT hash() AS {TAG} WHERE true AND hash() IN (FROM {wanted_tags} AS wanted)")
    [tag], both = model["select_list"], model["where_clause"]
    always, is_wanted = both["children"]
    tag["children"] = is_wanted["child"]["children"] = keys
    both["children"] = [select["where_clause"] or always, is_wanted]

    # A key or the WHERE may use an alias.
    used = syntax.names_in([keys, select["where_clause"]])
    aliased = [item for item in _plain_items(select) if item["alias"].lower() in used]
    ungrouped = {"group_expressions": [], "group_sets": [], "aggregate_handling": "STANDARD_HANDLING"}
    every_group = {**select, "select_list": [*select["select_list"], tag]}
    return Grouping(
        tags={**select, **ungrouped, "having": None, "select_list": [*aliased, tag]},
        every_group=every_group,
        some_groups={**every_group, "where_clause": both},
        keys=keys,
    )


def _keys(select: Node) -> list[Node]:
    """Some of the keys are enough: more groups are then computed again, never fewer."""
    if select["aggregate_handling"] == "FORCE_AGGREGATES":
        totals = {item["alias"].lower() for item in select["select_list"] if syntax.aggregates(item)}
        keys = [item for item in _plain_items(select) if not syntax.names_in(item) & totals]
        if not keys and syntax.has(select["select_list"], "STAR"):
            raise NeedsWhole("it groups by *")
        return keys
    if len(select["group_sets"]) > 1:
        raise NeedsWhole("it has grouping sets")
    return [_key(select, written) for written in select["group_expressions"]]


def _key(select: Node, written: Node) -> Node:
    if written["class"] != "CONSTANT":
        return written
    position = written["value"].get("value")
    if not isinstance(position, int) or syntax.has(select["select_list"][:position], "STAR"):
        raise NeedsWhole("it groups by a constant, or by a position after *")
    return select["select_list"][position - 1]


def _plain_items(select: Node) -> list[Node]:
    return [
        item for item in select["select_list"] if not syntax.aggregates(item) and not syntax.has(item, "STAR")
    ]
