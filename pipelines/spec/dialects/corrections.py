"""What sqlglot lets through with another meaning, from Snowflake, BigQuery and PostgreSQL alike."""

import re

from sqlglot import exp

from pipelines.spec.dialects.parsing import dialect_of
from pipelines.spec.dialects.refusals import NotPortable

# Of the codes that sqlglot makes of a format such as YYYY-MM-DD, those that mean the same in DuckDB.
_SAME_CODES = re.compile(r"%[YymdHIMSf](?:strict)?|\W|_")
_WHITESPACE = "".join(
    each for each in map(chr, range(0x3001)) if each.isspace() and not "\x1c" <= each <= "\x1f"
)


def duckdb(template: str, **parts: exp.Expr) -> exp.Expr:
    """DuckDB's SQL, with a copy of a part for each $name."""

    def fill(node: exp.Expr) -> exp.Expr:
        return exp.paren(parts[node.name]) if isinstance(node, exp.Placeholder) else node

    parsed: exp.Expr = exp.maybe_parse(template, dialect="duckdb")
    return exp.paren(parsed.transform(fill))


def unless_by_zero(node: exp.Expr, sign: str) -> exp.Expr:
    """DuckDB would answer infinity or NULL."""
    result = f"$a {sign} $b"
    if not (node.expression.is_number and node.expression.to_py()):
        result = f"CASE WHEN $b = 0 AND $a IS NOT NULL THEN error('Division by zero.') ELSE {result} END"
    return duckdb(result, a=node.this, b=node.expression)


def is_inexact_quotient(node: exp.Expr) -> bool:
    """Whether DuckDB may compute as a double what the source computes as a decimal."""
    is_double = (part.is_type("double", "float") for part in node.find_all(exp.Column, exp.Cast))
    return node.find(exp.Div, exp.IntDiv, exp.Avg) is not None and not any(is_double)


def as_decimal(value: exp.Expr, places: int) -> exp.Expr:
    """Such a double may lie just short of the half that it stands for, and would be rounded down."""
    return duckdb(f"CAST($a AS DECIMAL(38,{min(max(places, 0) + 8, 20)}))", a=value)


def scale_of(kind: exp.DataType) -> int:
    return int(kind.expressions[1].name) if len(kind.expressions) > 1 else 0


def rewrite(node: exp.Expr, dialect: str) -> exp.Expr | None:
    match node:
        case exp.Div() | exp.Mod() | exp.IntDiv():
            return unless_by_zero(node, {"div": "/", "mod": "%", "intdiv": "//"}[node.key])
        case exp.Cast() if dialect != "postgres":
            return _cast(node)
        case exp.Round() if dialect != "postgres" and is_inexact_quotient(node.this):
            places = node.args.get("decimals") or exp.Literal.number(0)
            if not (places.is_int and int(places.to_py()) <= 12):
                raise NotPortable("Rounding to these places", "Write them as a literal, of at most 12.", node)
            node.set("this", as_decimal(node.this, int(places.to_py())))
        case exp.Like() | exp.ILike() if dialect != "snowflake" and not isinstance(node.parent, exp.Escape):
            if not (node.expression.is_string and "\\" not in node.expression.name):
                if isinstance(node.expression, exp.Any | exp.All):
                    raise NotPortable("LIKE with ANY or ALL", "Join the patterns with OR or AND.", node)
                # In DuckDB a backslash escapes nothing unless it is told to.
                return exp.paren(exp.Escape(this=node.copy(), expression=exp.Literal.string("\\")))
        case exp.Trim() if not node.expression:
            node.set("expression", exp.Literal.string(_WHITESPACE if dialect == "bigquery" else " "))
        case exp.DateAdd() | exp.DateSub() | exp.DateTrunc() if _gives_date(node, dialect):
            return duckdb("CAST($a AS DATE)", a=node)
        case exp.Extract() if dialect == "bigquery" and node.this.sql().upper().startswith("WEEK"):
            raise NotPortable("The part WEEK", "Use ISOWEEK: DuckDB's weeks start on Monday.", node)
        case exp.Extract() if dialect == "bigquery" and node.this.name.upper() == "DATE":
            return duckdb("CAST($a AS DATE)", a=node.expression)
        case exp.SafeFunc(this=exp.StrToDate() | exp.StrToTime() | exp.ParseDatetime()):
            return duckdb("TRY($a)", a=node.this)
        case exp.SafeFunc():
            raise NotPortable("SAFE. before this function", "Use SAFE_CAST, or test its input first.", node)
        case exp.Substring() if dialect == "bigquery" and (start := node.args.get("start")):
            # A start that lies before the text is its first character.
            if not (start.is_int and start.to_py() > 0):
                template = "CASE WHEN $b = 0 OR $b < -length($a) THEN 1 ELSE $b END"
                node.set("start", duckdb(template, a=node.this, b=start))
        case exp.ToChar() if dialect == "snowflake" and re.search("(?i)YY|MM|DD|HH", node.text("format")):
            # sqlglot takes it for a time only where the value is written with a cast.
            return exp.TimeToStr(this=node.this, format=dialect_of(dialect).format_time(node.args["format"]))
        case exp.TimeToStr() | exp.StrToTime() | exp.StrToDate() if dialect == "postgres":
            written = node.args.get("format")
            if (
                not written
                or not written.is_string
                or _SAME_CODES.sub("", written.name)
                or '"' in written.name
            ):
                remedy = "Use YYYY, YY, MM, DD, HH24, HH12, MI, SS and US, with punctuation between."
                raise NotPortable("This format", remedy, node)
    return None


def _cast(node: exp.Cast) -> exp.Expr | None:
    value, kind = node.this, node.to
    if kind.is_type("bigdecimal"):
        raise NotPortable("BIGNUMERIC", "Use NUMERIC: a decimal has at most 38 digits.", node)
    if kind.is_type("decimal") and not kind.expressions:
        # BigQuery's NUMERIC. DuckDB's would keep three places.
        node.set("to", exp.DataType.build("DECIMAL(38,9)"))
    elif kind.is_type("decimal") and is_inexact_quotient(value):
        node.set("this", as_decimal(value, scale_of(kind)))
    elif kind.is_type(*exp.DataType.SIGNED_INTEGER_TYPES):
        node.set("to", exp.DataType.build("BIGINT"))
        if value.is_type(*exp.DataType.REAL_TYPES):
            # DuckDB's cast of a double rounds a half to the even number.
            node.set("this", duckdb("round($a)", a=value))
    return None


def _gives_date(node: exp.Expr, dialect: str) -> bool:
    """DuckDB would make a timestamp of it."""
    is_whole_days = node.text("unit").upper() in ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY")
    is_whole_days |= isinstance(node.args.get("unit"), exp.WeekStart)
    return dialect != "postgres" and is_whole_days and node.this.is_type("date")
