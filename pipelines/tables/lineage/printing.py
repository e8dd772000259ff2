"""A lineage graph as text, as JSON and as an SVG file."""

import json
from collections.abc import Iterator
from typing import Any

from django.template.loader import render_to_string

from console.terminal import printable
from pipelines.spec.lineage.derivations import Formula
from pipelines.tables.lineage.nodes import Graph, Node, Placed
from pipelines.tables.lineage.pictures import picture_of

HOW_IN_WORDS = {"value": "from", "maybe": "perhaps from", "rows": "chosen by", "check": "checked against"}


def as_text(graph: Graph) -> str:
    lines: list[str] = []
    distance = 0
    for placed in graph.nodes.values():
        if placed.distance != distance:
            distance = placed.distance
            lines += ["", distance_in_words(distance)]
        first, *others = _lines(placed, graph)
        indent = "  " if distance else ""
        lines += [indent + first, *(f"{indent}    {line}" for line in others)]
    # A name or a literal can hold a line break, which would read as another node.
    return "\n".join(printable(line).replace("\n", "\\n") for line in lines)


def distance_in_words(distance: int) -> str:
    steps = f"{abs(distance)} step{'' if abs(distance) == 1 else 's'}"
    return f"{steps} {'upstream' if distance < 0 else 'downstream'}"


def as_json(graph: Graph) -> str:
    """All ASCII, so that no character of a user's SQL can drive the terminal."""
    document = {
        "focus": str(graph.focus),
        "nodes": [_json_node(placed) for placed in graph.nodes.values()],
        "edges": [
            {"from": str(source), "to": str(target), "how": how} for source, target, how in graph.edges
        ],
    }
    return json.dumps(document, indent=2)


def as_svg(graph: Graph) -> str:
    assert graph.focus
    context = {"picture": picture_of(graph), "title": graph.nodes[graph.focus].node.label}
    return printable(render_to_string("lineage/picture.svg", context))


def _lines(placed: Placed, graph: Graph) -> Iterator[str]:
    node = placed.node
    yield f"{node.label}  ({_place(node)})" if node.pipeline else node.label
    yield from map(_spelled, node.formulas)
    for how, words in HOW_IN_WORDS.items():
        if labels := [graph.nodes[source].node.label for source, its_how in placed.inputs if its_how == how]:
            yield f"{words} {', '.join(labels)}"
    yield from (f"rows: {_spelled(formula)}" for formula in node.filters)
    yield from (f"unknown: {reason}" for reason in node.unknown)
    yield from filter(None, (node.subtitle if node.is_restricted else "", node.note, node.withheld))
    if placed.has_more:
        yield "There is more beyond this."


def _spelled(formula: Formula) -> str:
    if formula.is_copy or not formula.name:
        return formula.text
    return f"{formula.name} {'' if formula.is_clause else '= '}{formula.text}"


def _place(node: Node) -> str:
    if not node.file:
        return f"pipeline {node.pipeline}"
    line = node.formulas[0].line if node.formulas else 0
    return f"pipelines/{node.pipeline}/{node.file}{f':{line}' if line else ''}"


def _json_node(placed: Placed) -> dict[str, Any]:
    node = placed.node
    return {
        "id": str(node.key),
        "kind": node.key.kind,
        "name": node.key.name,
        "column": node.key.column or None,
        "pipeline": node.pipeline or None,
        "file": node.file or None,
        "distance": placed.distance,
        "expressions": list(map(_json_formula, node.formulas)),
        "rowsChosenBy": list(map(_json_formula, node.filters)),
        "unknown": node.unknown,
        "note": node.note or node.withheld or None,
        "hasMore": placed.has_more,
    }


def _json_formula(formula: Formula) -> dict[str, Any]:
    return {"name": formula.name, "sql": formula.text, "line": formula.line or None}
