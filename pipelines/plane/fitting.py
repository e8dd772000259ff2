"""A result's columns, matched by name to those of its table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pipelines.plane.engines.contract import Query, aliased
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Layout, Slice
from pipelines.spec.plans import AssetPlan, Column, TablePlan
from pipelines.spec.suggestions import did_you_mean

DELETED = "is_deleted"  # the alias of an scd1's deleteColumn
VALIDITY = ("valid_from", "valid_to")

_NO_HEADER = "read_csv gives that name to a column with no header, as when lines end in a separator. "


@dataclass(frozen=True)
class Target:
    asset: AssetPlan
    layout: Layout  # the table as it is now
    declared: TablePlan | None  # the table as the run's revision has it; None if nobody declared it
    partition: Slice | None  # the only rows that a snapshot replaces
    shows_values: bool  # any value in the result may be a parameter's, or be made from one

    @property
    def columns(self) -> dict[str, Column]:
        return aliased(self.layout.plan.columns)

    @property
    def replaces_all(self) -> bool:
        return self.asset.materialization == "snapshot" and not self.partition

    @property
    def keys(self) -> list[str]:
        return [self.alias(name) for name in self.asset.unique_key]

    @property
    def carried(self) -> list[str]:
        """What each row of the result has on its way to the table."""
        return [*self.columns, *([DELETED] if self.asset.delete_column else [])]

    def alias(self, name: str) -> str:
        for alias, column in self.columns.items():
            if column.name.lower() == name.lower():
                return alias
        raise TaskFailed("missing_column", f"{self.asset.name} has no column {name}. Name one of its own.")


def refuse_repeated_names(names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise TaskFailed("duplicate_column", f"The result has two columns named {name}. Rename one.")
        seen.add(name.lower())


def fitted(query: Query, target: Target) -> str:
    """A SELECT of the result, with the target's `carried` columns."""
    _refuse_unknown(query.names, target)
    _refuse_missing(query.names, target)
    columns = target.columns
    if target.asset.delete_column:
        columns[DELETED] = Column(name=target.asset.delete_column, type="boolean")
    return query.result(columns, rounds_decimals=target.declared is not None)


def enforced(query: Query, rows: str, target: Target) -> str:
    """The same rows, which fail the task at a NULL in a required column or a row of another partition."""
    values = {alias: alias for alias in target.carried}
    for name in _required(target):
        alias = target.alias(name)
        message = query.literal(f"The column {name} is required, and the result has a NULL in it.")
        # A row that only says "delete this key" need not have the rest.
        is_fine = f"{alias} IS NOT NULL" + (f" OR {DELETED}" if DELETED in values else "")
        refusal = query.failure("null_in_required_column", message)
        values[alias] = f"CASE WHEN {is_fine} THEN {alias} ELSE {refusal} END"
    if partition := target.partition:
        alias = target.alias(partition.column.name)
        shown = f" || ' ' || {as_text(alias)} || ','" if target.shows_values else ""
        rest = f" outside partition {partition.key}. Filter the SQL by the rl_partition_ variables."
        message = f"{query.literal(f'In one row {partition.column.name} is')}{shown} || {query.literal(rest)}"
        refusal = query.failure("outside_partition", message)
        values[alias] = f"CASE WHEN {is_inside(query, target)} THEN {values[alias]} ELSE {refusal} END"
    if all(value == alias for alias, value in values.items()):
        return rows
    listed = ", ".join(f"{value} AS {alias}" for alias, value in values.items())
    return f"SELECT {listed} FROM ({rows}) AS fitted"


def is_inside(query: Query, target: Target) -> str:
    """Whether a row belongs to the run's partition."""
    partition = target.partition
    assert partition
    alias = target.alias(partition.column.name)
    if not partition.start:
        return f"(CAST({alias} AS STRING) = {query.literal(partition.key)})"
    kind = query.type_name(partition.column.type)
    start, end = (f"CAST({query.literal(bound)} AS {kind})" for bound in (partition.start, partition.end))
    return f"({alias} >= {start} AND {alias} < {end})"


def as_text(value: str) -> str:
    """For a message."""
    return f"coalesce(left(CAST({value} AS STRING), 60), 'NULL')"


def _required(target: Target) -> list[str]:
    table = target.layout.plan
    declared = {column.name.lower() for column in (target.declared or table).columns if column.required}
    # An scd2 fills these in itself.
    own = VALIDITY if target.asset.materialization == "scd2" else ()
    return [
        column.name
        for column in table.columns
        if (column.required or column.name.lower() in declared) and column.name.lower() not in own
    ]


def _refuse_missing(names: Sequence[str], target: Target) -> None:
    asset = target.asset
    needed = [
        *((name, "is in uniqueKey") for name in asset.unique_key),
        (asset.order_by, "is its orderBy"),
        (asset.delete_column, "is its deleteColumn"),
        *((name, f"the check {check.name} reads") for check in asset.checks for name in check.columns),
        *((name, f"{asset.name} requires") for name in _required(target)),
    ]
    if asset.materialization == "partition_overwrite":
        needed += [(field.column, "is in partitionBy") for field in target.layout.plan.partition_by]
    given = {name.lower() for name in names}
    for name, why in needed:
        if name and name.lower() not in given:
            raise TaskFailed("missing_column", f"The result has no column {name}, which {why}.")


def _refuse_unknown(names: Sequence[str], target: Target) -> None:
    asset, table = target.asset, target.layout.plan
    declared = [column.name.lower() for column in (target.declared or table).columns]
    present = {column.name.lower() for column in table.columns}
    for name in names:
        if asset.materialization == "scd2" and name.lower() in set(VALIDITY) - {asset.order_by.lower()}:
            raise TaskFailed(
                "unknown_column",
                f"The result has a column {name}, which an scd2 fills in itself. Leave it out, "
                "and name the time of each change in orderBy.",
            )
        if name.lower() == asset.delete_column.lower():
            continue
        if name.lower() not in declared:
            remedy = (
                "declare it" if target.declared else f"start again with `headrace table reset {table.name}`"
            )
            hint = _NO_HEADER if re.fullmatch(r"column\d+", name) else did_you_mean(name.lower(), declared)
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
