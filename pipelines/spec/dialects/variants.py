"""Snowflake's VARIANT, which becomes DuckDB's JSON."""

from sqlglot import exp

from pipelines.spec.dialects.corrections import duckdb
from pipelines.spec.dialects.refusals import NotPortable

_AS_TEXT = "CASE WHEN typeof($a) = 'JSON' THEN CAST($a AS TEXT) ->> '$' ELSE CAST($a AS TEXT) END"
_ARRAY = "CAST(to_json($a) AS JSON[])"
_ITEMS = f"SELECT unnest({_ARRAY}) AS value, unnest(range(len({_ARRAY}))) AS index"


def has_variants(tree: exp.Expr) -> bool:
    return tree.find(exp.JSONExtract, exp.ParseJSON, exp.Explode) is not None


def rewrite(node: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.Cast() if node.to.is_type(*exp.DataType.TEXT_TYPES):
            # DuckDB would keep the quotes of a JSON string. Which values are JSON is known only as it binds.
            return duckdb(_AS_TEXT, a=node.this)
        case exp.Lateral(this=exp.Explode() as flatten):
            source = flatten.this
            if isinstance(source, exp.Kwarg) and source.this.name.lower() == "input":
                source = source.expression
            if flatten.expressions or isinstance(source, exp.Kwarg):
                raise NotPortable("This FLATTEN", "Give it only an array as its input.", node)
            alias = exp.TableAlias(this=node.args["alias"].this)
            return exp.Lateral(this=exp.Subquery(this=duckdb(_ITEMS, a=source).this), alias=alias)
    return None
