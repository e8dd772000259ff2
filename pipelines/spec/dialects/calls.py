"""Calls of functions, aggregates and window functions, each written by the rule for its arguments' types."""

import re
from dataclasses import replace

from sqlglot import exp

from pipelines.spec.dialects import signatures
from pipelines.spec.dialects.direction import Call, SortKey
from pipelines.spec.dialects.parsing import fold
from pipelines.spec.dialects.refusals import Invalid, NotPortable, allow_only
from pipelines.spec.dialects.scopes import Scope
from pipelines.spec.dialects.translation import Translation
from pipelines.spec.dialects.values import UNKNOWN, Value

_RANKINGS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "lag", "lead")


def write_call(translation: Translation, call: Call, node: exp.Expr) -> Value:
    direction = translation.direction
    is_aggregate = call.name in direction.aggregates
    overloads = (direction.aggregates if is_aggregate else direction.functions).get(call.name)
    if overloads is None:
        raise _no_rule(translation, call.name)
    if not is_aggregate and (call.distinct or call.ignores_nulls or call.order or call.suffix):
        raise Invalid(f"{call.name} is not an aggregate.")
    matches = [
        (words, writing)
        for signature, writing in overloads.items()
        if (words := signatures.match(signature, call.arguments)) is not None
    ]
    if not matches:
        kinds = ", ".join(argument.type or "…" for argument in call.arguments)
        raise NotPortable(f"{call.name}({kinds})", direction.remedies.get(call.name, ""))
    words, writing = matches[0]
    aggregated = is_aggregate or any(argument.aggregated for argument in call.arguments)
    if any(argument.type == UNKNOWN for argument in call.arguments) and len(matches) > 1:
        translation.cannot_decide(call.name, node)
        return Value("NULL", aggregated=aggregated)
    if isinstance(writing, str):
        call.allow_only(distinct="{distinct}" in writing, nulls="{nulls}" in writing)
    elif any(argument.type == UNKNOWN for argument in call.arguments) and direction.engine == "spark":
        translation.cannot_decide(call.name, node)
    value = direction.apply(writing, call, signatures.convert(words, call.arguments, direction))
    return replace(value, aggregated=aggregated)


