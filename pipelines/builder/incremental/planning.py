"""From a view's SQL to its stages. Whatever is not known to be safe is computed whole."""

import uuid
from collections.abc import Iterator, Mapping

import duckdb

from pipelines.builder.incremental import syntax
from pipelines.builder.incremental.grouping import NeedsWhole, grouping_of, is_aggregate
from pipelines.builder.incremental.stages import Filter, Lookup, Select, Stage, Template, UnionAll, hash_of
from pipelines.builder.incremental.storing import Grouped
from pipelines.builder.incremental.tracing import From, key_columns, links, only_filters
from pipelines.builder.session import Session, listed
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.spec.guard import Node, StatementRefused, inspect_statement

Scope = Mapping[str, Stage]

_EXPRESSIONS = {
    "WINDOW": "a window function",
    "SUBQUERY": "a subquery",
    "POSITIONAL_REFERENCE": "a #position",
}
_MODIFIERS = {"LIMIT_MODIFIER": "LIMIT", "LIMIT_PERCENT_MODIFIER": "LIMIT", "ORDER_MODIFIER": "ORDER BY"}
# The sides that decide whether the other's rows appear, or appear with NULLs.
_OPTIONAL_SIDES = {
    "INNER": (),
    "LEFT": ("right",),
    "SEMI": ("right",),
    "ANTI": ("right",),
    "RIGHT": ("left",),
}


def plan(session: Session, sql: str, scope: Scope, whole_because: str = "") -> Stage:
    """`scope` holds what the SQL may read, by the names of their views in the session."""
    types, node = session.describe(sql), syntax.node_of(sql)
    volatile = syntax.volatile_call(node)
    try:
        if whole_because or volatile:
            raise NeedsWhole(whole_because or f"it calls {volatile}")
        _refuse_expressions(node)
        # The stages run SQL that is written back from the parse, which for a few constants is not exact.
        rewritten = syntax.node_of(syntax.sql_of(session.connection, node))
        if syntax.meaning_of(rewritten) == syntax.meaning_of(node):
            stage = _Planner(session).query(node, scope)
            if list(stage.types.items()) == list(types.items()):
                return stage
        raise NeedsWhole("its SQL cannot be taken apart unchanged")
    except NeedsWhole as obstacle:
        reason = str(obstacle)
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException, StatementRefused):
        reason = "its parts cannot be run separately"
    inputs = [scope[table.name] for table in inspect_statement(sql).tables]
    return Stage(f"FROM ({sql})", types, inputs, reason, is_volatile=bool(volatile))


def _refuse_expressions(node: Node) -> None:
    for expression_class, what in _EXPRESSIONS.items():
        if syntax.has(node, expression_class):
            raise NeedsWhole(f"it has {what}")
    if any(part.get("sample") or part.get("at_clause") for part in syntax.nodes_in(node)):
        raise NeedsWhole("it takes a sample")


def _new_hole() -> str:
    return f"hole_{uuid.uuid4().hex}"


