"""Which changes to a declaration a table's rows survive, and how to say what changed."""

from collections.abc import Callable, Iterator, Sequence

from pipelines.plane.failures import ChangeRefused
from pipelines.spec.column_types import (
    ColumnType,
    DecimalType,
    ListType,
    MapType,
    Primitive,
    StructType,
    parse_type,
)
from pipelines.spec.plans import Column, TablePlan

_MOST_DIGITS = 38
_WHOLE_NUMBERS = ("integer", "decimal(38,0)")
_INTEGER_AS_DECIMAL = DecimalType(19, 0)


def can_widen(old: ColumnType, new: ColumnType) -> bool:
    """Whether files written as `old` can be read as `new`, unchanged, by any reader."""
    match old, new:
        case DecimalType(), DecimalType():
            return new.scale == old.scale and new.precision >= old.precision
        case ListType(), ListType():
            return can_widen(old.element, new.element)
        case MapType(), MapType():
            return old.key == new.key and can_widen(old.value, new.value)
        case StructType(), StructType():
            fields = {name.lower(): kind for name, kind in new.fields}
            return all(
                name.lower() in fields and can_widen(kind, fields[name.lower()]) for name, kind in old.fields
            )
    return old == new


def refuse_loss(old: TablePlan, new: TablePlan, may_hold_null: Callable[[str], bool]) -> None:
    """Raise ChangeRefused unless every row of `old` is, as it stands, a row of `new`."""
    before, after = _by_name(old), _by_name(new)
    or_start_again = (
        "declare a new table and fill it from this one, "
        f"or drop its rows with `headrace table reset {old.name}`."
    )
    for key, column in before.items():
        if key not in after:
            raise ChangeRefused(
                f"Removing the column {column.name} from {old.name} would lose its values.",
                f"Keep the column (a run may leave an optional one out), {or_start_again}",
            )
        if not can_widen(parse_type(column.type), parse_type(after[key].type)):
            raise ChangeRefused(
                f"The column {column.name} of {old.name} holds {column.type} values, "
                f"which cannot be read as {after[key].type}.",
                f"Keep the type and add a column of the new one, {or_start_again}",
            )
    for key, column in after.items():
        if column.required and key not in before:
            raise ChangeRefused(
                f"The rows in {old.name} have no value for the new required column {column.name}.",
                "Add it as optional, fill it with a run, and then make it required.",
            )
        if column.required and not before[key].required and may_hold_null(before[key].name):
            raise ChangeRefused(
                f"The column {column.name} of {old.name} may hold NULL, so it cannot become required.",
                f"Leave it optional until a run has filled it, {or_start_again}",
            )


def fitting_both(
    table: TablePlan,
    result: Sequence[Column],
    holds_only_null: Callable[[str], bool],
    *,
    widens_to_double: bool = False,
) -> tuple[Column, ...]:
    """The columns of a table that nobody declared, retyped where an earlier result said too little."""
    given = {column.name.lower(): column.type for column in result}
    columns = []
    for column in table.columns:
        kind = given.get(column.name.lower(), column.type)
        is_widened = widens_to_double and kind == "double" and column.type in _WHOLE_NUMBERS
        if kind != column.type and not is_widened and not holds_only_null(column.name):
            kind = str(_wider(parse_type(column.type), parse_type(kind)))
        columns.append(column.model_copy(update={"type": kind}))
    return tuple(columns)


def _wider(old: ColumnType, new: ColumnType) -> ColumnType:
    if new == Primitive("integer"):
        new = _INTEGER_AS_DECIMAL
    if isinstance(old, DecimalType) and isinstance(new, DecimalType):
        scale = max(old.scale, new.scale)
        whole_digits = max(old.precision - old.scale, new.precision - new.scale)
        if old.precision - old.scale + scale <= _MOST_DIGITS:
            return DecimalType(min(whole_digits + scale, _MOST_DIGITS), scale)
    return old


def describe_changes(old: TablePlan | None, new: TablePlan) -> tuple[str, ...]:
    if old is None:
        return (f"Created {new.name}.",)
    return tuple(f"{new.name}: {change}." for change in _changes(old, new))


def _changes(old: TablePlan, new: TablePlan) -> Iterator[str]:
    before, after = _by_name(old), _by_name(new)
    yield from (f"removed the column {column.name}" for key, column in before.items() if key not in after)
    for key, column in after.items():
        if key in before:
            yield from _column_changes(before[key], column)
        else:
            yield f"added the column {column.name} ({column.type})"
    if [key for key in before if key in after] != [key for key in after if key in before]:
        yield "reordered the columns"
    if old.partition_by != new.partition_by:
        fields = [
            field.column if field.transform == "identity" else f"{field.transform}({field.column})"
            for field in new.partition_by
        ]
        yield f"new rows are partitioned by {', '.join(fields) or 'nothing'}"
    if old.sort_by != new.sort_by:
        yield f"new rows are sorted by {', '.join(new.sort_by) or 'nothing'}"
    if old.description != new.description:
        yield "changed the description"


def _column_changes(old: Column, new: Column) -> Iterator[str]:
    if old.name != new.name:
        yield f"renamed {old.name} to {new.name}"
    if parse_type(old.type) != parse_type(new.type):
        yield f"changed {new.name} from {old.type} to {new.type}"
    if old.required != new.required:
        yield f"made {new.name} {'required' if new.required else 'optional'}"
    if old.description != new.description:
        yield f"changed the description of {new.name}"


def _by_name(plan: TablePlan) -> dict[str, Column]:
    return {column.name.lower(): column for column in plan.columns}
