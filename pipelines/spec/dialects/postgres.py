"""Where sqlglot's translation of PostgreSQL would give another answer than PostgreSQL does."""

import re
from typing import NoReturn

from sqlglot import exp

from pipelines.spec.dialects.corrections import (
    as_decimal,
    duckdb,
    is_inexact_quotient,
    scale_of,
    unless_by_zero,
)
from pipelines.spec.dialects.refusals import NotPortable

_DOT = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\.")
_PART_REMEDY = "Extract year, quarter, month, week, day, dow, isodow, doy, hour, minute, second or epoch."
_SAME_PARTS = (
    "year",
    "isoyear",
    "quarter",
    "month",
    "week",
    "day",
    "dow",
    "isodow",
    "doy",
    "hour",
    "minute",
    "epoch",
)


def rewrite(node: exp.Expr, divides: bool) -> exp.Expr | None:
    """`divides` says whether the statement has a division, for which an integer differs from a numeric."""
    match node:
        case exp.Div():
            # On integers // truncates, and on anything else it is /.
            return unless_by_zero(node, "//")
        case exp.Sum() | exp.Window() | exp.Filter() if divides and _is_numeric_sum(node):
            return duckdb("$a * CAST(1 AS DECIMAL(1,0))", a=node)
        case exp.Sign() | exp.Trunc() if divides:
            return duckdb("CAST($a AS DOUBLE)", a=node)
        case exp.Extract():
            return _extract(node, divides)
        case exp.Round():
            return _round(node)
        case exp.Cast():
            return _cast(node)
        case exp.TableAlias(
            parent=exp.Unnest() | exp.Lateral(this=exp.Func()) | exp.Table(this=exp.Func())
        ) if node.this and not node.columns:
            # The alias of a function of one column names that column too. In DuckDB it would be the row.
            node.set("columns", [node.this.copy()])
        case exp.Concat() | exp.ConcatWs() | exp.DPipe() if any(
            part.is_type("double", "float") or (part.is_type("boolean") and not isinstance(node, exp.DPipe))
            for part in node.iter_expressions()
        ) and not any(part.is_type("array") for part in node.iter_expressions()):
            _refuse(
                node, "A double or a boolean joined to text", "Cast it to a numeric(p,s) or to text first."
            )
        case exp.AtTimeZone() if re.search(r"[+-]\d", node.text("zone")):
            _refuse(node, "A zone given as an offset", "Name it, as in Europe/Oslo.")
        case exp.Format():
            _refuse(node, "format", "Use concat.")
        case exp.WithinGroup(this=exp.PercentileCont()):
            for key in node.expression.expressions:
                key.set("this", exp.cast(key.this, "double"))
    return _text(node) or _array(node)


