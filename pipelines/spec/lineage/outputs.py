"""A select list: the columns that each of its items gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import duckdb
import re2
from sqlglot import exp

from pipelines.spec.lineage.derivations import Formula, Output, Relation, Rest, doubted, merged
from pipelines.spec.lineage.scopes import one_of
from pipelines.spec.lineage.values import Evaluation, called, path_of

_SPREADS = ("unnest", "explode", "explode_outer", "posexplode", "inline", "stack", "json_tuple")
_NO_FIELDS = "It spreads a value into columns whose names are not known."


def outputs_of(item: exp.Expr, evaluation: Evaluation) -> Sequence[Output | Rest]:
    node = item.unalias()
    if isinstance(node, exp.Star | exp.Column) and node.is_star:
        return _star(node, evaluation)
    own_parts = node.walk(prune=lambda part: isinstance(part, exp.Query))
    if choosers := [part for part in own_parts if called(part) == "columns"]:
        return _for_each_column(item, choosers[0], evaluation)
    if isinstance(node, exp.Binary | exp.Not) and any(part.is_star for part in _left_edge(node)):
        why = "Lineage does not follow a * with a pattern."
        return [Rest(why, doubted(why, evaluation.scope.joined.everything))]
    if isinstance(item, exp.Aliases):
        value = evaluation.of(item.this)
        return [
            Output(each.name, value.through(evaluation.formula(each.name, item.this)))
            for each in item.aliases
        ]
    if called(node) in _SPREADS and node.expressions:
        inner = evaluation.of(node.expressions[0])
        is_plain = len(node.expressions) == 1
        if is_plain and inner.fields:
            formula = evaluation.formula("", node)
            return [
                Output(name, inner.field(name).through(replace(formula, name=name))) for name in inner.fields
            ]
        if not (is_plain and item.alias):
            return [Rest(_NO_FIELDS, evaluation.of(node).through(evaluation.formula("", node)))]
    name = item.alias if isinstance(item, exp.Alias) else _default_name(node, evaluation)
    value = evaluation.of(node)
    if not name:
        why = "It is an expression with no alias, which the engine names."
        return [Rest(why, value.through(evaluation.formula("", node)))]
    value = value.through(evaluation.formula(name, node))
    if isinstance(item, exp.Alias):
        evaluation.scope.aliases[name.lower()] = value
    return [Output(name, value)]


def _left_edge(node: exp.Expr) -> Iterator[exp.Expr]:
    while isinstance(node, exp.Binary | exp.Not):
        node = node.this
    if isinstance(node, exp.Star | exp.Column):
        yield node


def _default_name(node: exp.Expr, evaluation: Evaluation) -> str:
    """Empty if it is not known."""
    while isinstance(node, exp.Paren):
        node = node.this
    if path_of(node) or (isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier)):
        return node.name
    if isinstance(node, exp.PositionalColumn):
        before = evaluation.scope.joined.columns[: int(node.name)]
        names = [each.name for each in before if isinstance(each, Output)]
        return names[-1] if names and len(names) == int(node.name) else ""
    if evaluation.dialect != "duckdb":
        return ""
    try:
        return duckdb.SQLExpression(evaluation.text(node)).get_name()
    except duckdb.Error:
        return ""


def _star(node: exp.Expr, evaluation: Evaluation) -> list[Output | Rest]:
    scope, star = evaluation.scope, node
    relation = scope.joined
    if isinstance(node, exp.Column):
        star, qualifier = node.this, [part.name.lower() for part in node.parts[:-1]]
        if ".".join(qualifier) in scope.sources:
            relation = scope.sources[".".join(qualifier)]
        else:
            struct = scope.resolve(qualifier)
            fields = tuple(Output(name, struct.field(name)) for name in struct.fields)
            relation = Relation(fields or (Rest(_NO_FIELDS, struct),))
    if star.args.get("ilike"):
        why = "Lineage does not follow a * with a pattern."
        return [Rest(why, doubted(why, relation.everything))]
    excluded, replaced, renamed = (star.args.get(key) or [] for key in ("except_", "replace", "rename"))
    replacements = {
        each.alias.lower(): Output(
            each.alias, evaluation.of(each.this).through(evaluation.formula(each.alias, each.this))
        )
        for each in replaced
    }
    # Without its EXCLUDE, which names columns that have nothing to do with this one.
    line = evaluation.formula("", node).line

    def is_meant(mention: exp.Expr, column: Output | Rest) -> bool:
        *qualifier, name = path_of(mention) or [mention.name.lower()]
        is_its_source = not qualifier or ".".join(qualifier) in column.source
        return is_its_source and (isinstance(column, Rest) or name == column.name.lower())

    columns: list[Output | Rest] = []
    for column in relation.columns:
        if isinstance(column, Rest):
            mentions = [*excluded, *(each.this for each in renamed)]
            gone = {each.name.lower() for each in mentions if is_meant(each, column)} | set(replacements)
            value = column.value.through(Formula("", "*", line, is_copy=True))
            columns.append(replace(column, value=value, excluded=column.excluded | gone))
        elif not any(is_meant(mention, column) for mention in excluded):
            name = next((each.alias for each in renamed if is_meant(each.this, column)), column.name)
            is_copy = name == column.name
            copy = column.value.through(Formula(name, "*" if is_copy else column.name, line, is_copy))
            columns.append(replacements.pop(column.name.lower(), Output(name, copy)))
    # What is left was among the columns that are not known.
    for each in renamed:
        if not relation.certain(old := each.this.name.lower()):
            value = (
                scope.resolve(path_of(each.this))
                if each.this.text("table")
                else one_of(relation.possible(old), old)
            )
            columns.append(Output(each.alias, value.through(Formula(each.alias, each.this.name, line))))
    return [*columns, *replacements.values()]


def _for_each_column(item: exp.Expr, chooser: exp.Expr, evaluation: Evaluation) -> Sequence[Output | Rest]:
    node, joined = item.unalias(), evaluation.scope.joined
    argument = chooser.expressions[0] if chooser.expressions else chooser.this
    chosen = _chosen(argument, evaluation)
    if chosen is None:
        why = " ".join(rest.why for rest in joined.rests) or "Lineage does not follow this COLUMNS()."
        value = doubted(why, joined.everything, replace(evaluation, each=joined.everything).of(node))
        return [Rest(why, replace(value, doubts=(why,)).through(evaluation.formula("", node)))]
    if called(chooser.parent or chooser) == "unpack":
        value = replace(evaluation, each=merged(column.value for column in chosen)).of(node)
        value = value.through(evaluation.formula(item.alias, node))
        return [Output(item.alias, value) if item.alias else Rest(_NO_FIELDS, value)]
    outputs = []
    for column in chosen:
        match = re2.search(argument.name, column.name) if argument.is_string else None
        groups = [column.name, *(match.groups() if match else ())]
        name = _with_groups(item.alias, groups) or column.name
        value = replace(evaluation, each=column.value).of(node)
        outputs.append(Output(name, value.through(evaluation.formula(name, node))))
    return outputs


def _chosen(argument: exp.Expr, evaluation: Evaluation) -> list[Output] | None:
    """None if that cannot be told."""
    joined = evaluation.scope.joined
    if isinstance(argument, exp.Star | exp.Column) and argument.is_star:
        starred = Relation(tuple(_star(argument, evaluation)))
        return None if starred.rests else starred.outputs
    if joined.rests:
        return None
    if argument.is_string:
        try:
            return [column for column in joined.outputs if re2.search(argument.name, column.name)]
        except re2.error:
            return None
    if isinstance(argument, exp.Array) and all(each.is_string for each in argument.expressions):
        names = {each.name.lower() for each in argument.expressions}
        return [column for column in joined.outputs if column.name.lower() in names]
    return None


def _with_groups(alias: str, groups: Sequence[str | None]) -> str:
    padded = [*groups, *[""] * 10]
    return re.sub(r"\\(\d)", lambda reference: padded[int(reference[1])] or "", alias)
