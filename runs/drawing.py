"""Where the boxes and arrows of a pipeline's graph go. Labels keep their size, and a large graph scrolls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import dist
from uuid import UUID

import graphlay

from pipelines.models import plan_of

_BOX_HEIGHT = 54
_NARROWEST_BOX = 184
_CHARACTER_WIDTH = 7.25  # of the stylesheet's 12px monospace
_PADDING = 12
_MARGIN = 24
_CORNER_RADIUS = 8
_VIEWPORT_WIDTH = 1100  # about what a laptop shows without scrolling

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    name: str
    is_source: bool  # a table that the pipeline reads and does not write
    x: int
    y: int
    width: int
    height: int = _BOX_HEIGHT


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: tuple[Box, ...]
    arrows: tuple[str, ...]  # SVG paths


@lru_cache(maxsize=256)
def drawing_of(version_id: UUID) -> Drawing:
    plan = plan_of(version_id)
    asset_names = [asset.name for asset in plan.assets]
    sources = [name for name in plan.sources if name not in asset_names]
    graph = graphlay.Graph()
    for name in (*sources, *asset_names):
        width = max(_NARROWEST_BOX, round(len(name) * _CHARACTER_WIDTH) + 2 * _PADDING)
        graph.node(name, width=width, height=_BOX_HEIGHT)
    for asset in plan.assets:
        for upstream in (*asset.depends_on, *(name for name in asset.reads if name in sources)):
            graph.edge(upstream, asset.name)

    layout = _lay_out(graph, "leftright")
    # A long chain would be one thin line with most of it out of sight. Downwards it reads like a list.
    if _extent(layout, "x") > 1.5 * _VIEWPORT_WIDTH:
        downwards = _lay_out(graph, "topbottom")
        if _extent(downwards, "x") <= _VIEWPORT_WIDTH:
            layout = downwards

    left, top = (layout.bounds["min"][axis] - _MARGIN for axis in "xy")
    boxes = (
        Box(
            name=name,
            is_source=name in sources,
            x=round(node["center"]["x"] - node["size"]["width"] / 2 - left),
            y=round(node["center"]["y"] - _BOX_HEIGHT / 2 - top),
            width=round(node["size"]["width"]),
        )
        for name, node in zip(layout.ids, layout.nodes, strict=True)
    )
    arrows = (
        _rounded_path([(point["x"] - left, point["y"] - top) for point in edge["points"]])
        for edge in layout.edges
    )
    width, height = (round(_extent(layout, axis)) + 2 * _MARGIN for axis in "xy")
    return Drawing(width, height, tuple(boxes), tuple(arrows))


def _lay_out(graph: graphlay.Graph, direction: str) -> graphlay.Layout:
    spacing = {
        "layer_gap": 48 if direction == "leftright" else 28,
        "node_gap": 18,
        "dummy_gap": 12,
        "stub": 12,
        "isolated_gap": 18,
        "isolated_max_columns": 4,
    }
    effort = "balanced" if len(graph.nodes) <= 60 else "fast"
    return graphlay.layout(graph, options={"direction": direction, "spacing": spacing, "effort": effort})


def _extent(layout: graphlay.Layout, axis: str) -> float:
    return layout.bounds["max"][axis] - layout.bounds["min"][axis]


def _rounded_path(points: Sequence[Point]) -> str:
    steps = [f"M{_spell(points[0])}"]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        radius = min(_CORNER_RADIUS, dist(before, corner) / 2, dist(corner, after) / 2)
        if radius:
            enter, leave = _towards(corner, before, radius), _towards(corner, after, radius)
            steps.append(f"L{_spell(enter)}Q{_spell(corner)} {_spell(leave)}")
    return "".join(steps) + f"L{_spell(points[-1])}"


def _towards(start: Point, end: Point, length: float) -> Point:
    share = length / dist(start, end)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _spell(point: Point) -> str:
    return f"{point[0]:.0f} {point[1]:.0f}"
