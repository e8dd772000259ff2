"""Queries around a SELECT: WITH, set operations and VALUES."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pipelines.spec.dialects.parsing import fold
from pipelines.spec.dialects.refusals import Invalid, NotPortable, allow_only, blaming
from pipelines.spec.dialects.relations import as_source
from pipelines.spec.dialects.scopes import Named, Relation, Scope, distinct_names, find
from pipelines.spec.dialects.selects import ENDINGS, write_all_of, write_select
from pipelines.spec.dialects.translation import Translation
from pipelines.spec.dialects.values import NULL, Value


def write_query(translation: Translation, node: exp.Expr, scope: Scope, outermost: bool) -> Relation:
    with blaming(node):
        opening, scope = _common_tables(translation, node.args.get("with_"), scope)
        if isinstance(node, exp.Select):
            relation = write_select(translation, node, scope, outermost)
        else:
            relation = _body(translation, node, scope, outermost)
            if any(node.args.get(key) for key in ENDINGS):
                relation = write_all_of(translation, relation, node, scope, outermost)
        return replace(relation, sql=opening + relation.sql)


def _body(translation: Translation, node: exp.Expr, scope: Scope, outermost: bool) -> Relation:
    if isinstance(node, exp.Subquery):
        allow_only(node, "this", "alias", "with_", *ENDINGS)
        inner = translation.query(node.this, scope, outermost=outermost)
        return replace(inner, sql=f"({inner.sql})") if node.args.get("with_") else inner
    if isinstance(node, exp.SetOperation):
        return _set_operation(translation, node, scope)
    if isinstance(node, exp.Values):
        return _values(translation, node, scope)
    raise NotPortable("A join in brackets" if isinstance(node, exp.Table) else node.key.upper())


def _common_tables(translation: Translation, clause: exp.With | None, scope: Scope) -> tuple[str, Scope]:
    if clause is None:
        return "", scope
    allow_only(clause, "expressions", "recursive")
    definitions, recurs = [], False
    for table in clause.expressions:
        allow_only(table, "this", "alias", "materialized")
        name, new_name = fold(table.alias), translation.new_name("with")
        mentions = (each for each in table.this.find_all(exp.Table) if not each.db)
        if clause.args.get("recursive") and any(fold(each.name) == name for each in mentions):
            relation, recurs = _recursive(translation, table, new_name, scope), True
        else:
            relation = _renamed(translation, translation.query(table.this, scope), table)
        definitions.append(f"{new_name} AS ({relation.sql})")
        scope = replace(scope, common_tables={**scope.common_tables, name: replace(relation, sql=new_name)})
    return f"WITH {'RECURSIVE ' if recurs else ''}{', '.join(definitions)} ", scope


def _renamed(translation: Translation, relation: Relation, table: exp.CTE) -> Relation:
    if not table.alias_column_names:
        return relation
    text, source = as_source(translation, replace(relation, sql=f"({relation.sql})"), table)
    return replace(_project(translation, source.columns, text), is_open=relation.is_open)


def _recursive(translation: Translation, table: exp.CTE, new_name: str, scope: Scope) -> Relation:
    union = table.this
    if not isinstance(union, exp.Union) or union.args.get("distinct"):
        raise NotPortable(
            "A recursive query without UNION ALL", "Use UNION ALL, with a condition that ends it."
        )
    allow_only(union, "this", "expression")
    first = _renamed(translation, translation.query(union.this, scope), table)
    visible = {**scope.common_tables, fold(table.alias): replace(first, sql=new_name)}
    step = translation.query(union.expression, replace(scope, common_tables=visible))
    text, source = as_source(translation, replace(step, sql=f"({step.sql})"))
    if first.is_open or step.is_open:
        translation.cannot_decide("A recursive query", table)
        return first
    _require_same_width(first.columns, step.columns)
    pairs = zip(first.columns, source.columns, strict=True)
    columns = [(name, translation.direction.cast(value, kind)) for (name, kind), (_, value) in pairs]
    return replace(first, sql=f"({first.sql}) UNION ALL ({_project(translation, columns, text).sql})")


def _set_operation(translation: Translation, node: exp.SetOperation, scope: Scope) -> Relation:
    allow_only(node, "this", "expression", "distinct", "by_name", "with_", *ENDINGS)
    operator = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
    sides = [translation.query(side, scope) for side in (node.this, node.expression)]
    if any(side.is_open for side in sides):
        translation.cannot_decide(operator, node.expression)
        return replace(sides[0], is_open=True)
    (left_text, left), (right_text, right) = (
        as_source(translation, replace(side, sql=f"({side.sql})")) for side in sides
    )
    if node.args.get("by_name"):
        names = [name for name, _ in left.columns]
        names += [name for name, _ in right.columns if not find(left.columns, name)]
        missing = Value("NULL", NULL)
        pairs = [[find(side.columns, name) or missing for side in (left, right)] for name in names]
    else:
        _require_same_width(left.columns, right.columns)
        names = [name for name, _ in left.columns]
        pairs = [[one, other] for (_, one), (_, other) in zip(left.columns, right.columns, strict=True)]
    unified = [translation.direction.unify(pair) for pair in pairs]
    first, second = (
        _project(translation, [(name, pair[index]) for name, pair in zip(names, unified, strict=True)], text)
        for index, text in enumerate((left_text, right_text))
    )
    return replace(first, sql=f"{first.sql} {operator} {second.sql}")


def _values(translation: Translation, node: exp.Values, scope: Scope) -> Relation:
    allow_only(node, "expressions", "alias", "with_", *ENDINGS)
    rows = [[translation.value(cell, scope) for cell in row.expressions] for row in node.expressions]
    for row in rows:
        _require_same_width(rows[0], row)
    columns = [translation.direction.unify(column) for column in zip(*rows, strict=True)]
    first = 0 if translation.direction.dialect == "duckdb" else 1
    names = [f"col{index}" for index in range(first, first + len(columns))]
    written = ", ".join(f"({', '.join(map(str, row))})" for row in zip(*columns, strict=True))
    sql = f"SELECT * FROM (VALUES {written}) AS {translation.new_name('t')}({', '.join(names)})"
    return Relation(sql, [(name, column[0].type) for name, column in zip(names, columns, strict=True)])


def _project(translation: Translation, columns: Sequence[Named], source: str) -> Relation:
    named = list(zip(distinct_names([name for name, _ in columns]), columns, strict=True))
    items = ", ".join(f"{value} AS {translation.direction.name(name)}" for name, (_, value) in named)
    return Relation(f"SELECT {items} FROM {source}", [(name, value.type) for name, (_, value) in named])


def _require_same_width(one: Sequence[object], other: Sequence[object]) -> None:
    if len(one) != len(other):
        raise Invalid(f"Rows of {len(one)} and of {len(other)} columns cannot be put together.")
