"""A lineage graph with a place for each box and arrow."""

from dataclasses import dataclass
from functools import lru_cache

from pipelines.drawing import Box, Drawing, draw
from pipelines.tables.lineage.nodes import Graph, How, Placed

_LONGEST_LABEL = 64
_ICON = 3  # its width, in characters
_ICONS = {
    "restricted": "lock",
    "file": "file-text",
    "volume": "folder",
    "parameter": "variable",
    "variable": "variable",
}


@dataclass(frozen=True)
class Shape:
    box: Box
    placed: Placed
    title: str
    subtitle: str
    icon: str
    classes: str


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    shapes: list[Shape]
    arrows: list[tuple[str, How]]


def picture_of(graph: Graph) -> Picture:
    nodes, edges = list(graph.nodes.values()), graph.edges
    positions = {key: position for position, key in enumerate(graph.nodes)}
    lines = [(_clipped(placed.node.title), _subtitle(placed)) for placed in nodes]
    drawing = _drawing(
        tuple(max(len(title), len(subtitle) + _ICON) for title, subtitle in lines),
        tuple((positions[source], positions[target]) for source, target, _ in edges),
    )
    boxes = sorted(drawing.boxes, key=lambda box: int(box.name))
    shapes = [
        Shape(box, placed, title, subtitle, _icon(placed), _classes(placed, graph))
        for box, placed, (title, subtitle) in zip(boxes, nodes, lines, strict=True)
    ]
    arrows = [(path, how) for path, (_, _, how) in zip(drawing.arrows, edges, strict=True)]
    return Picture(drawing.width, drawing.height, shapes, arrows)


@lru_cache(maxsize=128)
def _drawing(lengths: tuple[int, ...], edges: tuple[tuple[int, int], ...]) -> Drawing:
    return draw(
        {str(position): length for position, length in enumerate(lengths)},
        ((str(source), str(target)) for source, target in edges),
    )


def _subtitle(placed: Placed) -> str:
    remarks = ["unknown"] * bool(placed.node.unknown and placed.node.key.is_column) + [
        "more"
    ] * placed.has_more
    return " · ".join([_clipped(placed.node.subtitle), *remarks])


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"…{text[1 - _LONGEST_LABEL :]}"


def _icon(placed: Placed) -> str:
    node = placed.node
    return "circle-question-mark" if node.unknown else _ICONS.get(node.key.kind, "table-2")


def _classes(placed: Placed, graph: Graph) -> str:
    node = placed.node
    applies = {"focus": node.key == graph.focus, "warn": node.unknown, "source": node.key.kind != "table"}
    return " ".join(name for name, is_so in applies.items() if is_so)
