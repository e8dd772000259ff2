"""Expressions. Operators and functions with a syntax of their own become calls, for the rules to write."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pipelines.spec.column_types import parse_type
from pipelines.spec.dialects.calls import write_call, write_function
from pipelines.spec.dialects.direction import Call
from pipelines.spec.dialects.names import write_field, write_name
from pipelines.spec.dialects.parsing import fold, spell
from pipelines.spec.dialects.refusals import NotPortable, allow_only, blaming
from pipelines.spec.dialects.scopes import Scope
from pipelines.spec.dialects.translation import Translation
from pipelines.spec.dialects.values import (
    NULL,
    UNKNOWN,
    Value,
    canonical_type,
    declared_type,
    quote_name,
    type_of,
)

_BINARY = ("this", "expression")
# Each kind of node: the rule that writes it, and the parts that are its arguments.
_CALLS: dict[type[exp.Expr], tuple[str, tuple[str, ...]]] = {
    exp.Add: ("+", _BINARY),
    exp.Sub: ("-", _BINARY),
    exp.Mul: ("*", _BINARY),
    exp.Div: ("/", _BINARY),
    exp.IntDiv: ("//", _BINARY),
    exp.Mod: ("%", _BINARY),
    exp.Pow: ("pow", _BINARY),
    exp.Neg: ("-", ("this",)),
    exp.DPipe: ("||", _BINARY),
    exp.EQ: ("=", _BINARY),
    exp.NEQ: ("<>", _BINARY),
    exp.LT: ("<", _BINARY),
    exp.LTE: ("<=", _BINARY),
    exp.GT: (">", _BINARY),
    exp.GTE: (">=", _BINARY),
    exp.NullSafeEQ: ("<=>", _BINARY),
    exp.Not: ("not", ("this",)),
    exp.Between: ("between", ("this", "low", "high")),
    exp.RegexpLike: ("regexp_matches", _BINARY),
    exp.RegexpFullMatch: ("regexp_full_match", _BINARY),
    exp.Substring: ("substring", ("this", "start", "length")),
    exp.StrPosition: ("instr", ("this", "substr")),
    exp.AtTimeZone: ("timezone", ("zone", "this")),
    exp.CurrentDate: ("current_date", ()),
    exp.CurrentTimestamp: ("now", ()),
}
_INTERVAL = re.compile(r"\s*(-?\d+)\s*(year|quarter|month|week|day|hour|minute|second|m...[io]second)s?\s*")
_LONGEST = 2_000_000


def write_value(translation: Translation, node: exp.Expr, scope: Scope) -> Value:
    with blaming(node):
        value = _write(translation, node, scope)
        if len(value.sql) > _LONGEST:
            # A rule may write an operand more than once.
            raise NotPortable("An expression nested this deeply", "Compute its parts in a WITH query.")
        if value.sql in scope.absent_keys:
            return translation.direction.cast(Value("NULL", NULL), value.type)
        return value


def _write(translation: Translation, node: exp.Expr, scope: Scope) -> Value:
    direction = translation.direction

    def call(name: str, *parts: exp.Expr | Value | None) -> Value:
        values = (
            part if isinstance(part, Value) else translation.value(part, scope) for part in parts if part
        )
        return write_call(translation, Call(name, tuple(values)), node)

    match node:
        case exp.Paren():
            return translation.value(node.this, scope)
        case exp.Null():
            return Value("NULL", NULL)
        case exp.Boolean():
            return Value(str(node.this).upper(), "BOOLEAN")
        case exp.Literal(is_string=False):
            # The parser makes up the literal 0.5 for .5, which has one digit less.
            return direction.number(node.name if "start" in node.meta else node.name.replace("0.", ".", 1))
        case exp.Neg(this=exp.Literal(is_string=False)):
            return direction.number(f"-{node.this.name}")
        case exp.Literal() | exp.RawString() | exp.ByteString():
            return Value(direction.text(node.this), "VARCHAR", node.this)
        case exp.Column() | exp.Identifier():
            return write_name(translation, node, scope)
        case exp.Dot(expression=exp.Identifier()):
            return write_field(translation, translation.value(node.this, scope), node.name)
        case exp.Anonymous(expressions=[exp.Literal(is_string=True) as name]) if (
            fold(node.name) == "getvariable"
        ):
            return _variable(translation, fold(name.name))
        case exp.Anonymous() | exp.Window() | exp.Filter() | exp.IgnoreNulls() | exp.RespectNulls():
            return write_function(translation, node, scope)
        case exp.And() | exp.Or():
            return call(node.key, *node.flatten())
        case exp.NullSafeNEQ():
            return call("not", call("<=>", node.this, node.expression))
        case exp.Is(expression=exp.Null() | exp.Boolean()):
            allow_only(node, *_BINARY, "negate")
            if isinstance(node.expression, exp.Null):
                test = call("isnull", node.this)
            else:
                test = call(
                    "<=>", direction.cast(translation.value(node.this, scope), "BOOLEAN"), node.expression
                )
            return call("not", test) if node.args.get("negate") else test
        case exp.Like() | exp.ILike() | exp.Escape(this=exp.Like() | exp.ILike()):
            like, escape = (node.this, node.expression) if isinstance(node, exp.Escape) else (node, None)
            sides = [
                call("lower", each) if like.key == "ilike" else each for each in (like.this, like.expression)
            ]
            test = call("like", *sides, escape)
            return call("not", test) if like.args.get("negate") else test
        case exp.In() if node.args.get("query"):
            return _in_query(translation, node, scope)
        case exp.In():
            allow_only(node, "this", "expressions")
            return call("in", node.this, *node.expressions)
        case exp.Exists():
            return Value(f"(EXISTS ({translation.query(node.this, scope).sql}))", "BOOLEAN")
        case exp.Subquery():
            relation = translation.query(node, scope)
            return Value(f"({relation.sql})", relation.columns[0][1] if relation.columns else UNKNOWN)
        case exp.Case():
            tests = [call("=", node.this, each.this) if node.this else each.this for each in node.args["ifs"]]
            results = [
                *(each.args["true"] for each in node.args["ifs"]),
                node.args.get("default") or exp.Null(),
            ]
            return _case(translation, tests, results, scope)
        case exp.Cast():
            allow_only(node, "this", "to", "safe", "requires_string")
            value = direction.cast(
                translation.value(node.this, scope), _type(node.to), lenient=bool(node.args.get("safe"))
            )
            return replace(value, literal=None)
        case exp.Interval():
            return _interval(translation, node, scope)
        case exp.Extract():
            return call("date_part", exp.Literal.string(node.name), node.expression)
        case exp.Trim():
            allow_only(node, *_BINARY, "position")
            trim = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(node.args.get("position")), "trim")
            # Spark's functions take the characters first.
            parts = (node.this, node.expression)
            return call(trim, *(parts if direction.dialect == "duckdb" else reversed(parts)))
        case exp.Array():
            allow_only(node, "expressions")
            return call("list_value", *node.expressions)
        case exp.ToMap(this=exp.Struct(expressions=[_, *_] as entries)) if direction.dialect == "duckdb":
            return _map(translation, entries, scope)
        case exp.Struct() if all(isinstance(each, exp.PropertyEQ) for each in node.expressions):
            fields = {each.name: translation.value(each.expression, scope) for each in node.expressions}
            values = list(fields.values())
            kind = type_of(lambda parts: _struct_pack(list(fields), parts), values)
            return Value(direction.struct(fields), kind, aggregated=any(each.aggregated for each in values))
        case exp.Bracket(expressions=[exp.Slice() as bounds]):
            allow_only(bounds, *_BINARY)
            first, last = bounds.this or exp.Literal.number(1), bounds.expression or exp.Literal.number(-1)
            return call("list_slice", node.this, first, last)
        case exp.Bracket(expressions=[index]):
            container = translation.value(node.this, scope)
            if container.family == "struct" and index.is_string:
                return write_field(translation, container, index.name)
            return call("[]", container, index)
    if type(node) in _CALLS:
        rule, keys = _CALLS[type(node)]
        allow_only(node, *keys, "safe", "typed", "zero_start")
        return call(rule, *(node.args.get(key) for key in keys))
    written = " ".join(spell(node, direction.dialect).split())
    raise NotPortable(written if len(written) <= 60 else f"{written[:60]}…")


def _map(translation: Translation, entries: Sequence[exp.Expr], scope: Scope) -> Value:
    keys, values = (
        translation.direction.unify([translation.value(entry.args[part], scope) for entry in entries])
        for part in _BINARY
    )
    kind = type_of(lambda parts: f"MAP {{{parts[0]}: {parts[1]}}}", [keys[0], values[0]])
    pairs = ", ".join(f"{key}, {value}" for key, value in zip(keys, values, strict=True))
    return Value(f"map({pairs})", kind, aggregated=any(each.aggregated for each in (*keys, *values)))


def _struct_pack(names: Sequence[str], parts: Sequence[str]) -> str:
    fields = (f"{quote_name(name)} := {part}" for name, part in zip(names, parts, strict=True))
    return f"struct_pack({', '.join(fields)})"


def _variable(translation: Translation, name: str) -> Value:
    declared = translation.variables.get(name)
    translation.lacks_types |= not declared
    kind = declared_type(parse_type(declared)) if declared else UNKNOWN
    return Value(translation.direction.variable(name, kind), kind)


def _type(node: exp.DataType) -> str:
    # Where DuckDB's DECIMAL has no digits the parser adds them, so this one is Spark's.
    if node.is_type("decimal") and not node.expressions:
        return "DECIMAL(10,0)"
    return canonical_type(node.sql("duckdb"))


def _case(
    translation: Translation, tests: Sequence[exp.Expr | Value], results: Sequence[exp.Expr], scope: Scope
) -> Value:
    direction = translation.direction
    conditions = [
        direction.cast(test if isinstance(test, Value) else translation.value(test, scope), "BOOLEAN")
        for test in tests
    ]
    values = direction.unify([translation.value(result, scope) for result in results])
    branches = " ".join(f"WHEN {test} THEN {value}" for test, value in zip(conditions, values, strict=False))
    aggregated = any(each.aggregated for each in (*conditions, *values))
    return Value(f"(CASE {branches} ELSE {values[-1]} END)", values[0].type, aggregated=aggregated)


def _interval(translation: Translation, node: exp.Interval, scope: Scope) -> Value:
    """Only the amount is written: the rule that adds an interval to a time finds its unit in `literal`."""
    is_literal = isinstance(node.this, exp.Literal)
    found = _INTERVAL.fullmatch(f"{node.name if is_literal else 0} {node.text('unit')}".lower())
    # sqlglot reads INTERVAL 1 DAY 2 HOURS as a sum, and forgets its brackets.
    if not found or isinstance(node.args.get("unit"), exp.IntervalSpan) or _is_compound(node):
        raise NotPortable("An interval of several units or of a fraction", "Add one whole unit at a time.")
    amount = translation.direction.number(found[1]) if is_literal else translation.value(node.this, scope)
    if amount.family not in ("int", "unknown"):
        raise NotPortable("An interval whose amount is not an integer", "CAST the amount to INTEGER.")
    return replace(amount, type="INTERVAL", literal=found[2])


def _is_compound(node: exp.Interval) -> bool:
    parent = node.parent
    return isinstance(parent, exp.Add) and all(
        isinstance(each, exp.Interval) for each in parent.iter_expressions()
    )


def _in_query(translation: Translation, node: exp.In, scope: Scope) -> Value:
    """Spark answers false for NULL, which is only right where a row is kept or dropped by it."""
    test: exp.Expr = node.parent if isinstance(node.parent, exp.Paren) else node
    test = test.parent if isinstance(test.parent, exp.Not) else test
    while isinstance(test.parent, exp.And | exp.Or | exp.Paren):
        test = test.parent
    deciders = exp.Where | exp.Having | exp.Join | exp.Qualify | exp.If
    if not isinstance(test.parent, deciders) or test.arg_key == "true":
        raise NotPortable("IN (SELECT …) as a value", "Use EXISTS, or CASE WHEN … IN (SELECT …) THEN.")
    direction, relation = translation.direction, translation.query(node.args["query"], scope)
    value, query = translation.value(node.this, scope), relation.sql
    if len(relation.columns) == 1:
        (name, kind), alias = relation.columns[0], translation.new_name("t")
        value, member = direction.unify(
            [value, Value(f"{alias}.{direction.name(name)}", kind)], compared=True
        )
        if member.type not in (kind, UNKNOWN):
            query = f"SELECT {member} FROM ({query}) AS {alias}"
    return Value(f"({value} IN ({query}))", "BOOLEAN", aggregated=value.aggregated)
