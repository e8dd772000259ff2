"""A statement that groups by a window of event time."""

from dataclasses import dataclass

import duckdb

from pipelines.spec.guard import Node
from pipelines.spec.streams import trees
from pipelines.spec.streams.aggregates import Splitter, Value
from pipelines.spec.streams.fields import Mentions, Relation
from pipelines.spec.streams.refusals import invalid
from pipelines.spec.streams.trees import column, function_name, is_aggregate, is_column, nodes, spelled

USAGE = {"tumble": "TUMBLE(ts, size)", "hop": "HOP(ts, slide, size)", "session": "SESSION(ts, gap)"}
MOST_HOPS = 10_000
_LONGEST_MICROSECONDS = 3650 * 86_400_000_000
_BOUNDS = ("window_start", "window_end")


@dataclass(frozen=True)
class Windowing:
    kind: str
    time: str  # of a source's row
    size: int  # in microseconds; a session's gap
    slide: int
    keys: tuple[Value, ...]
    values: tuple[Value, ...]
    keeps_rows: bool  # some aggregate needs every row of its window
    aggregates: tuple[str, ...]  # over `values`; the nth is `_result_n`
    select: str  # over the window's bounds, its keys and its aggregates
    having: str
    where: str
    aliases: tuple[Value, ...]  # those that `where` and `keys` name; DuckDB takes a field of that name first


def is_window(node: Node) -> bool:
    return function_name(node) in USAGE


def plan_windows(select: Node, mentions: Mentions) -> Windowing:
    items = select["select_list"]
    groups = _groups(select, mentions)
    window = _only_window(groups, select, mentions)
    time, *lengths = window["children"]
    slide, size = _microseconds(lengths[0]), _microseconds(lengths[-1])
    if not slide <= size <= slide * MOST_HOPS:
        raise invalid(f"In {USAGE['hop']} the size must be 1 to {MOST_HOPS:,} times the slide. Correct them.")
    grouped = [group for group in groups if not is_window(group)]
    where = select["where_clause"]
    as_written = [where, [group for group in grouped if group in select["group_expressions"]]]
    named = {item["alias"]: item for node in nodes(as_written) if (item := _aliased(node, items, mentions))}
    aliases = frozenset(map(str.lower, named))
    keys = [
        Value(f"_key_{n}", spelled(mentions.resolved(group, aliases=aliases)))
        for n, group in enumerate(grouped)
    ]
    calls = [node for node in nodes([items, select["having"]]) if is_aggregate(node)]
    splitter = Splitter(calls, lambda node: mentions.is_same(node, time))
    aggregates: list[str] = []

    def once_closed(node: Node) -> Node | None:
        if is_window(node):
            return column("window_start")
        if is_aggregate(node):
            aggregates.append(splitter.split(mentions.resolved(node)))
            return column(f"_result_{len(aggregates) - 1}")
        for is_same in (trees.is_same, mentions.is_same):  # `id` and `shops.id` may both be keys
            for key, group in zip(keys, grouped, strict=True):
                if is_same(node, group):
                    return column(key.name)
        return None

    closed, having = trees.rewritten([items, select["having"]], once_closed)
    _refuse_ungrouped(closed, having)
    return Windowing(
        function_name(window),
        spelled(mentions.resolved(time, tells_time=True)),
        size,
        slide,
        tuple(keys),
        tuple(splitter.values),
        splitter.keeps_rows,
        tuple(aggregates),
        trees.spelled_items(closed),
        spelled(having) if having else "true",
        spelled(mentions.resolved(where, aliases=aliases)) if where else "true",
        tuple(Value(alias, spelled(mentions.resolved(item))) for alias, item in named.items()),
    )


def _aliased(node: Node, items: list[Node], mentions: Mentions) -> Node | None:
    """The column of the result that a name may mean. One that reads its own name shows that it is a field."""
    for item in items if is_column(node) and not node["column_names"][1:] else ():
        hides_field = any(is_aggregate(part) or mentions.is_same(part, node) for part in nodes(item))
        if item["alias"].lower() == node["column_names"][0].lower() and not hides_field:
            return item
    return None