class _Planner:
    def __init__(self, session: Session) -> None:
        self._session = session

    def query(self, node: Node, scope: Scope) -> Stage:
        for modifier in reversed(node["modifiers"]):
            if modifier["type"] != "DISTINCT_MODIFIER" or modifier["distinct_on_targets"]:
                raise NeedsWhole(f"it has {_MODIFIERS.get(modifier['type'], 'DISTINCT ON')}")
        for entry in node["cte_map"]["map"]:
            if entry["value"]["aliases"]:
                raise NeedsWhole("a WITH of it renames columns")
            scope = {**scope, entry["key"].lower(): self.query(entry["value"]["query"]["node"], scope)}
        bare = {**node, "modifiers": [], "cte_map": {"map": []}}
        if node["type"] == "SELECT_NODE":
            stage = self._select(bare, scope)
        elif node.get("setop_type") in ("UNION", "UNION_BY_NAME"):
            stage = self._union(bare, scope)
        else:
            raise NeedsWhole(f"it has {node.get('setop_type', 'a recursive WITH')}")
        if node["modifiers"] or not node.get("setop_all", True):
            distinct = f"SELECT {listed(stage.types)} FROM repeated GROUP BY {listed(stage.types)}"
            return self.query(syntax.node_of(distinct), {"repeated": stage})
        return stage

    def _union(self, node: Node, scope: Scope) -> Stage:
        left, right = holes = _new_hole(), _new_hole()
        by_name = " BY NAME" if node["setop_type"] == "UNION_BY_NAME" else ""
        template = Template(f"FROM {left} UNION ALL{by_name} FROM {right}", holes)
        return UnionAll(
            self._session, template, [self.query(node[side], scope) for side in ("left", "right")]
        )

    def _select(self, node: Node, scope: Scope) -> Stage:
        parts = From()
        node = {**node, "from_table": self._with_holes(node["from_table"], scope, parts)}
        optional = {index: next(self._lookups(parts, index), None) for index in parts.optional}
        joined = (parts.inputs, optional, list(links(parts)))
        if not is_aggregate(node):
            kind = Filter if only_filters(node, parts) else Select
            return kind(self._session, self._template(node, parts.holes), *joined)
        grouping = grouping_of(node, wanted := _new_hole())
        return Grouped(
            self._session,
            self._template(grouping.every_group, parts.holes),
            self._template(grouping.some_groups, [*parts.holes, wanted]),
            Select(self._session, self._template(grouping.tags, parts.holes), *joined),
            key_columns(grouping.keys, parts),
        )

    def _with_holes(self, table: Node, scope: Scope, parts: From) -> Node:
        match table["type"]:
            case "EMPTY" | "EXPRESSION_LIST" | "TABLE_FUNCTION":
                return table
            case "JOIN":
                return self._join(table, scope, parts)
            case "BASE_TABLE":
                stage = scope[table["table_name"].lower()]
            case "SUBQUERY":
                stage = self.query(table["subquery"]["node"], scope)
            case other:
                raise NeedsWhole(f"it has {other}")
        hole = syntax.node_of(f"FROM {_new_hole()}")["from_table"]
        hole["alias"] = table["alias"] or table.get("table_name") or f"unnamed_{len(parts.inputs)}"
        hole["column_name_alias"] = table["column_name_alias"]
        parts.inputs.append(stage)
        parts.tables.append(hole)
        return hole

    def _join(self, written: Node, scope: Scope, parts: From) -> Node:
        if written["ref_type"] not in ("REGULAR", "CROSS", "NATURAL"):
            raise NeedsWhole(f"it has a join of the kind {written['ref_type']}")
        join, spans = dict(written), {}
        for side in ("left", "right"):
            first = len(parts.inputs)
            join[side] = self._with_holes(written[side], scope, parts)
            spans[side] = range(first, len(parts.inputs))
        for side in _OPTIONAL_SIDES.get(join["join_type"], ("left", "right")):
            other = spans["left" if side == "right" else "right"]
            for index in spans[side]:
                parts.optional[index] = (join, other) if join[side] is parts.tables[index] else None
        parts.joins.append((join, spans["left"], spans["right"]))
        return join

    def _lookups(self, parts: From, index: int) -> Iterator[Lookup]:
        if not (place := parts.optional[index]):
            return
        join, other_side = place
        for anchor in other_side:
            table, types = parts.tables[anchor], parts.inputs[anchor].types
            if anchor in parts.optional or table["column_name_alias"]:
                continue
            named = syntax.names_in([join["condition"], {"using_columns": join["using_columns"]}])
            columns = [name for name in types if name.lower() in named] or list(types)
            qualified = ", ".join(f"{identifier(table['alias'])}.{identifier(column)}" for column in columns)
            keys = {
                **syntax.node_of(f"SELECT hash({qualified})"),
                "from_table": {**join, "join_type": "INNER"},
            }
            matches = self._template(keys, parts.holes)
            self._session.describe(matches.fill([each.now for each in parts.inputs]))
            yield Lookup(anchor, hash_of(columns), matches)

    def _template(self, node: Node, holes: list[str]) -> Template:
        return Template(syntax.sql_of(self._session.connection, node), holes)
