"""The neighbourhood of a table or a column: the nearest nodes first, up to a depth and a size."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from console.accounts.actors import Actor
from console.errors import NotFound
from console.projects.models import Environment
from pipelines.spec.lineage.derivations import Origin
from pipelines.spec.suggestions import did_you_mean
from pipelines.tables.access import access_of
from pipelines.tables.lineage.catalog import Catalog
from pipelines.tables.lineage.describing import Describer
from pipelines.tables.lineage.links import ColumnLinks, Sight, TableLinks
from pipelines.tables.lineage.nodes import Graph, How, Key, Placed

DIRECTIONS = ("both", "upstream", "downstream")
MOST_NODES = 200
_EDGES_PER_NODE = 3


@dataclass
class _Walk:
    distances: dict[Key, int] = field(default_factory=dict)
    edges: dict[tuple[Key, Key], How] = field(default_factory=dict)
    with_more: set[Key] = field(default_factory=set)
    is_cut: bool = False


class Lineage:
    def __init__(self, environment: Environment, actor: Actor) -> None:
        self.catalog = Catalog(environment)
        self.sight = Sight(self.catalog, access_of(actor, environment))
        self._actor = actor

    def around(
        self, table: str, column: str = "", *, direction: str = "both", depth: int | None = None, most: int
    ) -> Graph:
        focus = self._focus(table, column)
        links = ColumnLinks(self.sight) if column else TableLinks(self.sight)
        room = most - 1
        # Each side has half of the room, and whatever the other leaves.
        up = down = _Walk()
        if direction != "downstream":
            up = self._walk(links, focus, -1, depth, room // 2 if direction == "both" else room)
        if direction != "upstream":
            down = self._walk(links, focus, 1, depth, room - len(up.distances))
        if direction == "both" and up.is_cut and not down.is_cut:
            up = self._walk(links, focus, -1, depth, room - len(down.distances))
        distances = {focus: 0} | up.distances
        whole = _Walk(
            distances | {key: steps for key, steps in down.distances.items() if key not in distances},
            down.edges | up.edges,
            up.with_more | down.with_more,
            up.is_cut or down.is_cut,
        )
        return self._described(focus, whole, by_column=bool(column))

    def of_every_table(self) -> Graph:
        links, whole = TableLinks(self.sight), _Walk()
        self.catalog.load(writers_of=self.catalog.tables)
        for table in self.catalog.tables:
            key = self.sight.key(Origin("table", table))
            whole.distances[key] = 0
            for source, how in links.upstream(key):
                if source != key and source.is_table and self.catalog.has(source.name):
                    whole.edges[source, key] = how
        return self._described(None, whole, by_column=False)

    def _focus(self, table: str, column: str) -> Key:
        if not self.catalog.has(table):
            hint = did_you_mean(table, self.catalog.tables) or "`headrace table list` names them."
            raise NotFound(f"{self.catalog.environment} has no table {table!r}. {hint}".rstrip())
        hidden = self.sight.hidden(table)
        if column and hidden is not None:
            names = self.sight.visible_columns(table)
            # A hidden column is answered like one that is not there, so that no guess can be confirmed.
            if column.lower() in hidden or (
                names is not None and column.lower() not in map(str.lower, names)
            ):
                raise NotFound(_no_column(table, column, names or [], is_limited=bool(hidden)))
        return self.sight.key(Origin("table", table, column.lower()))

    def _walk(
        self, links: TableLinks | ColumnLinks, focus: Key, sign: int, depth: int | None, room: int
    ) -> _Walk:
        walk, level, steps = _Walk(), [focus], 0
        while level:
            tables = [key.name for key in level if key.is_table]
            if sign < 0:
                self.catalog.load(writers_of=tables)
            else:
                self.catalog.load(readers_of=tables)
            is_last, steps, following = steps == depth, steps + 1, []
            for key in level:
                for other, how in links.upstream(key) if sign < 0 else links.downstream(key):
                    is_new = other != focus and other not in walk.distances
                    is_full = len(walk.edges) >= room * _EDGES_PER_NODE or (
                        is_new and len(walk.distances) >= room
                    )
                    if other == key:
                        continue
                    if is_last or is_full:
                        walk.with_more.add(key)
                        walk.is_cut = walk.is_cut or not is_last
                        break
                    walk.edges.setdefault((other, key) if sign < 0 else (key, other), how)
                    if is_new:
                        walk.distances[other] = sign * steps
                        following.append(other)
            level = following
        return walk

    def _described(self, focus: Key | None, walk: _Walk, *, by_column: bool) -> Graph:
        describer = Describer(self.sight, self._actor, by_column=by_column)
        inputs: dict[Key, list[tuple[Key, How]]] = {key: [] for key in walk.distances}
        for (source, key), how in walk.edges.items():
            inputs[key].append((source, how))
        self.catalog.load(writers_of=[key.name for key in inputs if key.is_table])
        nodes = {
            key: Placed(describer.node(key), distance, tuple(inputs[key]), key in walk.with_more)
            for key, distance in walk.distances.items()
        }
        return Graph(focus, nodes, walk.is_cut)


def _no_column(table: str, column: str, names: Sequence[str], *, is_limited: bool) -> str:
    hint = did_you_mean(column, names) or (f"It has {', '.join(names[:10])}." if names else "")
    if is_limited:
        return f"{table} has no column {column!r} that you may see: some are restricted. {hint}".rstrip()
    return f"{table} has no column {column!r}. {hint}".rstrip()
