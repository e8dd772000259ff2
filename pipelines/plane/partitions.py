"""A run's partition, in the terms of one table's column."""

from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import Slice
from pipelines.plane.orders import BoundValue, PartitionOrder, VariableType
from pipelines.spec.plans import Column, TablePlan

_VARIABLE_TYPES: dict[str, VariableType] = {
    "date": "date",
    "timestamp": "local_timestamp",
    "timestamptz": "timestamp",
}


def slice_of(partition: PartitionOrder, table: TablePlan) -> Slice:
    column = _column(partition, table)
    if column is None:
        wanted = f"no column {partition.column}" if partition.column else "no partitionBy column"
        raise TaskFailed(
            "missing_column", f"{table.name} has {wanted} to tell its partitions apart. Add one."
        )
    if not partition.start or not partition.end:
        return Slice(column, partition.key)
    if column.type not in _VARIABLE_TYPES or (column.type == "date" and _is_hourly(partition)):
        raise TaskFailed(
            "bad_value",
            f"The partition column {column.name} is {column.type}. Cast it to a date or a timestamp.",
        )
    start, end = (_spelled(bound, partition, column.type) for bound in (partition.start, partition.end))
    return Slice(column, partition.key, start, end)


def variables_of(partition: PartitionOrder, table: TablePlan | None) -> tuple[BoundValue, ...]:
    """`table` is None when the result is about to create it, and so its column's type is not yet known."""
    key = BoundValue(name="rl_partition_key", type="string", value=partition.key)
    if not partition.start or not partition.end:
        return (key,)
    column = _column(partition, table) if table else None
    if column and column.type in _VARIABLE_TYPES:
        kind = column.type
    else:
        kind = "timestamptz" if _is_hourly(partition) else "date"
    bounds = {"rl_partition_start": partition.start, "rl_partition_end": partition.end}
    return key, *(
        BoundValue(name=name, type=_VARIABLE_TYPES[kind], value=_spelled(bound, partition, kind))
        for name, bound in bounds.items()
    )


def _column(partition: PartitionOrder, table: TablePlan) -> Column | None:
    name = partition.column or (table.partition_by[0].column if table.partition_by else "")
    return table.column(name)


def _is_hourly(partition: PartitionOrder) -> bool:
    return any(bound and bound.time() != time() for bound in (partition.start, partition.end))


def _spelled(clock: datetime, partition: PartitionOrder, column_type: str) -> str:
    if column_type == "timestamptz":
        return clock.replace(tzinfo=ZoneInfo(partition.timezone)).astimezone(UTC).isoformat()
    return (clock.date() if column_type == "date" else clock).isoformat()
