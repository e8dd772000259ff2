"""The figures as an SVG: a panel of bars for each, on a scale of its own that starts at zero."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from benchmarks.peers.report import TITLES, shown
from benchmarks.peers.targets import Results

_COLUMNS, _PANEL_WIDTH, _MARGIN, _ROW = 3, 300, 16, 22
_NAME_WIDTH, _LONGEST_BAR = 68, 150
_OURS, _THEIRS, _INK, _PAPER = "#1f6feb", "#9aa4af", "#1f2328", "#ffffff"
_CAPTION = (
    "Shorter is better; a bar with a gap is cut short. Headrace and the floor commit to Iceberg, "
    "and the peers write plain DuckDB tables.",
    "The top row includes a process start for every peer, and none for Headrace or the floor. "
    "Cold run and Restart include one for all.",
)


def write_chart(results: Results, path: Path) -> None:
    panels = {
        figure: bars
        for figure in TITLES
        if (bars := sorted((each[figure], tool) for tool, each in results.items() if figure in each))
    }
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", "fill": _INK})
    SubElement(svg, "title").text = "Headrace beside its peers"
    _add(svg, "rect", width="100%", height="100%", fill=_PAPER)  # so that it reads on a dark page too
    top = bottom = _MARGIN
    for place, (figure, bars) in enumerate(panels.items()):
        if place % _COLUMNS == 0:
            top = bottom
        origin = f"translate({_MARGIN + place % _COLUMNS * _PANEL_WIDTH} {top})"
        _draw_panel(_add(svg, "g", transform=origin), figure, bars)
        bottom = max(bottom, top + (len(bars) + 2) * _ROW)
    for number, line in enumerate(_CAPTION):
        _add(svg, "text", line, x=_MARGIN, y=bottom + number * 18 + 6, font_size=12)
    size = f"0 0 {2 * _MARGIN + _COLUMNS * _PANEL_WIDTH} {bottom + 2 * _ROW}"
    svg.attrib |= {"viewBox": size, "font-family": "system-ui, sans-serif", "font-size": "13"}
    indent(svg)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree(svg).write(path, encoding="unicode")


def _draw_panel(panel: Element, figure: str, bars: list[tuple[float, str]]) -> None:
    _add(panel, "text", TITLES[figure], y=14, font_weight="bold")
    # One very slow peer would flatten all the others.
    full = min(bars[-1][0], 2 * bars[-2][0]) if len(bars) > 3 else bars[-1][0]
    for row, (value, tool) in enumerate(bars, start=1):
        top, length = row * _ROW + 2, max(1, round(_LONGEST_BAR * min(value / full, 1)))
        colour = _OURS if tool == "Headrace" else _THEIRS
        _add(panel, "text", tool, y=top + 12)
        _add(panel, "rect", x=_NAME_WIDTH, y=top, width=length, height=15, fill=colour)
        if value > full:
            _add(panel, "rect", x=_NAME_WIDTH + length - 14, y=top, width=4, height=15, fill=_PAPER)
        _add(panel, "text", shown(figure, value), x=_NAME_WIDTH + length + 6, y=top + 12)


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    child = SubElement(parent, tag, {key.replace("_", "-"): str(value) for key, value in attributes.items()})
    child.text = text
    return child
