"""Following a query through its common tables, sources, joins and set operations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from sqlglot import exp

from pipelines.spec.column_types import StructType, parse_type
from pipelines.spec.dialects.parsing import parse
from pipelines.spec.guard import FILE_READERS
from pipelines.spec.lineage import combining
from pipelines.spec.lineage.derivations import (
    Derivation,
    Formula,
    Origin,
    Output,
    Relation,
    Rest,
    merged,
    opaque,
    origin_of_path,
    unknown_table,
)
from pipelines.spec.lineage.outputs import outputs_of
from pipelines.spec.lineage.scopes import Scope
from pipelines.spec.lineage.values import Evaluation, called, path_of
from pipelines.spec.plans import Column


class NotFollowed(Exception):
    """Names the construct."""


class Tracer:
    def __init__(self, dialect: str, tables: Mapping[str, Sequence[Column] | None]) -> None:
        self._dialect = dialect
        self._tables = tables

    def statement(self, sql: str) -> Relation:
        tree, tokens = parse(sql, self._dialect)
        # The parser drops the star of *COLUMNS(…), which DuckDB also spells unpack(COLUMNS(…)).
        starred = {
            name.start
            for before, star, name in zip(tokens, tokens[1:], tokens[2:], strict=False)
            if before.text in ("(", "[", ",") and star.text == "*" and name.text.lower() == "columns"
        }
        for call in [call for call in tree.find_all(exp.Anonymous) if call.meta.get("start") in starred]:
            call.replace(exp.Anonymous(this="unpack", expressions=[call.copy()]))
        return self._query(tree, Scope())

    def _evaluation(self, scope: Scope) -> Evaluation:
        return Evaluation(scope, self._dialect, self._query)

    def _query(self, node: exp.Expr, outer: Scope) -> Relation:
        scope = outer.inner()
        clause = node.args.get("with_")
        for table in clause.expressions if clause else ():
            scope.common_tables[table.alias.lower()] = self._common_table(table, scope)
        match node:
            case exp.Select():
                return self._select(node, scope)
            case exp.SetOperation():
                relation = combining.stacked(
                    node, self._query(node.this, scope), self._query(node.expression, scope)
                )
            case exp.Subquery():
                relation = self._query(node.this, scope)
            case exp.Values():
                return self._values(node, scope)
            case exp.Pivot():
                return opaque(
                    "Lineage does not follow PIVOT or UNPIVOT.", self._source(node.this, scope)[0].everything
                )
            case _:
                self._join_all(node, [], scope)
                return scope.joined
        scope.joined = relation
        return replace(relation, choice=merged([relation.choice, *self._choices(node, relation, scope)]))

    def _common_table(self, table: exp.CTE, scope: Scope) -> Relation:
        body, names = table.this.unnest(), table.alias_column_names
        if not (table.parent and table.parent.args.get("recursive") and isinstance(body, exp.Union)):
            return combining.as_source(self._query(table.this, scope), names)
        # Each round can carry a value one column further, so go on until nothing new arrives.
        inside = scope.inner()
        relation = combining.as_source(self._query(body.this, scope), names)
        while True:
            inside.common_tables[table.alias.lower()] = relation
            inside.common_tables[f"recurring.{table.alias.lower()}"] = relation
            before, relation = relation, combining.as_source(self._query(body, inside), names)
            if combining.reach(relation) == combining.reach(before):
                return relation

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        for clause in ("match", "connect"):
            if node.args.get(clause):
                raise NotFollowed("MATCH_RECOGNIZE or CONNECT BY")
        if source := node.args.get("from_"):
            self._join_all(source.this, [*node.args.get("joins", ()), *node.args.get("laterals", ())], scope)
        if node.args.get("pivots"):
            return opaque("Lineage does not follow PIVOT or UNPIVOT.", scope.joined.everything)
        scope.windows = {window.name.lower(): window for window in node.args.get("windows") or ()}
        evaluation = self._evaluation(scope)
        result = Relation(tuple(each for item in node.expressions for each in outputs_of(item, evaluation)))
        choice = merged([scope.joined.choice, *self._choices(node, result, scope)])
        return Relation(result.columns, choice, scope.joined.bases)

    def _choices(self, node: exp.Expr, result: Relation, scope: Scope) -> Iterator[Derivation]:
        evaluation = self._evaluation(scope)
        for key in ("where", "having", "qualify"):
            if clause := node.args.get(key):
                yield evaluation.of(clause.this).through(evaluation.formula(key.upper(), clause.this))
        distinct, group, order = (node.args.get(key) for key in ("distinct", "group", "order"))
        on = distinct.args.get("on") if isinstance(distinct, exp.Distinct) else None
        is_cut = on or node.args.get("limit") or node.args.get("offset")
        for name, clause in (
            ("GROUP BY", group),
            ("DISTINCT ON", on),
            ("ORDER BY", order if is_cut else None),
        ):
            if keys := list(clause.iter_expressions()) if clause else []:
                value = merged(
                    _key(key, result, evaluation, prefers_result=name != "GROUP BY") for key in keys
                )
                first = evaluation.formula(name, keys[0])
                yield value.through(Formula(name, ", ".join(map(evaluation.text, keys)), first.line))

    def _join_all(self, first: exp.Expr, joins: Sequence[exp.Expr], scope: Scope) -> None:
        scope.joined = self._enter(first, scope)
        for join in (*first.args.get("joins", ()), *joins):
            is_join = isinstance(join, exp.Join)
            left, right = scope.joined, self._enter(join.this if is_join else join, scope)
            scope.joined = replace(left, columns=left.columns + right.columns)
            evaluation = self._evaluation(scope)
            conditions = [
                evaluation.of(condition).through(evaluation.formula("ON", condition))
                for key in ("on", "match_condition")
                if (condition := join.args.get(key))
            ]
            keys = [key.name for key in join.args.get("using") or ()]
            using = (
                Formula("USING", ", ".join(keys), evaluation.formula("", join.args["using"][0]).line)
                if keys
                else None
            )
            scope.joined = combining.joined(join, left, right, keys, using, conditions)

    def _enter(self, node: exp.Expr, scope: Scope) -> Relation:
        """Adds a source to the scope, under the names that qualify it."""
        relation, names = self._source(node, scope)
        aliased = node
        for aliased in node.args.get("pivots") or [node]:
            if aliased is not node:
                relation = opaque("Lineage does not follow PIVOT or UNPIVOT.", relation.everything)
        if aliased.alias:
            names = [aliased.alias.lower()]
        if names or aliased.alias_column_names:
            relation = combining.as_source(relation, aliased.alias_column_names, tuple(names))
        scope.sources |= dict.fromkeys(names, relation)
        return relation

    def _source(self, node: exp.Expr, scope: Scope) -> tuple[Relation, list[str]]:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            levels = [part.name.lower() for part in node.parts]
            name = ".".join(levels)
            names = [".".join(levels[start:]) for start in range(len(levels))]
            return scope.common_tables.get(name) or self._table(name), names
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table):
            # Joins in parentheses, whose tables keep their names outside them unless the whole has one.
            inside = scope.inner()
            self._join_all(node.this, [], inside)
            scope.sources |= {} if node.alias else inside.sources
            return inside.joined, []
        inner = node.this if isinstance(node, exp.Table | exp.Lateral) else node
        if isinstance(inner, exp.Query | exp.Values):
            return self._query(inner, scope), ["unnamed_subquery"]
        function = called(inner)
        if function in FILE_READERS:
            return _files(inner, function)
        if not function:
            raise NotFollowed("one of the sources in its FROM clause")
        evaluation = self._evaluation(scope)
        arguments = [part for part in inner.iter_expressions() if not isinstance(part, exp.TableAlias)]
        value = merged(map(evaluation.of, arguments))
        call = f"{function}({', '.join(map(evaluation.text, arguments))})"
        value = value.through(Formula("FROM", call, evaluation.formula("", inner).line))
        names = node.alias_column_names
        if function in ("range", "generate_series", "repeat"):
            names = names or ["id" if self._dialect == "spark" else function]
        if names and function not in ("json_each", "json_tree"):
            return Relation(tuple(Output(name, value) for name in names)), [function]
        return Relation((Rest(f"The columns that {function} gives are not known.", value),)), [function]

    def _table(self, name: str) -> Relation:
        columns = self._tables.get(name)
        if columns is None:
            return unknown_table(name)
        outputs = []
        for column in columns:
            value = Derivation(frozenset({Origin("table", name, column.name.lower())}))
            if column.type.startswith("struct<"):
                with suppress(ValueError):  # another tool may have given a field any name
                    struct = parse_type(column.type)
                    assert isinstance(struct, StructType)
                    value = replace(value, fields={field.lower(): value for field, _ in struct.fields})
            outputs.append(Output(column.name, value))
        return Relation(tuple(outputs), bases=frozenset({Origin("table", name)}))

    def _values(self, node: exp.Values, scope: Scope) -> Relation:
        evaluation = self._evaluation(scope)
        rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
        columns = enumerate(zip(*rows, strict=False))
        return Relation(
            tuple(Output(f"col{index}", merged(map(evaluation.of, cells))) for index, cells in columns)
        )


def _key(key: exp.Expr, result: Relation, evaluation: Evaluation, *, prefers_result: bool) -> Derivation:
    """What rows are grouped or sorted by, which may be a column of the result."""
    term = key.this if isinstance(key, exp.Ordered) else key
    path = path_of(term)
    if term.is_int:
        return replace(result.at(int(term.name) - 1), formulas=())
    if isinstance(term, exp.Var | exp.Column) and term.name.lower() == "all":
        return replace(result.everything, formulas=())
    own = result.certain(path[0]) if len(path) == 1 and prefers_result else []
    return replace(own[0], formulas=()) if own else evaluation.of(term)


def _files(call: exp.Expr, function: str) -> tuple[Relation, list[str]]:
    first = call.expressions[0] if isinstance(call, exp.Anonymous) else call.this or call.expressions[0]
    paths = [literal.name for literal in first.find_all(exp.Literal)]
    origins = tuple(dict.fromkeys(map(origin_of_path, paths)))
    why = f"The SQL does not say which columns are in {', '.join(origin.name for origin in origins)}."
    names = [function, *(PurePosixPath(path).stem.lower() for path in paths[:1])]
    return Relation((Rest(why, copies=origins),), bases=frozenset(origins)), names
