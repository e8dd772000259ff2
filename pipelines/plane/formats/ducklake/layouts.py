"""Between a table's declaration and its DuckLake columns.

DuckLake cannot reorder columns or respell a name, and partitions only the files that it writes itself. Those
parts of the declaration are kept in Headrace's record, and laid over what DuckLake has.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from pipelines.plane.engines.duckdb.spelling import identifier, literal, type_name
from pipelines.plane.evolution import can_widen
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import FieldId, Layout
from pipelines.plane.formats.ducklake.metadata import Record, Stored, StoredColumn
from pipelines.spec.column_types import ColumnType, ListType, MapType, StructType, parse_type
from pipelines.spec.plans import Column, TablePlan

_PRIMITIVES = ("boolean", "int64", "float64", "varchar", "date", "timestamp", "timestamptz", "blob")


def plan_of(stored: Stored) -> TablePlan:
    record = stored.record or Record()
    recorded = record.plan or TablePlan(name=stored.name, columns=())
    columns = []
    for each in stored.columns:
        if each.parent is not None:
            continue
        try:
            name, kind = each.name, parse_type(str(_declared(each, stored.columns)))
        except ValueError as error:
            raise TaskFailed(
                "not_supported",
                f"Another tool gave the column {each.name} of {stored.name} a type that a Table cannot "
                f"declare: {error} Alter it (to BIGINT or DOUBLE, if it is a number) or drop it.",
            ) from None
        if known := recorded.column(name):
            name, kind = known.name, parse_type(known.type) if _is_same(known.type, str(kind)) else kind
        required = not each.is_nullable or name.lower() in record.required_here
        columns.append(Column(name=name, type=str(kind), required=required, description=each.description))
    positions = {column.name: position for position, column in enumerate(recorded.columns)}
    names = {column.name.lower() for column in columns}
    return TablePlan(
        name=stored.name,
        format="ducklake",
        description=stored.description,
        columns=tuple(sorted(columns, key=lambda column: positions.get(column.name, len(positions)))),
        partition_by=tuple(field for field in recorded.partition_by if field.column.lower() in names),
        sort_by=tuple(name for name in recorded.sort_by if name.lower() in names),
    )


def layout_of(plan: TablePlan, location: str, *, is_declared: bool) -> Layout:
    """The ids are those that a new table gets. They decide nothing: added files are read by name."""
    columns = ((column.name, parse_type(column.type)) for column in plan.columns)
    return Layout(plan, _field_ids(columns, itertools.count(1)), f"{location}/data", is_declared)


def creation(plan: TablePlan) -> list[str]:
    columns = ", ".join(
        f"{_definition(column)}{' NOT NULL' if column.required else ''}" for column in plan.columns
    )
    bare = TablePlan(name=plan.name, columns=())
    return [f"CREATE TABLE {_table(plan)} ({columns})", *_annotations(bare, plan)]


def alterations(old: TablePlan, new: TablePlan, *, required_here: Sequence[str]) -> list[str]:
    """All but `requirement`. Each keeps the rows, and needs a transaction of its own.

    Given two changes to one column in a transaction, the extension keeps only the last.
    """
    changes = []
    for column in new.columns:
        before, name = old.column(column.name), identifier(column.name)
        if before is None:
            changes.append(f"ADD COLUMN {_definition(column)}")
            continue
        if not _is_same(before.type, column.type):
            changes.append(f"ALTER {name} TYPE {type_name(parse_type(column.type))}")
        if before.required and not column.required and column.name.lower() not in required_here:
            changes.append(f"ALTER {name} DROP NOT NULL")
    return [*(f"ALTER TABLE {_table(new)} {change}" for change in changes), *_annotations(old, new)]


def requirement(plan: TablePlan, column: Column) -> str:
    return f"ALTER TABLE {_table(plan)} ALTER {identifier(column.name)} SET NOT NULL"


def _table(plan: TablePlan) -> str:
    return ".".join(map(identifier, plan.name.rsplit(".", 1)))


def _annotations(old: TablePlan, new: TablePlan) -> Iterator[str]:
    table = _table(new)
    if old.sort_by != new.sort_by:
        order = ", ".join(f"{identifier(name)} ASC NULLS LAST" for name in new.sort_by)
        yield f"ALTER TABLE {table} {f'SET SORTED BY ({order})' if order else 'RESET SORTED BY'}"
    if old.description != new.description:
        yield f"COMMENT ON TABLE {table} IS {literal(new.description)}"
    for column in new.columns:
        before = old.column(column.name)
        if column.description != (before.description if before else ""):
            yield f"COMMENT ON COLUMN {table}.{identifier(column.name)} IS {literal(column.description)}"


def _definition(column: Column) -> str:
    return f"{identifier(column.name)} {type_name(parse_type(column.type))}"


def _is_same(one: str, other: str) -> bool:
    """But for the order and the case of a struct's fields."""
    first, second = parse_type(one), parse_type(other)
    return can_widen(first, second) and can_widen(second, first)


def _declared(column: StoredColumn, columns: Sequence[StoredColumn]) -> ColumnType:
    if column.type in _PRIMITIVES or column.type.startswith("decimal"):
        return parse_type(column.type)
    parts = {part.name: _declared(part, columns) for part in columns if part.parent == column.number}
    match column.type:
        case "list":
            return ListType(parts["element"])
        case "map":
            return MapType(parts["key"], parts["value"])
        case "struct":
            return StructType(tuple(parts.items()))
    raise ValueError(f"{column.type}.")


def _field_ids(fields: Iterable[tuple[str, ColumnType]], numbers: Iterator[int]) -> dict[str, FieldId]:
    return {name: FieldId(next(numbers), _field_ids(_parts(kind), numbers)) for name, kind in fields}


def _parts(kind: ColumnType) -> tuple[tuple[str, ColumnType], ...]:
    match kind:
        case ListType(element):
            return (("element", element),)
        case MapType(key, value):
            return (("key", key), ("value", value))
        case StructType(fields):
            return fields
    return ()
