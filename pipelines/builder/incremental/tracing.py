"""Which input a column comes from, so that rows can be looked up by it. When in doubt, none."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pipelines.builder.incremental.stages import KeyColumns, Link, Stage
from pipelines.spec.guard import Node

_Column = tuple[int, str]  # an input's position, and its name for the column


@dataclass
class From:
    """A FROM clause, as it is taken apart. Its inputs are the relations that can change."""

    inputs: list[Stage] = field(default_factory=list)
    tables: list[Node] = field(default_factory=list)
    # For an optional one: its join and the inputs on the other side, if it is a whole side of that join.
    optional: dict[int, tuple[Node, range] | None] = field(default_factory=dict)
    joins: list[tuple[Node, range, range]] = field(default_factory=list)  # with the inputs of each side

    @property
    def holes(self) -> list[str]:
        return [table["table_name"] for table in self.tables]


def only_filters(select: Node, parts: From) -> bool:
    [star, *others], table = select["select_list"], select["from_table"]
    if others or star["class"] != "STAR" or parts.tables != [table] or table["column_name_alias"]:
        return False
    return not any(
        star[part] for part in ("alias", "relation_name", "replace_list", "rename_list", "columns", "expr")
    )


def key_columns(keys: list[Node], parts: From) -> KeyColumns | None:
    columns = [column for key in keys if (column := _column(key, parts))]
    positions = {position for position, _ in columns}
    if len(columns) < len(keys) or len(positions) > 1 or positions & parts.optional.keys():
        return None
    return KeyColumns(positions.pop(), tuple(name for _, name in columns))


def links(parts: From) -> Iterator[Link]:
    """Each way round."""
    for join, left, right in parts.joins:
        # Under another join's optional side, a row that meets none may still be in the result.
        usable = {
            position
            for position in (*left, *right)
            if position not in parts.optional or ((place := parts.optional[position]) and place[0] is join)
        }
        pairs: dict[tuple[int, int], list[tuple[str, str]]] = {}
        for (one, its_name), (other, other_name) in map(sorted, _equalities(join, left, right, parts)):
            # Equal values of two types have different hashes.
            is_alike = parts.inputs[one].types[its_name] == parts.inputs[other].types[other_name]
            if one in left and other in right and usable >= {one, other} and is_alike:
                pairs.setdefault((one, other), []).append((its_name, other_name))
        for positions, names in pairs.items():
            first, second = map(KeyColumns, positions, zip(*names, strict=True))
            yield from (Link(first, second), Link(second, first))


def _equalities(join: Node, left: range, right: range, parts: From) -> Iterator[list[_Column]]:
    condition = join["condition"] or {}
    found = [
        [_column(part[side], parts) for side in ("left", "right")]
        for part in (condition["children"] if condition.get("type") == "CONJUNCTION_AND" else [condition])
        if part.get("type") == "COMPARE_EQUAL"
    ]
    if join["left"]["type"] == join["right"]["type"] == "BASE_TABLE":
        found += [[_named(name, side[0], parts) for side in (left, right)] for name in join["using_columns"]]
    return ([one, other] for one, other in found if one and other)


def _column(expression: Node, parts: From) -> _Column | None:
    if expression["class"] != "COLUMN_REF":
        return None
    *qualifiers, name = expression["column_names"]
    # A column that a join shares may take its value, and so its hash, from the other side.
    shared = (join["using_columns"] or join["ref_type"] == "NATURAL" for join, *_ in parts.joins)
    if not qualifiers and any(shared):
        return None
    found = [
        column
        for position, table in enumerate(parts.tables)
        if list(map(_folded, qualifiers)) in ([], [_folded(table["alias"])])
        and (column := _named(name, position, parts))
    ]
    return found[0] if len(found) == 1 else None


def _named(name: str, position: int, parts: From) -> _Column | None:
    names = () if parts.tables[position]["column_name_alias"] else parts.inputs[position].types
    return next(((position, each) for each in names if _folded(each) == _folded(name)), None)


def _folded(name: str) -> bytes:
    return name.encode().lower()  # to DuckDB, É is not é
