"""Spark's SQL, written for DuckDB. Each rule gives its result the type that Spark gives it."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

from pipelines.spec.dialects.conditions import TESTS
from pipelines.spec.dialects.direction import Call, Direction, Writing, by_name
from pipelines.spec.dialects.from_spark import casts, general, numbers, texts, times
from pipelines.spec.dialects.refusals import NotPortable
from pipelines.spec.dialects.values import Value, duckdb_family, quote_name, quote_text, type_of


class FromSpark(Direction):
    dialect, engine = "spark", "duckdb"
    functions = by_name({**general.RULES, **numbers.RULES, **texts.RULES, **times.RULES})
    aggregates = by_name(general.AGGREGATES)
    remedies = general.REMEDIES
    unnest = ("explode", "unnest")
    failure = "error"

    def name(self, name: str) -> str:
        return quote_name(name)

    def text(self, text: str) -> str:
        return f"({quote_text(text)})" if "\0" in text else quote_text(text)

    def type_name(self, kind: str) -> str:
        # Spark compares a FLOAT with a decimal as doubles, and DuckDB as floats.
        if duckdb_family(kind) in ("other", "interval") or kind.startswith("FLOAT"):
            raise NotPortable(f"The type {kind}", "Use a type that a table's column can have.")
        return kind

    def variable(self, name: str, kind: str) -> str:
        call = f"getvariable({quote_text(name)})"
        return f"CAST({call} AS {kind})" if kind else call

    def number(self, literal: str) -> Value:
        if "e" in literal.lower():
            return Value(f"({literal})", "DOUBLE", literal)
        if "." not in literal and abs(int(literal)) < 2**31:
            return Value(f"({literal})" if literal.startswith("-") else literal, "INTEGER", literal)
        if "." not in literal and -(2**63) <= int(literal) < 2**63:
            return Value(f"CAST({literal} AS BIGINT)", "BIGINT", literal)
        scale = len(literal.partition(".")[2])
        kind = f"DECIMAL({max(len(Decimal(literal).as_tuple().digits), scale)},{scale})"
        return Value(f"CAST('{literal}' AS {kind})", kind, literal)

    def struct(self, fields: Mapping[str, Value]) -> str:
        raise NotPortable("A struct in braces", "Use named_struct.")

    def function(self, parameter: str, body: Value) -> str:
        return f"lambda {parameter}: {body}"

    def write_cast(self, value: Value, kind: str, lenient: bool) -> str:
        return casts.write_cast(value, self.type_name(kind), lenient)

    def apply(self, writing: Writing, call: Call, converted: tuple[Value, ...]) -> Value:
        call = replace(call, arguments=converted)

        def write(operands: list[str]) -> str:
            # A literal stands for itself, and a variable is not set here.
            stand_ins = (
                each if each.literal is not None and each.family != "interval" else replace(each, sql=operand)
                for each, operand in zip(converted, operands, strict=True)
            )
            bare = replace(call, arguments=tuple(stand_ins), condition="", window=call.window and "()")
            return "CAST(0 AS TINYINT)" if call.name == "grouping" else bare.write(writing)

        sql = f"({call.write(writing)})"
        if call.name in TESTS:
            return Value(sql, "BOOLEAN")
        if call.mapped_type is not None:
            return Value(sql, call.mapped_type)
        # An interval is written as its amount.
        return Value(
            sql,
            type_of(
                write,
                [
                    replace(each, type="BIGINT", literal=None) if each.family == "interval" else each
                    for each in converted
                ],
            ),
        )
