"""Aggregates, split into what each row gives to its window and what a closing window makes of that."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import duckdb

from pipelines.spec.guard import Node
from pipelines.spec.streams.trees import (
    ask,
    column,
    function_name,
    is_column,
    nodes,
    parsed,
    rewritten,
    spelled,
)

# Applied to its own results, each of these gives what it would have given for all their rows.
_MERGING = {"sum", "min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor"}
_COUNTING = {"count", "count_star", "count_if", "countif"}
_AVERAGING = {"avg", "mean"}


@dataclass(frozen=True)
class Value:
    name: str
    sql: str  # of one row
    merged_by: str = ""  # empty if rows merge only where they agree in it


class Splitter:
    def __init__(self, calls: list[Node], is_event_time: Callable[[Node], bool]) -> None:
        self.keeps_rows = not all(_is_mergeable(call, is_event_time) for call in calls)
        self.values: list[Value] = []

    def split(self, call: Node) -> str:
        """The aggregate over `values`."""
        if self.keeps_rows or call["distinct"]:
            return spelled(rewritten(call, lambda node: None if node is call else self._kept(node)))
        name = function_name(call)
        value = f"({spelled(call['children'][0])})" if call["children"] else "1"
        if call["filter"]:
            value = f"(CASE WHEN {spelled(call['filter'])} THEN {value} END)"
        if name in _MERGING:
            return self._merged(name, value)
        if name in ("count_if", "countif"):
            return self._merged("sum", f"{value}::BOOLEAN::BIGINT")
        count = self._merged("sum", f"({value} IS NOT NULL)::BIGINT")
        return f"{self._merged('sum', value)} / {count}" if name in _AVERAGING else f"{count}::BIGINT"

    def _merged(self, function: str, sql: str) -> str:
        return f"{function}({self._name(sql, function)})"

    def _kept(self, argument: Node) -> Node:
        """A constant, such as a quantile's fraction, must stay one. No table can hold a bare `(a, b)`."""
        if function_name(argument) == "row":
            return argument | {"children": list(map(self._kept, argument["children"]))}
        return column(self._name(spelled(argument), "")) if any(map(is_column, nodes(argument))) else argument

    def _name(self, sql: str, merged_by: str) -> str:
        for value in self.values:
            if (value.sql, value.merged_by) == (sql, merged_by):
                return value.name
        self.values.append(Value(f"_value_{len(self.values)}", sql, merged_by))
        return self.values[-1].name


def _is_mergeable(call: Node, is_event_time: Callable[[Node], bool]) -> bool:
    arguments = call["children"]
    is_plain = len(arguments) <= 1 and not call["order_bys"]["orders"]
    if function_name(call) in _AVERAGING and len(arguments) == 1:  # times have an average, but no sum
        return is_plain and not (is_event_time if is_column(arguments[0]) else _may_be_time)(arguments[0])
    return is_plain and function_name(call) in _MERGING | _COUNTING


def _may_be_time(expression: Node) -> bool:
    """Or an interval. No message has yet said what types its fields have."""
    for kind in ("TIMESTAMP", "BIGINT", "VARCHAR"):
        with suppress(duckdb.Error):
            if _type_with(expression, parsed(f"NULL::{kind}")).startswith(("TIME", "DATE", "INTERVAL")):
                return True
    return False


def _type_with(expression: Node, field: Node) -> str:
    trial = rewritten(expression, lambda node: field if is_column(node) else None)
    return ask(f"SELECT typeof({spelled(trial)})")[0][0]
