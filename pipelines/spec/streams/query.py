"""A stream's SQL: through the guard, held to what can be streamed, and taken apart."""

import re
from dataclasses import dataclass

from pipelines.spec import guard
from pipelines.spec.guard import Node
from pipelines.spec.streams import trees
from pipelines.spec.streams.definition import Definition
from pipelines.spec.streams.endpoints import Topic, parse_source
from pipelines.spec.streams.fields import Claim, Field, Mentions, Relation
from pipelines.spec.streams.refusals import StreamError, invalid
from pipelines.spec.streams.trees import function_name, is_aggregate, is_column, nodes, spelled
from pipelines.spec.streams.windows import Windowing, is_window, plan_windows
from pipelines.spec.suggestions import did_you_mean

RELATION = re.compile(r"_row_relation_(\d+)")

_AFTERWARDS = "Write the stream to a table, and do that in a query of the table."
_MODIFIERS = {"ORDER_MODIFIER": "ORDER BY", "DISTINCT_MODIFIER": "SELECT DISTINCT"}
_TABLE_KINDS = {
    "SUBQUERY": "A subquery",
    "TABLE_FUNCTION": "A table function",
    "EMPTY": "SELECT with no FROM",
}


@dataclass(frozen=True)
class StreamQuery:
    relations: tuple[Relation, ...]  # the source, then each joined dimension
    tables: str  # the FROM clause, in which RELATION finds each by its number
    where: str
    select: str  # empty if it has windows
    expressions: tuple[str, ...]  # what is computed of each row that passes `where`
    windowing: Windowing | None


def plan_query(definition: Definition) -> StreamQuery:
    try:
        statement = guard.inspect_statement(definition.sql)
        if statement.variables:
            raise invalid("A stream has no parameters for getvariable to read. Write the value itself.")
        return _plan(guard.parse(definition.sql)["node"], definition)
    except guard.StatementRefused as refusal:
        raise invalid(f"Line {refusal.line}: {refusal}") from None
    except RecursionError:
        raise invalid("The statement is nested too deeply. Simplify it.") from None


def _plan(select: Node, definition: Definition) -> StreamQuery:
    _refuse_clauses(select)
    joins = _joins(select["from_table"])
    tables = [joins[0]["left"] if joins else select["from_table"], *(join["right"] for join in joins)]
    mentions = Mentions(_name_relations(tables, definition))
    for index, join in enumerate(joins, start=1):
        join["condition"] = mentions.resolved(join["condition"])
        for name in join["using_columns"]:
            mentions.note(0, Field((name,), Claim.CERTAIN))
            mentions.note(index, Field((name,), Claim.CERTAIN))
    items, where = _name_items(select["select_list"]), select["where_clause"]
    is_grouped = select["group_expressions"] or select["aggregate_handling"] != "STANDARD_HANDLING"
    if is_grouped or select["having"] or any(is_aggregate(node) or is_window(node) for node in nodes(select)):
        if any(node.get("class") == "STAR" for node in nodes(select)):
            raise _unstreamable("A * beside a window", "Name the columns.")
        if any(node.get("class") == "COLLATE" for node in nodes([items, select["group_expressions"]])):
            raise _unstreamable("COLLATE beside a window", "Use lower() or strip_accents().")
        windowing = plan_windows(select, mentions)
        where = windowing.where
        items, expressions = [], [value.sql for value in (*windowing.keys, *windowing.values)]
    else:
        windowing, aliases = None, frozenset[str]()
        for index, item in enumerate(items):
            items[index] = mentions.resolved(item, aliases=aliases)
            aliases |= {item["alias"].lower()}
        where = spelled(mentions.resolved(where, aliases=aliases)) if where else "true"
        expressions = [spelled(item) for item in items if item["class"] != "STAR"]
    relations = mentions.finish()
    if any(field.tells_time for relation in relations[1:] for field in relation.fields):
        raise invalid("The window takes its time from a dimension. Give it a field of the stream's messages.")
    return StreamQuery(
        relations,
        trees.spelled_from(select["from_table"]),
        where,
        trees.spelled_items(items) if items else "",
        tuple(expressions),
        windowing,
    )


