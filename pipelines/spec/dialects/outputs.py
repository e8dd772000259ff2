"""The select list: what each result column holds, and what it is called."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pipelines.spec.dialects.parsing import fold, levels_of, spell
from pipelines.spec.dialects.refusals import Invalid, NotPortable, allow_only, blaming
from pipelines.spec.dialects.relations import write_unnest
from pipelines.spec.dialects.scopes import Named, Scope
from pipelines.spec.dialects.translation import Translation
from pipelines.spec.dialects.values import Value, default_name

# The name of an output that stands for all the columns of a source whose columns are not known.
UNKNOWN_COLUMNS = ""


def write_outputs(translation: Translation, items: Sequence[exp.Expr], whole: Scope) -> list[Named]:
    outputs: list[Named] = []
    has_unnest = False
    for item in items:
        with blaming(item):
            node = item.unalias()
            scope = whole.before(node)
            if isinstance(node, exp.Star) or (isinstance(node, exp.Column) and node.is_star):
                outputs += _star(translation, node, scope)
                continue
            if isinstance(node, exp.Anonymous) and fold(node.name) == translation.direction.unnest[0]:
                if has_unnest:
                    raise NotPortable(f"A second {node.name} in one select list", "Move it to FROM.")
                has_unnest = True
                value = write_unnest(
                    translation, [translation.value(each, scope) for each in node.expressions]
                )
            else:
                value = translation.value(node, scope)
            if value.family in ("interval", "lambda"):
                raise NotPortable("An interval as a column", "Count it in one unit, with date_diff.")
            outputs.append((item.alias or _name(node, value, scope), replace(value, literal=None)))
    return outputs


def _name(node: exp.Expr, value: Value, scope: Scope) -> str:
    while isinstance(node, exp.Paren):
        node = node.this
    if not isinstance(node, exp.Column | exp.Dot):
        return default_name(spell(node, "duckdb"))
    # A column is spelled as its table spells it.
    columns = (column for source in scope.sources for column in source.columns)
    return next(
        (name for name, each in columns if each == value and fold(name) == fold(node.name)), node.name
    )


def _star(translation: Translation, node: exp.Expr, scope: Scope) -> list[Named]:
    star, sources, columns = node, scope.sources, scope.columns
    if isinstance(node, exp.Column):
        star, qualifier = node.this, levels_of(node)[:-1]
        sources = [source for source in sources if source.answers_to(qualifier)]
        if len(sources) != 1:
            raise NotPortable(f"{'.'.join(qualifier)}.*, which is not one table's,", "Name the columns.")
        columns = sources[0].columns
    allow_only(star, "except_", "replace", "rename")
    excluded, replaced, renamed = (star.args.get(key) or [] for key in ("except_", "replace", "rename"))
    replacements = {fold(each.alias): (each.alias, translation.value(each.this, scope)) for each in replaced}
    if any(source.is_open for source in sources):
        if excluded or replaced or renamed or len(sources) > 1:
            translation.cannot_decide("This *", node)
        return [(UNKNOWN_COLUMNS, Value(f"{sources[0].alias}.*"))]
    known = {fold(name) for name, _ in columns}
    for name in (*replacements, *(each.unalias().name for each in (*excluded, *renamed))):
        if fold(name) not in known:
            raise Invalid(f"There is no column {name} among those of *.")

    def is_meant(mention: exp.Expr, name: str, value: Value) -> bool:
        return fold(mention.name) == fold(name) and (
            not mention.text("table") or translation.value(mention, scope) == value
        )

    outputs = []
    for name, value in columns:
        if not any(is_meant(mention, name, value) for mention in excluded):
            new_name = next((each.alias for each in renamed if is_meant(each.this, name, value)), name)
            outputs.append(replacements.get(fold(name), (new_name, value)))
    return outputs
