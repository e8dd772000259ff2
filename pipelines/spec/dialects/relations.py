"""The FROM clause: tables, table functions and joins."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pipelines.spec.column_types import parse_type
from pipelines.spec.dialects.calls import write_call
from pipelines.spec.dialects.direction import Call
from pipelines.spec.dialects.parsing import fold, levels_of
from pipelines.spec.dialects.refusals import Invalid, NotPortable, UnknownTable, allow_only, blaming
from pipelines.spec.dialects.scopes import Named, Relation, Scope, Source, distinct_names, find
from pipelines.spec.dialects.translation import Translation
from pipelines.spec.dialects.values import Value, declared_type, quote_name
from pipelines.spec.guard import FILE_READERS

_JOIN_REMEDIES = {
    "ASOF": "Join on the inequality, and keep the nearest row with QUALIFY row_number() OVER (…) = 1.",
    "POSITIONAL": "Join on a key: on Spark, rows have no position.",
}


def write_from(translation: Translation, select: exp.Expr, scope: Scope) -> tuple[str, Scope]:
    """The clause, and `scope` with its columns."""
    if not select.args.get("from_"):
        return "", scope
    text, source = _item(translation, select.args["from_"].this, scope)
    scope = replace(scope, sources=[source], columns=source.columns)
    follows_comma = False
    for join in select.args.get("joins") or ():
        with blaming(join):
            if follows_comma and join.side in ("RIGHT", "FULL"):
                raise NotPortable(f"A {join.side} JOIN after a comma", "Write CROSS JOIN for the comma.")
            follows_comma |= not any(part for key, part in join.args.items() if key != "this")
            joined, scope = _join(translation, join, scope)
        text += joined
    for view in select.args.get("laterals") or ():
        allow_only(view, "this", "view", "outer", "alias")
        joined, source = as_source(translation, _table_function(translation, view.this, scope), view)
        text += f" LEFT JOIN {joined} ON TRUE" if view.args.get("outer") else f" CROSS JOIN {joined}"
        scope = replace(scope, sources=[*scope.sources, source], columns=[*scope.columns, *source.columns])
    return f" FROM {text}", scope


def as_source(
    translation: Translation, relation: Relation, node: exp.Expr | None = None, levels: tuple[str, ...] = ()
) -> tuple[str, Source]:
    """The relation under an alias that is its alone, with the names that `node` gives it and its columns."""
    alias = translation.new_name("t")
    renames = node.alias_column_names if node else []
    if node and renames and relation.is_open:
        translation.cannot_decide("A list of column names", node)
    elif len(renames) > len(relation.columns):
        raise Invalid(f"There are {len(renames)} names for {len(relation.columns)} columns.")
    names = distinct_names([*renames, *(name for name, _ in relation.columns[len(renames) :])])
    columns = [
        (name, Value(f"{alias}.{translation.direction.name(own)}", kind))
        for name, (own, kind) in zip(names, relation.columns, strict=False)
    ]
    levels = (fold(node.alias),) if node and node.alias else levels
    return f"{relation.sql} AS {alias}", Source(levels, alias, columns, relation.is_open)


def _item(translation: Translation, node: exp.Expr, scope: Scope) -> tuple[str, Source]:
    with blaming(node):
        if isinstance(node, exp.Unnest):
            allow_only(node, "expressions", "alias")
            call = exp.Anonymous(this="unnest", expressions=[each.copy() for each in node.expressions])
            return as_source(translation, _table_function(translation, call, scope), node, ("unnest",))
        if isinstance(node, exp.Table):
            allow_only(node, "this", "db", "catalog", "alias")
            if isinstance(node.this, exp.Identifier):
                return as_source(
                    translation, _table(translation, levels_of(node), scope), node, levels_of(node)
                )
            allow_only(node, "this", "alias")
            relation = _table_function(translation, node.this, scope)
            return as_source(translation, relation, node, (fold(node.this.name),))
        query = node
        if isinstance(node, exp.Lateral):
            allow_only(node, "this", "alias")
            query = node.this
            if not isinstance(query, exp.Subquery):
                raise NotPortable("LATERAL before a function", "Leave out the word LATERAL.")
        relation = translation.query(query, scope)
        # DuckDB needs no keyword to let a subquery read the tables before it.
        is_lateral = any(f"{source.alias}." in relation.sql for source in scope.sources)
        sql = f"{'LATERAL ' if is_lateral or isinstance(node, exp.Lateral) else ''}({relation.sql})"
        return as_source(translation, replace(relation, sql=sql), node if node.alias else query)


def _table(translation: Translation, levels: tuple[str, ...], scope: Scope) -> Relation:
    name = ".".join(levels)
    if len(levels) == 1 and name in scope.common_tables:
        return scope.common_tables[name]
    if translation.views is None:
        sql = ".".join(map(quote_name, levels))
    elif name in translation.views and not any("." in level for level in levels):
        sql = translation.views[name]
    else:
        raise UnknownTable(name)
    if name not in translation.columns:
        translation.lacks_types = True
        return Relation(sql, is_open=True)
    columns = translation.columns[name]
    return Relation(sql, [(column.name, declared_type(parse_type(column.type))) for column in columns])


def _table_function(translation: Translation, call: exp.Expr, scope: Scope) -> Relation:
    direction, name = translation.direction, fold(call.name)
    if name in FILE_READERS and translation.views is None:
        return Relation(call.sql("duckdb"), is_open=True)
    if not isinstance(call, exp.Anonymous) or name not in (direction.unnest[0], "range", "generate_series"):
        raise NotPortable(f"The table function {name or call.key}", node=call)
    arguments = tuple(translation.value(argument, scope) for argument in call.expressions)
    column = name if direction.dialect == "duckdb" else {"range": "id"}.get(name, "col")
    if name == "range" and arguments and all(argument.whole is not None for argument in arguments):
        # A list would have to fit in memory.
        bounds = ", ".join(str(argument.whole) for argument in arguments)
        return Relation(f"(SELECT n AS {column} FROM range({bounds}) AS numbers(n))", [(column, "BIGINT")])
    if name != direction.unnest[0]:
        arguments = (write_call(translation, Call(name, arguments), call),)
    element = write_unnest(translation, arguments)
    lateral = "LATERAL " if scope.sources else ""
    return Relation(f"{lateral}(SELECT {element} AS {direction.name(column)})", [(column, element.type)])


def write_unnest(translation: Translation, arguments: Sequence[Value]) -> Value:
    written, unnest = translation.direction.unnest
    if len(arguments) != 1 or arguments[0].family not in ("list", "unknown"):
        raise NotPortable(f"{written} of anything but one list")
    return Value(f"{unnest}({arguments[0]})", arguments[0].type.removesuffix("[]"), aggregated=True)


def _join(translation: Translation, join: exp.Join, scope: Scope) -> tuple[str, Scope]:
    if join.method not in ("", "NATURAL") or join.kind not in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI"):
        raise NotPortable(f"{join.method or join.kind} JOIN", _JOIN_REMEDIES.get(join.method, ""))
    allow_only(join, "this", "on", "using", "side", "kind", "method")
    text, source = _item(translation, join.this, scope)
    both = replace(scope, sources=[*scope.sources, source], columns=[*scope.columns, *source.columns])
    shared = [each.name for each in join.args.get("using") or ()]
    if join.method == "NATURAL":
        shared = [name for name, _ in scope.columns if find(source.columns, name)]
    condition = "TRUE"
    if (shared or join.method) and both.is_open:
        translation.cannot_decide("USING or NATURAL", join)
        others = [column for column in source.columns if fold(column[0]) not in map(fold, shared)]
        both = replace(both, columns=[*scope.columns, *others])
    elif shared:
        condition, columns = _using(translation, join, shared, scope.columns, source.columns)
        both = replace(both, columns=columns)
    elif join.method:
        raise Invalid("The two sides of the NATURAL JOIN share no column.")
    elif join.args.get("on"):
        condition = translation.direction.cast(translation.value(join.args["on"], both), "BOOLEAN").sql
    if join.kind in ("SEMI", "ANTI"):
        if join.side not in ("", "LEFT"):
            raise NotPortable(f"{join.side} {join.kind} JOIN")
        return f" {join.kind} JOIN {text} ON {condition}", scope
    if condition == "TRUE" and not join.side:
        return f" CROSS JOIN {text}", both
    return f" {join.side or 'INNER'} JOIN {text} ON {condition}", both


def _using(
    translation: Translation,
    join: exp.Join,
    names: Sequence[str],
    left: Sequence[Named],
    right: Sequence[Named],
) -> tuple[str, list[Named]]:
    conditions, merged = [], {}
    for name in names:
        one, other = find(left, name), find(right, name)
        if one is None or other is None:
            raise Invalid(f"The column {name} is not on both sides of the join.")
        conditions.append(write_call(translation, Call("=", (one, other)), join).sql)
        merged[fold(name)] = other if join.side == "RIGHT" else one
        if join.side == "FULL":
            merged[fold(name)] = write_call(translation, Call("coalesce", (one, other)), join)
    columns = [(name, merged.get(fold(name), value)) for name, value in left]
    if translation.direction.dialect == "spark":
        places = {name: index for index, name in enumerate(merged)}
        columns.sort(key=lambda column: places.get(fold(column[0]), len(places)))
    return " AND ".join(conditions), columns + [column for column in right if fold(column[0]) not in merged]
