"""What is said of each node: its names, its expressions, and what is not known or not shown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from console.accounts.actors import Actor
from pipelines.disclosure import why_withheld
from pipelines.spec.lineage.derivations import ANY_COLUMN, Derivation, Formula
from pipelines.tables.lineage.catalog import Step
from pipelines.tables.lineage.links import Sight
from pipelines.tables.lineage.nodes import Key, Node

_LONGEST_FORMULA = 600
_MOST_FORMULAS = 12
_CONCEALED = "Its SQL is left out, because it involves something restricted."
_KINDS = {"file": "File", "volume": "Volume", "parameter": "Parameter", "variable": "Platform variable"}
# A subquery, a struct or COLUMNS() can name more columns than the value is computed from.
_NAMES_MORE = re.compile(r"\bSELECT\b|\{|\b(struct\w*|columns)\(", re.IGNORECASE)


class Describer:
    def __init__(self, sight: Sight, actor: Actor, *, by_column: bool) -> None:
        self._sight = sight
        self._actor = actor
        self._by_column = by_column

    def node(self, key: Key) -> Node:
        if not key.is_table:
            return _source(key)
        catalog = self._sight.catalog
        step = catalog.writer(key.name)
        pipeline = step.pipeline if step else ""
        if key.kind == "restricted":
            what = "Restricted" if self._sight.hidden(key.name) is None else "Restricted column"
            return Node(key, key.name, what, key.name, is_restricted=True, pipeline=pipeline)
        if not self._by_column:
            node = Node(key, key.name, pipeline or "No pipeline writes it", key.name, pipeline=pipeline)
        elif key.is_column:
            names = (column.name for column in catalog.columns(key.name) or ())
            name = next((name for name in names if name.lower() == key.column), key.column)
            node = Node(key, name, key.name, f"{key.name}.{name}", pipeline=pipeline)
        else:
            part = "unknown columns" if key.column == ANY_COLUMN else "its rows"
            node = Node(key, key.name, part.capitalize(), f"{key.name} ({part})", pipeline=pipeline)
        if step is None:
            return replace(node, note="No pipeline writes this table.")
        node = self._with_file(node, step)
        if not self._by_column:
            return replace(node, note="It also reads its own table." if key.name in step.asset.reads else "")
        return self._with_derivation(node, step)

    def _with_file(self, node: Node, step: Step) -> Node:
        asset, project = step.asset, self._sight.catalog.environment.project
        text = asset.code.source if asset.code else asset.sql
        if withheld := why_withheld(text, self._actor, project, is_script=bool(asset.code)):
            return replace(node, withheld=withheld if self._by_column else "")
        if any(self._sight.hidden(table) != frozenset() for table in (asset.name, *asset.reads)):
            return node  # the whole statement may name what this column does not
        file = asset.code.file if asset.code else asset.sql_file
        return replace(node, file=file, is_inline=not file)

    def _with_derivation(self, node: Node, step: Step) -> Node:
        key, result = node.key, self._sight.catalog.result(step)
        if key.column == ANY_COLUMN:
            value = Derivation(doubts=tuple(rest.why for rest in result.rests))
        elif not key.column:
            value = Derivation()
        elif (found := result.result(key.column)) is None:
            return replace(node, note="The SQL does not give this column, so its rows have NULL in it.")
        else:
            value = found
            if not (value.origins or value.suspects or value.doubts):
                node = replace(node, note="It is computed from no column.")
            elif any(each.name == key.name and each.column == key.column for each in value.origins):
                node = replace(node, note="It also reads its own earlier values.")
        is_concealed = self._touches_restricted(value, step)
        if value.doubts:
            # A reason can quote a name from the SQL.
            is_plain = not is_concealed and not self._names_restricted(value.doubts, step)
            node = replace(node, unknown=value.doubts if is_plain else ("The reason is restricted.",))
        if node.withheld:
            return node
        if is_concealed:
            return replace(node, withheld=_CONCEALED)
        computed = [formula for formula in value.formulas if not formula.is_copy]
        node = replace(node, formulas=_shortened(computed or value.formulas[:1]))
        # A GROUP BY can repeat the expression of a hidden column.
        is_partly_hidden = result.choice.formulas and self._sight.hidden(key.name)
        if is_partly_hidden or self._touches_restricted(result.choice, step):
            return replace(node, filters=(Formula("", f"-- {_CONCEALED}", 0),))
        clauses = sorted(
            (each for each in result.choice.formulas if not each.is_copy), key=lambda each: each.line
        )
        return replace(node, filters=_shortened(clauses))

    def _touches_restricted(self, value: Derivation, step: Step) -> bool:
        sight = self._sight
        if any(sight.key(origin).kind == "restricted" for origin in value.origins | value.suspects):
            return True
        texts = [f"{formula.name} {formula.text}" for formula in value.formulas]
        reads_unreadable = any(sight.hidden(table) is None for table in step.asset.reads)
        if reads_unreadable and any(map(_NAMES_MORE.search, texts)):
            return True
        return self._names_restricted(texts, step)

    def _names_restricted(self, texts: Iterable[str], step: Step) -> bool:
        tables = (step.asset.name, *step.asset.reads)
        return _mentions(texts, {name for table in tables for name in self._sight.hidden(table) or ()})


def _mentions(texts: Iterable[str], names: set[str]) -> bool:
    if not names:
        return False
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, sorted(names)))})(?!\w)", re.IGNORECASE)
    return any(pattern.search(text) for text in texts)


def _source(key: Key) -> Node:
    kind = _KINDS[key.kind]
    if key.column and key.column != ANY_COLUMN:
        label = f"{key.column} in {kind.lower()} {key.name}"
        return Node(key, key.column, key.name, label, pipeline=key.pipeline)
    return Node(key, key.name, kind, f"{kind.lower()} {key.name}", pipeline=key.pipeline)


def _shortened(formulas: Sequence[Formula]) -> tuple[Formula, ...]:
    shown = [
        each
        if len(each.text) <= _LONGEST_FORMULA
        else replace(each, text=f"{each.text[:_LONGEST_FORMULA]} …")
        for each in formulas[:_MOST_FORMULAS]
    ]
    if len(formulas) > len(shown):
        shown.append(Formula("", f"-- and {len(formulas) - len(shown)} more, in the SQL", 0))
    return tuple(shown)