def _groups(select: Node, mentions: Mentions) -> list[Node]:
    items = select["select_list"]
    if select["aggregate_handling"] == "FORCE_AGGREGATES":
        others = [item for item in items if not any(map(is_aggregate, nodes(item)))]
        windows = [node for node in nodes(others) if is_window(node)]
        return [*windows, *(item for item in others if not any(map(_is_bound, nodes(item))))]
    groups, plain = [], []  # the plain ones name no alias
    for group in select["group_expressions"]:
        place = group["value"].get("value") if group["class"] == "CONSTANT" else None
        if type(place) is int and not 1 <= place <= len(items):
            raise invalid(f"GROUP BY {place} is past the {len(items)} columns of the result. Correct it.")
        groups.append(items[place - 1] if type(place) is int else group)
        if not any(_aliased(node, items, mentions) for node in nodes(group)):
            plain.append(groups[-1])

    def is_settled(item: Node) -> bool:
        def constant(node: Node) -> Node | None:
            return trees.parsed("NULL") if any(mentions.is_same(node, group) for group in plain) else None

        return not any(map(is_column, nodes(trees.rewritten(item, constant))))

    def meaning(node: Node) -> Node | None:
        """An alias that the other groups settle would split nothing, so there the name may be a field's."""
        item = _aliased(node, items, mentions)
        return item if item and (any(map(is_window, nodes(item))) or not is_settled(item)) else None

    return [group if group in plain else trees.rewritten(group, meaning) for group in groups]


def _is_bound(node: Node) -> bool:
    return is_window(node) or (is_column(node) and node["column_names"][0].lower() in _BOUNDS)


def _only_window(groups: list[Node], select: Node, mentions: Mentions) -> Node:
    window = next(filter(is_window, groups), None)
    if window is None:
        raise invalid(
            "A stream never ends, so it can aggregate only over windows. Add one of "
            f"{', '.join(USAGE.values())} to GROUP BY, as a term of its own."
        )
    if not all(mentions.is_same(node, window) for node in nodes(select) if is_window(node)):
        raise invalid("The statement has two different windows. Keep one, and make a stream for the other.")
    usage = USAGE[function_name(window)]
    if len(window["children"]) != usage.count(",") + 1 or not any(
        map(is_column, nodes(window["children"][0]))
    ):
        raise invalid(
            f"Write {usage}, where ts is the message's event time and a length is INTERVAL 1 MINUTE."
        )
    return window


def _refuse_ungrouped(items: list[Node], having: Node | None) -> None:
    known = set(_BOUNDS)
    for expression in (*items, having):
        mentions = Mentions([Relation("", "")])
        mentions.resolved(expression)
        for field in mentions.finish()[0].fields:
            if field.path[0].lower() not in known and not field.name.startswith(("_key_", "_result_")):
                raise invalid(f"{field.name} varies within a window. Add it to GROUP BY, or aggregate it.")
        known.add(expression["alias"].lower() if expression else "")


def _microseconds(length: Node) -> int:
    text = spelled(length)
    try:
        months = "datepart('year', length) * 12 + datepart('month', length)"
        [(in_months, microseconds)] = trees.ask(
            f"SELECT {months}, epoch_us(length) FROM (SELECT ({text})::INTERVAL AS length)"
        )
    except duckdb.Error:
        raise invalid(f"{text} is not a constant interval. Write one such as INTERVAL 1 MINUTE.") from None
    if in_months:
        raise invalid("Months and years vary in length, so a window cannot be measured in them. Write days.")
    if not 0 < (microseconds or 0) <= _LONGEST_MICROSECONDS:
        raise invalid("A window's length must be more than zero and at most 3650 days. Correct the interval.")
    return microseconds
