"""One SELECT. What Spark lacks, such as QUALIFY, becomes a further SELECT around it."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from pipelines.spec.dialects.direction import SortKey
from pipelines.spec.dialects.outputs import UNKNOWN_COLUMNS, write_outputs
from pipelines.spec.dialects.parsing import fold
from pipelines.spec.dialects.refusals import Invalid, NotPortable, allow_only
from pipelines.spec.dialects.relations import as_source, write_from
from pipelines.spec.dialects.scopes import Named, Relation, Scope, distinct_names
from pipelines.spec.dialects.translation import Translation
from pipelines.spec.dialects.values import NULL, Value

ENDINGS = ("order", "limit", "offset")
_CLAUSES = ("expressions", "from_", "joins", "laterals", "where", "group", "having", "windows", "qualify")


def write_select(translation: Translation, node: exp.Select, outer: Scope, outermost: bool) -> Relation:
    # A hint changes the plan of one engine, and never the rows.
    allow_only(node, *_CLAUSES, *ENDINGS, "distinct", "with_", "hint")
    source, scope = write_from(translation, node, Scope(outer.common_tables, outer))
    scope = replace(
        scope,
        aliases={fold(item.alias): item.this for item in node.expressions if isinstance(item, exp.Alias)},
        windows={fold(window.name): window for window in node.args.get("windows") or ()},
    )
    return _Select(translation, node, node.expressions, scope).write(source, outermost)


def write_all_of(
    translation: Translation, relation: Relation, node: exp.Expr, outer: Scope, outermost: bool
) -> Relation:
    """The relation with the ORDER BY, LIMIT and OFFSET of `node`."""
    text, source = as_source(translation, replace(relation, sql=f"({relation.sql})"))
    scope = Scope(outer.common_tables, outer, [source], source.columns)
    return _Select(translation, node, [exp.Star()], scope).write(f" FROM {text}", outermost)


class _Select:
    def __init__(
        self, translation: Translation, node: exp.Expr, items: Sequence[exp.Expr], scope: Scope
    ) -> None:
        self.translation = translation
        self.direction = translation.direction
        self.node = node
        self.items = items
        self.scope = scope
        self.outputs = write_outputs(translation, items, scope)
        self.is_open = any(name == UNKNOWN_COLUMNS for name, _ in self.outputs)
        distinct = node.args.get("distinct") if isinstance(node, exp.Select) else None
        self.distinct_on = distinct.args["on"].expressions if distinct and distinct.args.get("on") else []
        self.distinct = "DISTINCT " if distinct and not self.distinct_on else ""
        self.keys: set[str] = set()  # of GROUP BY

    def write(self, source: str, outermost: bool) -> Relation:
        if where := self.node.args.get("where"):
            source += f" WHERE {self._condition(where, self.scope)}"
        grouping, has_total = self._grouping()
        order = self._order(self.scope, self.outputs)
        names = [name for name, _ in self.outputs]
        names = names if outermost else distinct_names(names)
        values = [value for _, value in self.outputs]
        if outermost:
            values = [self.direction.cast(each, "INTEGER") if each.type == NULL else each for each in values]
        columns = [(name, value.type) for name, value in zip(names, values, strict=True) if name]
        shown = [value.sql for _, value in self.outputs]
        if self.distinct and not self.is_open and any(key.value.sql not in shown for key in order):
            raise NotPortable(
                "DISTINCT with an ORDER BY that it does not select", "Select what you order by."
            )
        adds_total = has_total and self.direction.engine == "spark"
        sorts_by_hidden = bool(grouping) and any(key.value.sql not in shown for key in order)
        if self.node.args.get("qualify") or self.distinct_on or adds_total or sorts_by_hidden:
            if self.is_open:
                self.translation.cannot_decide("* with QUALIFY or DISTINCT ON", self.node)
            source, values, order = self._layers(source, grouping, has_total, values, order)
            shown = [value.sql for value in values]
        else:
            source += self._grouped(grouping, has_total)
        items = ", ".join(
            f"{value} AS {self.direction.name(name)}" if name else value.sql
            for name, value in zip(names, values, strict=True)
        )
        sorting = ", ".join(
            f"{shown.index(key.value.sql) + 1} {key.manner}"
            if key.value.sql in shown and not self.is_open
            else str(key)
            for key in order
        )
        ending = (f" ORDER BY {sorting}" if sorting else "") + self._limit()
        return Relation(f"SELECT {self.distinct}{items}{source}{ending}", columns, self.is_open)

    def _layers(
        self, source: str, grouping: str, has_total: bool, values: list[Value], order: list[SortKey]
    ) -> tuple[str, list[Value], list[SortKey]]:
        """Compute everything in a subquery. Gives the FROM clause on it, and what to select and order by."""
        inner = self._inner(self.scope) + source + self._grouped(grouping, has_total)
        if has_total and self.direction.engine == "spark":
            # Of no rows Spark gives no grand total, where DuckDB gives one.
            empty = replace(self.scope, absent_keys=frozenset(self.keys))
            inner += f" UNION ALL {self._inner(empty)}{source}{self._having(empty, 'count(*) = 0')}"
        source = f" FROM ({inner}) AS {self.translation.new_name('t')} WHERE _kept"
        order = [replace(key, value=Value(f"_order{index}")) for index, key in enumerate(order)]
        if self.distinct_on:
            keys = ", ".join(f"_on{index}" for index in range(len(self.distinct_on)))
            rank = f"row_number() OVER (PARTITION BY {keys} ORDER BY {', '.join(map(str, order)) or keys})"
            alias = self.translation.new_name("t")
            source = f" FROM (SELECT *, {rank} AS _rank{source}) AS {alias} WHERE _rank = 1"
        shown = [value.sql for _, value in self.outputs]
        for index, key in enumerate(self._order(self.scope, self.outputs)):
            if key.value.sql in shown:
                order[index] = replace(key, value=Value(f"_column{shown.index(key.value.sql)}"))
        selected = [
            self.direction.cast(Value(f"_column{index}", own.type), value.type)
            for index, ((_, own), value) in enumerate(zip(self.outputs, values, strict=True))
        ]
        return source, selected, order

    def _grouped(self, grouping: str, has_total: bool) -> str:
        return grouping + self._having(self.scope, "count(*) > 0" if has_total else "")

    def _inner(self, scope: Scope) -> str:
        outputs = write_outputs(self.translation, self.items, scope)
        qualify = self.node.args.get("qualify")
        parts = {
            "_column": [value for _, value in outputs],
            "_order": [key.value for key in self._order(scope, outputs)],
            "_on": [self._output_or_value(each, scope, outputs) for each in self.distinct_on],
        }
        items = [f"{each} AS {name}{index}" for name in parts for index, each in enumerate(parts[name])]
        return f"SELECT {', '.join(items)}, {self._condition(qualify, scope) if qualify else 'TRUE'} AS _kept"

    def _condition(self, clause: exp.Expr, scope: Scope) -> str:
        return self.direction.cast(self.translation.value(clause.this, scope), "BOOLEAN").sql

    def _having(self, scope: Scope, added: str = "") -> str:
        conditions = [added] if added else []
        if having := self.node.args.get("having"):
            conditions.append(self._condition(having, replace(scope, unhidden=frozenset(self.keys))))
        return f" HAVING {' AND '.join(conditions)}" if conditions else ""

    def _grouping(self) -> tuple[str, bool]:
        """The clause, and whether one of its sets is the grand total."""
        group = self.node.args.get("group")
        if not group:
            return "", False
        allow_only(group, "expressions", "all")
        if group.args.get("all"):
            keys = [self._note_key(value) for _, value in self.outputs if self._is_key_of_all(value)]
            return (f" GROUP BY {', '.join(keys)}" if keys else ""), False
        if all(isinstance(each, exp.Tuple) and not each.expressions for each in group.expressions):
            raise NotPortable("GROUP BY ()", "Leave it out.", group)
        keys = [self._key(each) for each in group.expressions]
        return f" GROUP BY {', '.join(keys)}", all(map(_has_empty_set, group.expressions))

    def _is_key_of_all(self, value: Value) -> bool:
        """DuckDB does not group by a constant, so of no rows it still gives one."""
        reads_rows = self.scope.is_open or any(f"{each.alias}." in value.sql for each in self.scope.sources)
        return not value.aggregated and (reads_rows or self.direction.dialect == "spark")

    def _key(self, node: exp.Expr) -> str:
        if isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            keyword = {"tuple": "", "groupingsets": "GROUPING SETS "}.get(node.key, node.key.upper())
            keys = ", ".join(map(self._key, node.expressions))
            return keys if not keyword and isinstance(node.parent, exp.Group) else f"{keyword}({keys})"
        return self._note_key(self._numbered(node, self.outputs) or self.translation.value(node, self.scope))

    def _note_key(self, key: Value) -> str:
        self.keys.add(key.sql)
        # By itself, a constant integer would be a column's number.
        return f"({key} + 0)" if key.sql.strip("(-)").isdigit() else key.sql

    def _order(self, scope: Scope, outputs: Sequence[Named]) -> list[SortKey]:
        keys = []
        for item in self.node.args["order"].expressions if self.node.args.get("order") else ():
            allow_only(item, "this", "desc", "nulls_first")
            is_all = isinstance(item.this, exp.Var | exp.Column) and item.this.sql().upper() == "ALL"
            if is_all and self.is_open:
                self.translation.cannot_decide("ORDER BY ALL", item)
            values = (
                [each for _, each in outputs]
                if is_all
                else [self._output_or_value(item.this, scope, outputs)]
            )
            if any(value.family in ("list", "struct", "map") for value in values):
                raise NotPortable("Ordering by a list, a struct or a map", "Order by its parts.", item)
            keys += [SortKey(each, bool(item.args.get("desc")), item.args["nulls_first"]) for each in values]
        return keys

    def _output_or_value(self, node: exp.Expr, scope: Scope, outputs: Sequence[Named]) -> Value:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        if isinstance(node, exp.Column) and not node.table:
            if fold(node.name) in scope.aliases:
                return [value for name, value in outputs if fold(name) == fold(node.name)][-1]
            if named := [value for name, value in outputs if fold(name) == fold(node.name)]:
                return named[0]
        if self.direction.dialect == "spark":
            scope = replace(scope, unhidden=frozenset())
        return self._numbered(node, outputs) or self.translation.value(node, scope)

    def _numbered(self, node: exp.Expr, outputs: Sequence[Named]) -> Value | None:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        if not (isinstance(node, exp.Literal) and node.is_int):
            return None
        if self.is_open:
            self.translation.cannot_decide("A column's number", node)
            return None
        if not 1 <= int(node.name) <= len(outputs):
            raise Invalid(f"There is no column number {node.name}.", node=node)
        return outputs[int(node.name) - 1][1]

    def _limit(self) -> str:
        text = ""
        for key in ("limit", "offset"):
            if clause := self.node.args.get(key):
                options = clause.args.get("limit_options")
                if options and (options.args.get("percent") or options.args.get("with_ties")):
                    raise NotPortable("A LIMIT in percent or with ties", "Use QUALIFY with a rank.", clause)
                allow_only(clause, "expression", "count", "direction", "limit_options")
                amount = clause.args.get("expression") or clause.args.get("count") or exp.Literal.number(1)
                value = self.direction.cast(self.translation.value(amount, Scope()), "INTEGER")
                text += f" {key.upper()} {value}"
        return text


def _has_empty_set(node: exp.Expr) -> bool:
    if isinstance(node, exp.GroupingSets):
        return any(map(_has_empty_set, node.expressions))
    return isinstance(node, exp.Rollup | exp.Cube) or (isinstance(node, exp.Tuple) and not node.expressions)
