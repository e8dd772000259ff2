"""Reading DuckDB's parse of a statement, and writing one back as SQL."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.spec.guard import Node, parse

# These read the clock, though the catalog does not say so. The parser takes most of them for columns.
_CLOCKS = frozenset({"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"})
_CLOCK_FUNCTIONS = frozenset({"age", "current_localtime", "current_localtimestamp"})


@dataclass(frozen=True)
class _Functions:
    aggregates: frozenset[str]
    volatile: frozenset[str]


def node_of(sql: str) -> Node:
    return parse(sql)["node"]


def sql_of(connection: duckdb.DuckDBPyConnection, node: Node) -> str:
    statement = json.dumps({"error": False, "statements": [{"node": node}]})
    with connection.cursor() as cursor:  # an error here must not end the caller's transaction
        [(sql,)] = cursor.execute(f"SELECT json_deserialize_sql({literal(statement)})").fetchall()
    return sql


def nodes_in(part: Any) -> Iterator[Node]:
    if isinstance(part, dict):
        yield part
        part = list(part.values())
    for child in part if isinstance(part, list) else ():
        yield from nodes_in(child)


def meaning_of(part: Any) -> Any:
    """A parse without its positions, and with one form for what DuckDB writes back in another."""
    match part:
        case {"class": "CONSTANT", "value": {"type": {"id": "BOOLEAN"}, "value": value}}:  # from IS TRUE
            return meaning_of(node_of(f"SELECT {value}")["select_list"][0])
        case {
            "subquery": {"node": {"from_table": {"type": "EXPRESSION_LIST"} as rows}},
            "alias": "valueslist",
        }:
            return meaning_of(rows)
        case dict():
            return {key: meaning_of(child) for key, child in part.items() if key != "query_location"}
        case list():
            return list(map(meaning_of, part))
    return part


def has(part: Any, expression_class: str) -> bool:
    return any(node.get("class") == expression_class for node in nodes_in(part))


def names_in(part: Any) -> set[str]:
    """Every level of every column's name, in lower case."""
    names = ((*node.get("column_names", ()), *node.get("using_columns", ())) for node in nodes_in(part))
    return {name.lower() for levels in names for name in levels}


def aggregates(part: Any) -> bool:
    return bool(_calls_in(part) & _functions().aggregates)


def volatile_call(part: Any) -> str:
    """The name of a function that may answer differently next time; empty if there is none."""
    return min(_calls_in(part) & _functions().volatile | names_in(part) & _CLOCKS, default="")


def _calls_in(part: Any) -> set[str]:
    return {node["function_name"].lower() for node in nodes_in(part) if node.get("class") == "FUNCTION"}


@cache
def _functions() -> _Functions:
    with duckdb.connect() as connection:
        rows = connection.execute(
            "SELECT DISTINCT function_name, function_type, stability, macro_definition "
            "FROM duckdb_functions()"
        ).fetchall()
    aggregating = {name for name, kind, _, _ in rows if kind == "aggregate"}
    volatile = {name for name, _, stability, _ in rows if stability not in (None, "CONSISTENT")}
    volatile = volatile - {"error"} | _CLOCK_FUNCTIONS
    macros = [(name, body.lower()) for name, kind, _, body in rows if kind == "macro"]
    for name, body in macros * 2:  # one macro may call another
        calls = set(re.findall(r'(\w+)"?\(', body))
        if calls & aggregating and "select " not in body:
            aggregating.add(name)
        if calls & volatile or _CLOCKS.intersection(re.findall(r"\w+", body)):
            volatile.add(name)
    return _Functions(frozenset(aggregating), frozenset(volatile))
