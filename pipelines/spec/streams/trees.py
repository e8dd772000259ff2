"""DuckDB's parse of a statement, which the guard has judged: searched, changed and spelled again."""

import json
import threading
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import repeat
from typing import Any

import duckdb

from pipelines.spec.guard import Node, parse

_LOCK = threading.Lock()
# Aggregates that the catalog lists as macros.
_AGGREGATE_MACROS = {"geomean", "geometric_mean", "wavg", "weighted_avg"} | {
    f"json_group_{kind}" for kind in ("array", "object", "structure")
}


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={"threads": 1, "enable_external_access": False, "autoload_known_extensions": False}
    )


def ask(sql: str) -> list[tuple[Any, ...]]:
    with _LOCK:
        return _connection().execute(sql).fetchall()


@cache
def _aggregate_names() -> frozenset[str]:
    listed = ask("SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
    return frozenset(name for (name,) in listed) | _AGGREGATE_MACROS


def function_name(node: Node) -> str:
    return node["function_name"].lower() if node.get("class") == "FUNCTION" else ""


def is_aggregate(node: Node) -> bool:
    return bool(name := function_name(node)) and name in _aggregate_names()


def is_column(node: Node) -> bool:
    return node.get("class") == "COLUMN_REF"


def column(*names: str, alias: str = "") -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": alias, "column_names": list(names)}


def parsed(expression: str) -> Node:
    return parse(f"SELECT {expression}")["node"]["select_list"][0]


def nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for part in tree:
            yield from nodes(part)


def rewritten(tree: Any, replacement: Callable[[Node], Node | None]) -> Any:
    """A copy in which the outermost nodes that have a replacement are replaced, keeping their aliases."""
    if isinstance(tree, list):
        return [rewritten(part, replacement) for part in tree]
    if not isinstance(tree, dict):
        return tree
    if "class" in tree and (other := replacement(tree)) is not None:
        return other | {"alias": tree["alias"]}
    return {key: rewritten(part, replacement) for key, part in tree.items()}


def is_same(one: Any, other: Any, relations: Collection[str] = ()) -> bool:
    """Whether two expressions differ only in their place, their alias and the case of their columns.

    A column may also have one of `relations` before it. With anything else there, it is a nested field.
    """
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other, repeat(relations)))
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return bool(one == other)
    if is_column(one) and is_column(other):
        paths = ([name.lower() for name in each["column_names"]] for each in (one, other))
        short, long = sorted(paths, key=len)
        return short == long or (long[0] in relations and long[1:] == short)
    keys = {*one, *other} - {"query_location", "alias"}
    return all(is_same(one.get(key), other.get(key), relations) for key in keys)


def spelled(expression: Node) -> str:
    return spelled_items([expression | {"alias": ""}])


def spelled_items(items: list[Node]) -> str:
    return _spelled(select_list=items).removeprefix("SELECT ")


def spelled_from(table: Node) -> str:
    return _spelled(from_table=table).removeprefix("SELECT 1 FROM ")


def _spelled(**clauses: Any) -> str:
    statement = {"error": False, "statements": [{"node": _empty_select() | clauses}]}
    # Not bound, for the reason that the guard gives.
    [(sql,)] = ask(f"SELECT json_deserialize_sql(decode(from_hex('{json.dumps(statement).encode().hex()}')))")
    return sql


@cache
def _empty_select() -> Node:
    return parse("SELECT 1")["node"]
