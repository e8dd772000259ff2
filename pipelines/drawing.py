"""Where the boxes and arrows of a graph go. Labels keep their size, and a large graph scrolls."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, dist

import graphlay

_BOX_HEIGHT = 54
_NARROWEST_BOX = 184
_WIDEST_USUAL_BOX = 250
_CHARACTER_WIDTH = 7.25  # of the stylesheet's 12px monospace
_PADDING = 12
_MARGIN = 24
_CORNER_RADIUS = 8
_VIEWPORT_WIDTH = 1100  # about what a laptop shows without scrolling
_THIN = 4 * _BOX_HEIGHT

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    name: str
    is_source: bool  # it is read, and not written
    x: int
    y: int
    width: int
    height: int = _BOX_HEIGHT


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: tuple[Box, ...]
    arrows: tuple[str, ...]  # SVG paths, in the order of the edges


def draw(
    label_lengths: Mapping[str, int], edges: Iterable[tuple[str, str]], *, sources: Collection[str] = ()
) -> Drawing:
    """Each box is given by its name, with the number of characters in its longest line."""
    graph = graphlay.Graph()
    widths = {name: round(length * _CHARACTER_WIDTH) + 2 * _PADDING for name, length in label_lengths.items()}
    # Boxes of one width line up in columns. Only an unusually long name gets a wider one.
    usual_width = max([_NARROWEST_BOX, *(width for width in widths.values() if width <= _WIDEST_USUAL_BOX)])
    for name, width in widths.items():
        graph.node(name, width=max(width, usual_width), height=_BOX_HEIGHT)
    for upstream, downstream in edges:
        graph.edge(upstream, downstream)

    layout = _fitted_layout(graph)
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


def _fitted_layout(graph: graphlay.Graph) -> graphlay.Layout:
    """A long chain would be one thin line with most of it out of sight, so it wraps like text."""
    straight = _lay_out(graph)
    width, height = _extent(straight, "x"), _extent(straight, "y")
    if width <= 1.3 * _VIEWPORT_WIDTH or height > _THIN:
        return straight
    for rows in (ceil(width / _VIEWPORT_WIDTH * slack) for slack in (1, 1.25, 1.6)):
        wrapped = _lay_out(graph, aspect=width / rows / (rows * (height + _BOX_HEIGHT)))
        if _extent(wrapped, "x") <= _VIEWPORT_WIDTH:
            break
    return wrapped


def _lay_out(graph: graphlay.Graph, *, aspect: float = 0) -> graphlay.Layout:
    is_large = len(graph.nodes) > 60
    options = {
        "spacing": {
            "layer_gap": 44,
            "node_gap": 18,
            "dummy_gap": 12,
            "stub": 14,
            "isolated_gap": 18,
            "isolated_max_columns": 4,
        },
        # Each arrow between two columns has a lane, and many wide lanes would push the columns apart.
        "routing": {"port_sides": "facing_only", "lane_gap": 2 if is_large else 5},
        "effort": "fast" if is_large else "balanced",
        "wrap": {"viewport_aspect": aspect},
        "tuning": {"wrap": {"max_rows": 250}},
    }
    return graphlay.layout(graph, options=options)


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
