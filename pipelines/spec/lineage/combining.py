"""Two relations as one: side by side in a join, or one below the other."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pipelines.spec.lineage.derivations import Derivation, Formula, Output, Relation, Rest, doubted, merged
from pipelines.spec.lineage.scopes import one_of


def as_source(relation: Relation, names: Sequence[str], source: tuple[str, ...] = ()) -> Relation:
    """As a query sees it in FROM: its first columns renamed, and a repeated name numbered."""
    columns = list(relation.columns)
    if names and any(isinstance(column, Rest) for column in columns[: len(names)]):
        why = "Its columns are renamed by position, and are not all known."
        columns = [Output(name, relation.at(index)) for index, name in enumerate(names)]
        columns.append(
            Rest(why, doubted(why, relation.everything), excluded=frozenset(map(str.lower, names)))
        )
    else:
        columns[: len(names)] = [Output(name, each.value) for name, each in zip(names, columns, strict=False)]
    taken: set[str] = set()
    earlier: list[Rest] = []
    for index, column in enumerate(columns):
        if isinstance(column, Rest):
            earlier.append(column)
            columns[index] = replace(column, source=source)
            continue
        name, number = column.name, 0
        while name.lower() in taken:
            number += 1
            name = f"{column.name}_{number}"
        taken.add(name.lower())
        # Were there a column of this name among the unknown ones before it, that one would keep the name.
        rivals = Relation(tuple(rest for rest in earlier if rest.copies)).possible(name.lower())
        columns[index] = Output(name, one_of([*rivals, column.value], name), source)
    settled = (
        replace(each, excluded=each.excluded | taken) if isinstance(each, Rest) else each for each in columns
    )
    return replace(relation, columns=tuple(settled))


def joined(
    join: exp.Expr,
    left: Relation,
    right: Relation,
    keys: Sequence[str],
    using: Formula | None,
    conditions: Sequence[Derivation],
) -> Relation:
    side, kind, method = (join.text(key).upper() for key in ("side", "kind", "method"))
    choices = [left.choice, right.choice, *conditions]
    if method == "NATURAL":
        keys = [output.name for output in left.outputs if right.certain(output.name.lower())]
        if left.rests or right.rests:
            why = "A NATURAL JOIN matches columns that are not all known."
            unknown = doubted(why, left.everything, right.everything)
            return Relation((Rest(why, unknown),), merged([*choices, unknown]), left.bases | right.bases)
    shared = {}
    for key in keys:
        name = key.lower()
        ours, theirs = (one_of(each.certain(name) or each.possible(name), key) for each in (left, right))
        both = merged([ours, theirs])
        choices.append(both.through(using) if using else both)
        shared[name] = Output(key, {"RIGHT": theirs, "FULL": both}.get(side, ours))
    if kind in ("SEMI", "ANTI"):
        return replace(left, choice=merged(choices))
    names = frozenset(shared)
    columns: list[Output | Rest] = []
    for column in (*left.columns, *right.columns):
        if isinstance(column, Rest):
            columns.append(replace(column, excluded=column.excluded | names))
        elif column.name.lower() not in names:
            columns.append(column)
        elif key_column := shared.pop(column.name.lower(), None):
            columns.append(replace(column, value=key_column.value))
    return Relation((*columns, *shared.values()), merged(choices), left.bases | right.bases)


def stacked(operation: exp.SetOperation, top: Relation, bottom: Relation) -> Relation:
    if isinstance(operation, exp.Except):
        return replace(top, choice=merged([top.choice, bottom.choice, top.everything, bottom.everything]))
    columns: list[Output | Rest] = []
    if operation.args.get("by_name"):
        names = {output.name.lower(): output.name for output in reversed(top.outputs + bottom.outputs)}
        for name in dict.fromkeys(output.name.lower() for output in top.outputs + bottom.outputs):
            columns.append(Output(names[name], merged(filter(None, (top.result(name), bottom.result(name))))))
        rests = top.rests + bottom.rests
        columns += [replace(rest, excluded=rest.excluded | set(names)) for rest in rests]
    else:
        why = "A union matches columns by position, and they are not all known."
        is_placed = True
        for index, column in enumerate(top.columns):
            is_placed = is_placed and isinstance(column, Output)
            below = bottom.at(index) if is_placed else doubted(why, bottom.everything)
            columns.append(replace(column, value=merged([column.value, below])))
    return Relation(tuple(columns), merged([top.choice, bottom.choice]), top.bases | bottom.bases)


def reach(relation: Relation) -> list[object]:
    values = (relation.choice, *(column.value for column in relation.columns))
    return [(value.origins, value.suspects) for value in values]
