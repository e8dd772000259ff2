"""A result's columns, matched by name to those of its table."""

import re
from collections.abc import Mapping, Sequence

from duckdb.sqltypes import DuckDBPyType

from pipelines.plane.engines.contract import Target
from pipelines.plane.engines.duckdb.casts import Caster, UnnameableField, natural_type
from pipelines.plane.engines.duckdb.errors import raise_in_sql
from pipelines.plane.engines.duckdb.spelling import literal, type_name
from pipelines.plane.failures import TaskFailed
from pipelines.spec.column_types import Primitive, parse_type
from pipelines.spec.plans import Column
from pipelines.spec.suggestions import did_you_mean

_NO_HEADER = "read_csv gives that name to a column with no header, as when lines end in a separator. "


def unstorable(column: str, kind: str) -> TaskFailed:
    return TaskFailed(
        "bad_value", f"The column {column} is {kind}, which no table can hold. Cast it in the SQL."
    )


class ResultColumns:
    """In generated SQL they go by position, so that no name of the user's can collide with one of ours."""

    def __init__(self, names: Sequence[str], types: Sequence[DuckDBPyType]) -> None:
        self._names = names
        self._types = types
        self._positions: dict[str, int] = {}
        for position, name in enumerate(names):
            if self._positions.setdefault(name.lower(), position) != position:
                raise TaskFailed("duplicate_column", f"The result has two columns named {name}. Rename one.")

    @property
    def aliases(self) -> str:
        return ", ".join(f"given_{position}" for position in range(len(self._names)))

    def as_table_columns(self) -> tuple[Column, ...]:
        columns = []
        for name, source in zip(self._names, self._types, strict=True):
            try:
                columns.append(Column(name=name, type=str(natural_type(source))))
            except UnnameableField as field:
                raise TaskFailed(
                    "bad_value",
                    f"The column {name} has the field '{field}', and a table's fields are named with "
                    "letters, digits and _. Rename it in the SQL, or keep the column as text with to_json().",
                ) from None
            except ValueError:
                raise unstorable(name, str(source)) from None
        return tuple(columns)

    def fitted_to(self, target: Target, respelled: Mapping[str, str], *, shows_values: bool) -> list[str]:
        """An expression for each of the table's columns, in its order."""
        table = target.layout.plan
        declared = target.declared or table
        self._refuse_unknown(target)
        for key in target.merge_key:
            if key.lower() not in self._positions:
                raise TaskFailed("missing_column", f"The result has no column {key}, which is in uniqueKey.")
        required = {column.name.lower() for column in (*table.columns, *declared.columns) if column.required}
        caster = Caster(
            rounds_decimals=target.declared is not None, shows_values=shows_values, respelled=respelled
        )
        return [
            self._fit(column, column.name.lower() in required, table.name, caster) for column in table.columns
        ]

    def _refuse_unknown(self, target: Target) -> None:
        table = target.layout.plan
        declared = [column.name.lower() for column in (target.declared or table).columns]
        present = {column.name.lower() for column in table.columns}
        for name in self._names:
            if name.lower() not in declared:
                remedy = (
                    "declare it"
                    if target.declared
                    else f"start again with `headrace table reset {table.name}`"
                )
                hint = (
                    _NO_HEADER if re.fullmatch(r"column\d+", name) else did_you_mean(name.lower(), declared)
                )
                raise TaskFailed(
                    "unknown_column",
                    f"The result has a column {name}, and {table.name} has none. "
                    f"{hint}Leave it out, or {remedy}.",
                )
            if name.lower() not in present:
                raise TaskFailed(
                    "unknown_column",
                    f"This run's revision declares the column {name}, but {table.name} does not have it now. "
                    "Sync the project, then start a new run.",
                )

    def _fit(self, column: Column, is_required: bool, table_name: str, caster: Caster) -> str:
        kind = parse_type(column.type)
        position = self._positions.get(column.name.lower())
        if position is None:
            if is_required:
                raise TaskFailed(
                    "missing_column", f"The result has no column {column.name}, which {table_name} requires."
                )
            return f"NULL::{type_name(kind)}"
        given = f"given_{position}"
        value = caster.cast(given, self._types[position], kind, column.name)
        if is_required:
            message = literal(f"The column {column.name} is required, and the result has a NULL in it.")
            refusal = raise_in_sql("null_in_required_column", message)
            value = f"CASE WHEN {given} IS NULL THEN {refusal} ELSE {value} END"
        # A collation from the user's SQL would make two different keys, or partitions, into one.
        collation = " COLLATE C" if kind == Primitive("string") else ""
        return f"CAST({value} AS {type_name(kind)}){collation}"