def _text(node: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.Substring() if start := node.args.get("start"):
            if start.is_string:
                _refuse(node, "substring with a pattern", "Use regexp_replace.")
            if start.is_int and int(start.to_py()) > 0:
                return None
            # A start below 1 lies before the text, and is not counted from its end.
            first = "CASE WHEN $b < 1 THEN 1 ELSE $b END"
            if length := node.args.get("length"):
                template = f"substring($a, {first}, CASE WHEN $b + $c < 1 THEN 0 ELSE $b + $c - {first} END)"
                return duckdb(template, a=node.this, b=start, c=length)
            return duckdb(f"substring($a, {first})", a=node.this, b=start)
        case exp.RegexpLike() | exp.RegexpILike() | exp.RegexpReplace():
            _regular_expression(node)
        case exp.StringToArray():
            return duckdb("CASE WHEN $a = '' THEN [] ELSE $b END", a=node.this, b=node)
    return None


def _regular_expression(node: exp.Expr) -> None:
    pattern, replacement = node.expression, node.args.get("replacement")
    if not pattern.is_string or re.search(r"\\[bB]", pattern.name.replace("\\\\", "")):
        _refuse(node, "This regular expression", "Write it as a literal, without \\b or \\B.")
    if replacement and (not replacement.is_string or re.search(r"\\[^1-9]", replacement.name)):
        _refuse(node, "This replacement", "Write it as a literal, with no escapes but \\1 to \\9.")
    # In PostgreSQL a dot matches a line break too.
    pattern.set("this", _DOT.sub(lambda part: r"(?:.|\n)" if part[0] == "." else part[0], pattern.name))


def _array(node: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.Bracket(expressions=[index]) if not index.is_string:
            bounds = (index.this, index.expression) if isinstance(index, exp.Slice) else (index,)
            if not all(bound is None or (bound.is_int and int(bound.to_py()) >= 0) for bound in bounds):
                _refuse(node, "An index that is negative or computed", "Write a literal, or use unnest.")
        case exp.ArraySize() if node.expression:
            return duckdb("nullif($a, 0)", a=node)
        case exp.ArrayToString() if not node.args.get("null"):
            return duckdb("CASE WHEN $a IS NOT NULL THEN coalesce($b, '') END", a=node.this, b=node)
        case exp.DPipe() if node.this.is_type("array") and node.expression.is_type("array"):
            template = "CASE WHEN $a IS NULL THEN $b WHEN $b IS NULL THEN $a ELSE $a || $b END"
            return duckdb(template, a=node.this, b=node.expression)
        case exp.EQ(expression=exp.Any(this=exp.Paren(this=elements))):
            template = (
                "CASE WHEN len($b) = 0 THEN false WHEN list_contains($b, $a) THEN true "
                "WHEN len(list_filter($b, each -> each IS NULL)) = 0 THEN list_contains($b, $a) END"
            )
            return duckdb(template, a=node.this, b=elements)
    return None


def _refuse(node: exp.Expr, construct: str, remedy: str) -> NoReturn:
    raise NotPortable(construct, remedy, node)


def _is_numeric_sum(node: exp.Expr) -> bool:
    """A sum of bigints is a numeric, which divides with a fraction."""
    if isinstance(node.parent, exp.Window | exp.Filter) and node.arg_key == "this":
        return False
    while isinstance(node, exp.Window | exp.Filter):
        node = node.this
    if not isinstance(node, exp.Sum):
        return False
    value = node.this.unnest()
    counts_days = isinstance(value, exp.Sub) and value.expression.is_type("date")
    return not counts_days and not value.is_type("int", "smallint", "decimal", "double")


def _extract(node: exp.Extract, divides: bool) -> exp.Expr | None:
    part = node.name.lower()
    if part == "second":
        return duckdb("microsecond($a) * 0.000001", a=node.expression)
    if part not in _SAME_PARTS:
        raise NotPortable(f"The part {part}", _PART_REMEDY, node)
    return duckdb("CAST($a AS DECIMAL(18,0))", a=node) if divides and part != "epoch" else None


def _round(node: exp.Round) -> exp.Expr | None:
    places = node.args.get("decimals")
    if places is None and node.this.is_type("double", "float"):
        return duckdb("round_even($a, 0)", a=node.this)
    if places is not None and not (places.is_int and places.to_py() <= 12):
        raise NotPortable("Rounding to these places", "Write them as a literal, of at most 12.", node)
    count = int(places.to_py()) if places else 0
    return duckdb(f"round($a, {count})", a=as_decimal(node.this, count))


def _cast(node: exp.Cast) -> exp.Expr | None:
    value, kind = node.this, node.to
    if kind.is_type("decimal") and not kind.expressions:
        # DuckDB's would keep three places.
        if value.is_type("decimal") or (value.is_number and not value.is_int):
            return exp.paren(value)
        is_whole = value.is_type(*exp.DataType.INTEGER_TYPES)
        return duckdb(f"CAST($a AS DECIMAL({'19,0' if is_whole else '38,12'}))", a=value)
    is_inexact = is_inexact_quotient(value)
    if kind.is_type("decimal") and (is_inexact or value.is_type("double", "float")):
        node.set("this", as_decimal(value, scale_of(kind)))
    elif kind.is_type(*exp.DataType.INTEGER_TYPES) and is_inexact:
        node.set("this", as_decimal(value, 0))
    if kind.is_type("char", "bpchar") or (kind.is_type("timestamp", "timestamptz") and kind.expressions):
        raise NotPortable(f"A cast to {kind.sql('postgres')}", "Cast to text or to a plain timestamp.", node)
    if kind.is_type("varchar", "text") and value.is_type("double", "float"):
        raise NotPortable("A double as text", "Cast it to a numeric(p,s) first.", node)
    if kind.is_type("varchar") and kind.expressions:
        return duckdb(f"left(CAST($a AS TEXT), {int(kind.expressions[0].name)})", a=value)
    return None
