"""A name in an expression: a column, an alias, a lambda's parameter or a struct's field."""

from dataclasses import replace

from sqlglot import exp

from pipelines.spec.dialects.mentions import HIDDEN_NAMES
from pipelines.spec.dialects.parsing import fold
from pipelines.spec.dialects.refusals import Invalid, NotPortable
from pipelines.spec.dialects.scopes import Scope, find
from pipelines.spec.dialects.translation import Translation
from pipelines.spec.dialects.values import UNKNOWN, Value, parts_of
from pipelines.spec.suggestions import did_you_mean


def write_name(translation: Translation, node: exp.Column | exp.Identifier, scope: Scope) -> Value:
    if node.is_star:
        raise NotPortable("* inside an expression", "Name the columns.")
    names = [part.name for part in node.parts] if isinstance(node, exp.Column) else [node.name]
    for depth in reversed(range(len(names))):
        qualifier = tuple(map(fold, names[:depth]))
        if qualifier:
            value = scope.qualified(qualifier, names[depth], translation.direction.name)
        else:
            value = _unqualified(translation, names[0], scope)
        if value is None:
            continue
        if value.type == UNKNOWN and fold(names[depth]) in HIDDEN_NAMES:
            translation.cannot_decide(names[depth], node)
        for name in names[depth + 1 :]:
            value = write_field(translation, value, name)
        return value
    if any(source.answers_to(tuple(map(fold, names))) for source in scope.sources):
        raise NotPortable(f"The table {names[-1]} as a value", "Name a column, as in range(3) AS numbers(n).")
    guess = did_you_mean(names[-1], [name for name, _ in scope.columns])
    raise Invalid(f"There is no column {'.'.join(names)}.", f"{guess}Name a column of the tables in FROM.")


def write_field(translation: Translation, struct: Value, name: str) -> Value:
    kind = UNKNOWN
    if struct.type != UNKNOWN:
        fields = parts_of(struct.type) if struct.family == "struct" else {}
        kind = next((part for each, part in fields.items() if fold(each) == fold(name)), UNKNOWN)
        if kind == UNKNOWN:
            raise NotPortable(f".{name} on a {struct.type}", "Name a field of a struct.")
    return Value(f"({struct}).{translation.direction.name(name)}", kind, aggregated=struct.aggregated)


def _unqualified(translation: Translation, name: str, scope: Scope) -> Value | None:
    if parameter := scope.parameters.get(fold(name)):
        return parameter
    column, aliased = find(scope.columns, name), scope.aliases.get(fold(name))
    if column is None and scope.is_open:
        column = Value(translation.direction.name(name))
        if len(scope.sources) == 1 and not (scope.outer and scope.outer.sources):
            column = scope.sources[0].unknown_column(column.sql)
    is_hidden = column and scope.unhidden is not None and column.sql not in scope.unhidden
    if aliased is not None and (column is None or is_hidden):
        if column is None and _is_outer_column(name, scope):
            raise NotPortable(f"{name}, both an alias and a column of the outer query,", "Rename the alias.")
        return translation.value(aliased, replace(scope.before(aliased), unhidden=None, parameters={}))
    if column is None and scope.outer:
        return _unqualified(translation, name, scope.outer)
    return column


def _is_outer_column(name: str, scope: Scope) -> bool:
    outer = scope.outer
    return outer is not None and (find(outer.columns, name) is not None or _is_outer_column(name, outer))