def _unstreamable(what: str, remedy: str = _AFTERWARDS) -> StreamError:
    return invalid(f"{what} cannot be streamed. {remedy}")


def _refuse_clauses(select: Node) -> None:
    if select["cte_map"]["map"]:
        raise _unstreamable("WITH", "Write one plain SELECT.")
    if select["type"] != "SELECT_NODE":
        raise _unstreamable(select.get("setop_type", "UNION").split("_")[0], "Make a stream for each side.")
    for modifier in select["modifiers"]:
        raise _unstreamable(_MODIFIERS.get(modifier["type"], "LIMIT"))
    if select["qualify"]:
        raise _unstreamable("QUALIFY")
    if len(select["group_sets"]) > 1:
        raise _unstreamable("ROLLUP, CUBE or GROUPING SETS")
    for node in nodes(select):
        if node.get("sample"):
            raise _unstreamable("SAMPLE", "Filter on a hash, as in WHERE hash(id) % 10 = 0.")
        if node.get("class") == "WINDOW":
            raise _unstreamable(f"{node['function_name']}() OVER", "Group by TUMBLE, HOP or SESSION.")
        if node.get("class") == "SUBQUERY":
            raise _unstreamable("A subquery", "To look a value up, join a --dimension.")
        if node.get("class") == "POSITIONAL_REFERENCE" or (node.get("class") == "STAR" and node["columns"]):
            raise _unstreamable("COLUMNS() or #n", "Name the fields.")


def _joins(table: Node) -> list[Node]:
    """From the left."""
    if table["type"] != "JOIN":
        return []
    kind = table["join_type"] if table["ref_type"] == "REGULAR" else table["ref_type"]
    if kind not in ("INNER", "LEFT", "SEMI", "ANTI"):
        raise _unstreamable(
            f"{kind} JOIN", "Write the stream first, then JOIN or LEFT JOIN a dimension ON a key."
        )
    return [*_joins(table["left"]), table]


def _name_relations(tables: list[Node], definition: Definition) -> list[Relation]:
    dimensions = {name.lower(): name for name, _ in definition.dimensions}
    source = parse_source(definition.source)
    relations = []
    for index, table in enumerate(tables):
        if table["type"] != "BASE_TABLE" or table["column_name_alias"] or table["at_clause"]:
            what = _TABLE_KINDS.get(table["type"], "This FROM clause")
            raise _unstreamable(what, "Name the topic in FROM, and join dimensions by their names.")
        name = ".".join(filter(None, (table["catalog_name"], table["schema_name"], table["table_name"])))
        if index == 0 and name.lower() in dimensions:
            raise invalid(
                f"FROM starts with the dimension {name}. Put the stream first, and join {name} to it."
            )
        if index == 0 and isinstance(source, Topic) and _plain(name) != _plain(source.name):
            raise invalid(
                f"FROM names {name}, but the topic is {source.name}. Write FROM {_plain(source.name)}."
            )
        if index and name.lower() not in dimensions:
            raise invalid(
                f"{name} is not a dimension, and two streams cannot be joined. "
                f"{did_you_mean(name, dimensions.values())}Add --dimension {name}=file://path.ndjson."
            )
        alias = table["alias"] or table["table_name"]
        relations.append(Relation(alias, dimensions[name.lower()] if index else ""))
        table.update(catalog_name="", schema_name="", table_name=f"_row_relation_{index}", alias=alias)
    for unused in sorted(set(dimensions.values()) - {relation.dimension for relation in relations}):
        raise invalid(f"The SQL does not join the dimension {unused}. Join it, or leave it out.")
    return relations


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name).lower()


def _name_items(items: list[Node]) -> list[Node]:
    """Rewriting an expression must not change the name of its column."""
    names = []
    for item in items:
        if item["class"] == "STAR" or (function_name(item) == "unnest" and not item["alias"]):
            continue
        own = item["column_names"][-1] if is_column(item) else "window_start" if is_window(item) else ""
        item["alias"] = item["alias"] or own or spelled(item).replace('"', "")
        if item["alias"].lower() in names:
            raise invalid(f"The result has two columns named {item['alias']}. Rename one with AS.")
        names.append(item["alias"].lower())
    return items
