"""The ways in which an asset's result is written to its table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Materialization:
    operation_classes: tuple[str, ...]  # those that agree with it, the default first
    needs_key: bool = False
    takes_order: bool = False


MATERIALIZATIONS = {
    "snapshot": Materialization(("OVERWRITE", "CTAS")),
    "append": Materialization(("INSERT",)),
    "merge": Materialization(("MERGE", "UPDATE"), needs_key=True, takes_order=True),
    "scd1": Materialization(("MERGE", "UPDATE", "DELETE"), needs_key=True, takes_order=True),
    "scd2": Materialization(("MERGE", "UPDATE"), needs_key=True, takes_order=True),
    "delete_insert": Materialization(("MERGE", "DELETE"), needs_key=True),
    "partition_overwrite": Materialization(("PARTITION_OVERWRITE",)),
}
