"""DuckDB's SQL, written for Spark. Each result is cast to the type that DuckDB gives it."""

from collections.abc import Mapping
from dataclasses import replace

from pipelines.spec.dialects.conditions import TESTS
from pipelines.spec.dialects.direction import Call, Direction, Writing, by_name
from pipelines.spec.dialects.from_duckdb import aggregates, casts, general, numbers, spelling, texts, times
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import NULL, NUMBERS, TIMES, UNKNOWN, Value, duckdb_family, type_of

_OPERATORS = frozenset({"+", "-", "*", "/", "//", "%", "||"})
_AS_DUCKDB = {"[]": "{0}[{1}]", "current_date": "current_date", "grouping": "CAST(0 AS BIGINT)"}


class FromDuckDB(Direction):
    dialect, engine = "duckdb", "spark"
    functions = by_name({**general.RULES, **numbers.RULES, **texts.RULES, **times.RULES})
    aggregates = by_name(aggregates.RULES)
    remedies = general.REMEDIES
    unnest = ("unnest", "explode")
    failure = "raise_error"

    def name(self, name: str) -> str:
        return spelling.name(name)

    def text(self, text: str) -> str:
        return spelling.text(text)

    def type_name(self, kind: str) -> str:
        return spelling.type_name(kind)

    def variable(self, name: str, kind: str) -> str:
        return spelling.variable(name, kind)

    def number(self, literal: str) -> Value:
        kind = type_of(lambda _: literal, ())
        if kind not in ("INTEGER", "BIGINT") and duckdb_family(kind) not in ("decimal", "double"):
            raise NotPortable("An integer of more than 64 bits", "Write it as a decimal, with .0 at its end.")
        if kind != "INTEGER":
            return Value(f"CAST('{literal}' AS {kind})", kind, literal)
        return Value(f"({literal})" if literal.startswith("-") else literal, kind, literal)

    def struct(self, fields: Mapping[str, Value]) -> str:
        typed = {
            name: self.cast(each, "INTEGER") if each.type == NULL else each for name, each in fields.items()
        }
        return f"named_struct({', '.join(f'{self.text(name)}, {value}' for name, value in typed.items())})"

    def function(self, parameter: str, body: Value) -> str:
        return f"{parameter} -> {body}"

    def write_cast(self, value: Value, kind: str, lenient: bool) -> str:
        return casts.write_cast(value, kind, lenient)

    def apply(self, writing: Writing, call: Call, converted: tuple[Value, ...]) -> Value:
        kind = _result_type(call)
        if call.condition and call.window:
            # Spark has no FILTER on a window, but these aggregates skip NULL.
            first = replace(converted[0], sql=f"(CASE WHEN {call.condition} THEN {converted[0]} END)")
            if call.name in aggregates.KEEPING_NULLS:
                raise NotPortable(f"FILTER on the window function {call.name}", "Filter in a subquery.")
            call, converted = replace(call, condition=""), (first, *converted[1:])
        sql = replace(call, arguments=converted, type=kind).write(writing)
        if duckdb_family(kind) in (*NUMBERS, *TIMES, "list") or any(each.type == NULL for each in converted):
            return Value(f"CAST({sql} AS {self.type_name(kind)})" if kind != UNKNOWN else f"({sql})", kind)
        return Value(f"({sql})", kind)


def _result_type(call: Call) -> str:
    if call.name in TESTS:
        return "BOOLEAN"
    if call.mapped_type is not None:
        return call.mapped_type

    def write(operands: list[str]) -> str:
        if call.name in _OPERATORS:
            return f" {call.name} ".join(operands if len(operands) > 1 else ["", *operands])
        if call.name in _AS_DUCKDB:
            return _AS_DUCKDB[call.name].format(*operands)
        return f"{call.name}({', '.join(operands)}){' OVER ()' if call.window else ''}"

    return type_of(write, call.arguments)