def write_function(translation: Translation, node: exp.Expr, scope: Scope) -> Value:
    direction = translation.direction
    wrappers: dict[type[exp.Expr], exp.Expr] = {}
    while isinstance(node, exp.Window | exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        wrappers[type(node)], node = node, node.this
    if not isinstance(node, exp.Anonymous):
        raise NotPortable("WITHIN GROUP" if isinstance(node, exp.WithinGroup) else node.key.upper())
    name, arguments = fold(node.name), list(node.expressions)
    if name not in direction.functions and name not in direction.aggregates:
        raise _no_rule(translation, name)
    # The parser hangs these on an argument.
    while arguments and isinstance(arguments[-1], exp.Order | exp.IgnoreNulls | exp.RespectNulls):
        wrappers[type(arguments[-1])], arguments[-1] = arguments[-1], arguments[-1].this
    distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
    if distinct:
        arguments[:1] = arguments[0].expressions
    if name == "count" and (not arguments or isinstance(arguments[0], exp.Star)):
        arguments = [exp.Literal.number(1)]
    if name == "grouping" and scope.absent_keys:
        return direction.cast(direction.number(str(2 ** len(arguments) - 1)), "BIGINT")
    window, condition, order = (wrappers.get(kind) for kind in (exp.Window, exp.Filter, exp.Order))
    if name in direction.aggregates and not window:
        scope = replace(scope, unhidden=None, absent_keys=frozenset())
    if distinct and window:
        raise NotPortable("DISTINCT in a window function", "Aggregate in a subquery, and join it.")
    values: list[Value] = []
    for argument in arguments:
        is_lambda = isinstance(argument, exp.Lambda) and values
        values.append(
            _lambda(translation, argument, values[0], scope)
            if is_lambda
            else translation.value(argument, scope)
        )
    test = condition and direction.cast(translation.value(condition.expression.this, scope), "BOOLEAN")
    call = Call(
        name,
        tuple(values),
        distinct=distinct,
        ignores_nulls=exp.IgnoreNulls in wrappers,
        order=_sort_keys(translation, order, scope),
        condition=test.sql if test else "",
        window=_window(translation, name, window, scope) if window else "",
    )
    return write_call(translation, call, node)


def _no_rule(translation: Translation, name: str) -> NotPortable:
    return NotPortable(f"The function {name}", translation.direction.remedies.get(name, ""))


def _lambda(translation: Translation, node: exp.Expr, elements: Value, scope: Scope) -> Value:
    """Its `literal` is the type of its body."""
    if len(node.expressions) != 1:
        raise NotPortable("A lambda of several parameters")
    parameter = Value(translation.new_name("each"), elements.type.removesuffix("[]"))
    parameters = {**scope.parameters, fold(node.expressions[0].name): parameter}
    body = translation.value(node.this, replace(scope, parameters=parameters))
    return Value(translation.direction.function(parameter.sql, body), "LAMBDA", body.type, body.aggregated)


def _sort_keys(translation: Translation, order: exp.Expr | None, scope: Scope) -> tuple[SortKey, ...]:
    keys = tuple(
        SortKey(translation.value(item.this, scope), bool(item.args.get("desc")), item.args["nulls_first"])
        for item in (order.expressions if order else ())
    )
    if any(key.value.family in ("list", "struct", "map") for key in keys):
        raise NotPortable("Ordering by a list, a struct or a map", "Order by its parts.")
    return keys


def _window(translation: Translation, function: str, node: exp.Expr, scope: Scope) -> str:
    parts: dict[str, object] = {}
    window: exp.Expr | None = node
    named = dict(scope.windows)
    while window is not None:
        allow_only(window, "this", "partition_by", "order", "spec", "alias", "over")
        parts = {key: part for key, part in window.args.items() if part} | parts
        if window.alias and fold(window.alias) not in named:
            raise Invalid(f"There is no window {window.alias}.")
        window = named.pop(fold(window.alias), None)
    merged = exp.Window()
    merged.args.update(parts)
    clauses = []
    if keys := merged.args.get("partition_by"):
        clauses.append(f"PARTITION BY {', '.join(translation.value(key, scope).sql for key in keys)}")
    if order := _sort_keys(translation, merged.args.get("order"), scope):
        clauses.append(f"ORDER BY {', '.join(map(str, order))}")
    elif function in _RANKINGS or merged.args.get("spec"):
        clauses.append("ORDER BY TRUE")  # Spark insists on an order
    # A frame means nothing to a ranking, and Spark refuses one.
    if (frame := merged.args.get("spec")) and function not in _RANKINGS:
        allow_only(frame, "kind", "start", "start_side", "end", "end_side")
        kind = frame.args["kind"].upper()
        if kind not in ("ROWS", "RANGE"):
            raise NotPortable(f"A {kind} frame", "Use ROWS or RANGE.")
        start, end = (_bound(translation, frame, key) for key in ("start", "end"))
        clauses.append(f"{kind} BETWEEN {start} AND {end}")
    return f"({' '.join(clauses)})"


def _bound(translation: Translation, frame: exp.Expr, key: str) -> str:
    bound, side = frame.args.get(key) or "CURRENT ROW", str(frame.args.get(f"{key}_side") or "").upper()
    if isinstance(bound, str):
        return f"{bound} {side}".strip()
    value = translation.value(bound, Scope())
    if value.whole is not None:
        return f"{value.whole} {side}"
    if (
        isinstance(bound, exp.Interval)
        and bound.this.is_string
        and value.literal in ("day", "hour", "minute", "second")
    ):
        return f"INTERVAL '{int(re.findall('-?[0-9]+', bound.name)[0])}' {value.literal} {side}"
    raise NotPortable("This bound of a frame", "Write an integer, or an interval of days or less.")
