from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlencode

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_safe

from console.errors import InvalidArgument, NotFound
from console.pages import PageRequest, enter_environment, environment_url, render_page
from console.projects.models import Environment
from pipelines.tables.lineage.graphs import DIRECTIONS, MOST_NODES, Lineage
from pipelines.tables.lineage.nodes import Graph, Key, Node, Placed
from pipelines.tables.lineage.pictures import picture_of
from pipelines.tables.lineage.printing import HOW_IN_WORDS, distance_in_words

_DEPTHS = (1, 2, 3, 5, 10)
_MOST_TABLES_DRAWN = 60  # with no table chosen
_MOST_SUGGESTED = 300
_MOST_MATCHES = 50
_MOST_WITH_FILTERS = 40


@dataclass(frozen=True)
class _Addresses:
    """Reversing a route for each of 200 nodes would take longer than the rest of the page."""

    page: str
    pipelines: str
    controls: tuple[tuple[str, str], ...]

    def of(self, key: Key) -> str:
        if not key.is_table:
            return (
                f"{self.pipelines}{key.pipeline}/{'files' if key.kind == 'file' else 'spec'}/"
                if key.pipeline
                else ""
            )
        chosen = {"table": key.name} | ({"column": key.column} if key.is_column else {})
        return f"{self.page}?{urlencode(chosen | dict(self.controls))}"

    def of_sql(self, node: Node) -> str:
        if node.file:
            return f"{self.pipelines}{node.pipeline}/files/{quote(node.file)}"
        return f"{self.pipelines}{node.pipeline}/spec/" if node.is_inline else ""


@require_safe
def lineage(request: PageRequest, slug: str, environment_name: str) -> HttpResponse:
    environment = enter_environment(request, slug, environment_name)
    table, column = (request.GET.get(name, "").replace("\0", "")[:300] for name in ("table", "column"))
    table = table.strip().lower()
    if request.GET.get("column_of", table) != table:
        column = ""  # the form was sent with another table's name typed in
    direction, depth = _controls(request)
    known = Lineage(environment, request.actor)
    tables = known.catalog.tables
    addresses = _addresses(environment, direction, depth)
    context: dict[str, Any] = {
        "table": table,
        "column": column.lower(),
        "direction": direction,
        "directions": DIRECTIONS,
        "depth": depth,
        "depths": sorted({*_DEPTHS, depth or 1}),
        "table_count": len(tables),
        "suggested": tables if len(tables) <= _MOST_SUGGESTED else (),
    }
    status = 200
    if known.catalog.has(table):
        hidden = known.sight.hidden(table)
        context |= {"is_chosen": True, "is_restricted": hidden is None, "has_hidden": bool(hidden)}
        context["columns"] = known.sight.visible_columns(table)
        try:
            graph = known.around(table, column, direction=direction, depth=depth, most=MOST_NODES)
        except NotFound as refusal:
            graph, status = known.around(table, direction=direction, depth=depth, most=MOST_NODES), 404
            context |= {"refusal": refusal, "column": ""}
        context |= _shown(graph, addresses)
    elif not table and 0 < len(tables) <= _MOST_TABLES_DRAWN:
        context |= _shown(known.of_every_table(), addresses)
    else:
        matches = [name for name in tables if table in name]
        context["matches"] = [(name, addresses.of(Key("table", name))) for name in matches[:_MOST_MATCHES]]
        context["match_count"] = len(matches)
        status = 404 if table and not matches else 200
    return render_page(request, "lineage/lineage.html", context, status=status)


def _controls(request: PageRequest) -> tuple[str, int | None]:
    direction, depth = request.GET.get("direction") or "both", request.GET.get("depth", "")
    if direction not in DIRECTIONS:
        raise InvalidArgument("The direction is upstream, downstream or both. Correct the address.")
    if depth and not (depth.isascii() and depth.isdigit() and len(depth) < 6 and int(depth)):
        raise InvalidArgument("The depth is a number of steps, from 1. Leave it out for all of them.")
    return direction, int(depth) if depth else None


def _addresses(environment: Environment, direction: str, depth: int | None) -> _Addresses:
    controls = ({"direction": direction} if direction != "both" else {}) | (
        {"depth": str(depth)} if depth else {}
    )
    return _Addresses(
        environment_url("lineage", environment),
        environment_url("pipelines", environment),
        tuple(controls.items()),
    )


def _shown(graph: Graph, addresses: _Addresses) -> dict[str, Any]:
    label = graph.nodes[graph.focus].node.label if graph.focus else ""
    rendered = _rendered(graph.focus, tuple(graph.nodes.values()), graph.is_cut, addresses)
    return {"graph": graph, "label": label, "rendered": rendered}


@lru_cache(maxsize=64)
def _rendered(focus: Key | None, nodes: tuple[Placed, ...], is_cut: bool, addresses: _Addresses) -> str:
    """Kept by all that it shows, so two people share it only if they may see the same."""
    graph = Graph(focus, {placed.node.key: placed for placed in nodes}, is_cut)
    picture = picture_of(graph)
    urls = {key: addresses.of(key) for key in graph.nodes}
    steps = []
    for position, (key, placed) in enumerate(graph.nodes.items()):
        node = placed.node
        inputs = (
            (words, [graph.nodes[source].node.label for source, its_how in placed.inputs if its_how == how])
            for how, words in HOW_IN_WORDS.items()
        )
        steps.append(
            {
                "node": node,
                "heading": distance_in_words(placed.distance) if placed.distance else "",
                "has_more": placed.has_more,
                "url": urls[key],
                "pipeline_url": f"{addresses.pipelines}{node.pipeline}/",
                "sql_url": addresses.of_sql(node),
                "inputs": [f"{words.capitalize()} {', '.join(labels)}" for words, labels in inputs if labels],
                "filters": node.filters if position < _MOST_WITH_FILTERS else (),
            }
        )
    shapes = [(shape, urls[shape.placed.node.key]) for shape in picture.shapes]
    context = {
        "graph": graph,
        "picture": picture,
        "shapes": shapes,
        "steps": steps,
        "hows": {how for _, how in picture.arrows},
        "icons": sorted({shape.icon for shape in picture.shapes}),
    }
    return render_to_string("lineage/_graph.html", context)
