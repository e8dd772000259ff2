"""What the control plane asks of a lake without a runner. Safe to call from any thread.

Each function raises LakeUnavailable if the catalog stays locked or out of reach.
"""

from pipelines.plane import data_files, evolution, formats, quarantine
from pipelines.plane.failures import ChangeRefused, LakeUnavailable, TableDamaged
from pipelines.plane.formats import find_table, open_catalog, table_names
from pipelines.plane.formats.contract import TableVersion
from pipelines.plane.loading import audit
from pipelines.plane.orders import Lake, Receipt, TableState
from pipelines.plane.retrying import until_decided
from pipelines.plane.storage import open_storage
from pipelines.spec.names import quarantine_of
from pipelines.spec.plans import TablePlan

__all__ = [
    "ChangeRefused",
    "LakeUnavailable",
    "TableDamaged",
    "check_change",
    "describe",
    "differences",
    "format_of",
    "list_tables",
    "reconcile",
    "release",
    "remove_unneeded_files",
    "reset",
    "settle",
    "store_file",
]


def settle(lake: Lake, table_name: str, task_id: str, format: str = "iceberg") -> Receipt | None:
    """Say whether a task's write landed. Revoke its lease first: then None means that it never will."""

    catalog = open_catalog(lake, format)

    def find_or_fence() -> Receipt | None:
        try:
            table = catalog.load(table_name)
        except TableDamaged:
            # Whatever the task wrote is gone with the rest.
            catalog.fence_damaged(table_name)
            return None
        if task_id in table.markers:
            return table.markers[task_id]
        table.fence()
        return None

    receipt = until_decided(find_or_fence)
    if receipt:
        quarantine.publish(catalog, table_name, task_id, receipt)
    if receipt and receipt.load:
        audit.publish(lake, catalog, table_name, task_id, receipt.load)
    return receipt


def reconcile(lake: Lake, plan: TablePlan) -> tuple[str, ...]:
    """Create the table or bring it in line with `plan`, and say what changed.

    Raises ChangeRefused or TableDamaged.
    """

    def apply() -> tuple[str, ...]:
        table = open_catalog(lake, plan.format).load(plan.name)
        if table.layout is None and not formats.format_of(lake, plan.name):
            _refuse_burial(lake, plan.name)
        changes = evolution.describe_changes(table.layout.plan if table.layout else None, plan)
        if changes or not (table.layout and table.layout.is_declared):
            _refuse_loss(table, plan)
            table.reshaped(plan, declared=True).save()
        return changes

    return until_decided(apply)


def release(lake: Lake, table_name: str) -> None:
    """Let runs decide the columns of a table that is no longer declared."""

    def apply() -> None:
        table = find_table(lake, table_name)
        if table.layout and table.layout.is_declared:
            table.reshaped(table.layout.plan, declared=False).save()

    until_decided(apply)


def reset(lake: Lake, table_name: str, plan: TablePlan | None) -> None:
    """Drop the table's rows, history and quarantine, and give it the declared shape if there is one."""

    catalog = open_catalog(lake, format_of(lake, table_name) or (plan.format if plan else "iceberg"))

    def empty(name: str, declared: TablePlan | None) -> None:
        try:
            table = catalog.load(name).emptied()
        except TableDamaged:
            catalog.drop_damaged(name)
            table = catalog.load(name).emptied()
        if shape := declared or (table.layout.plan if table.layout else None):
            table.reshaped(shape, declared=declared is not None).save()

    until_decided(lambda: empty(table_name, plan))
    until_decided(lambda: empty(quarantine_of(table_name), None))


def differences(lake: Lake, plan: TablePlan) -> tuple[str, ...]:
    """What `reconcile` would change."""
    table = until_decided(lambda: open_catalog(lake, plan.format).load(plan.name))
    return evolution.describe_changes(table.layout.plan if table.layout else None, plan)


def format_of(lake: Lake, table_name: str) -> str:
    """Empty if the lake has no such table."""
    return until_decided(lambda: formats.format_of(lake, table_name))


def remove_unneeded_files(lake: Lake, table_name: str, *, now: float, older_than: float) -> int:
    """Delete the files of expired snapshots, and those from before `older_than` that were never committed."""
    catalog = open_catalog(lake, format_of(lake, table_name) or "iceberg")
    try:
        retired = 0
        while count := until_decided(lambda: catalog.remove_retired_files(table_name, now=now)):
            retired += count
        return retired + until_decided(lambda: catalog.remove_orphan_files(table_name, older_than=older_than))
    except TableDamaged:
        return 0  # what is left of it may be needed to put it right


def check_change(lake: Lake, plan: TablePlan) -> None:
    """Raise what `reconcile` would."""
    _refuse_loss(until_decided(lambda: open_catalog(lake, plan.format).load(plan.name)), plan)


def store_file(lake: Lake, content: bytes) -> str:
    """Keep a file for runners to read, and return its SHA-256."""
    return data_files.store(open_storage(lake), content)


def describe(lake: Lake, table_name: str) -> TableState | None:
    table = until_decided(lambda: find_table(lake, table_name))
    return table.state() if table.layout else None


def list_tables(lake: Lake) -> list[str]:
    return until_decided(lambda: table_names(lake))


def _refuse_burial(lake: Lake, table_name: str) -> None:
    """A new table would take a dropped one's folder, and upkeep would then delete its rows as orphans."""
    storage = open_storage(lake)
    if all(storage.names_in(storage.url("tables", table_name, part)) for part in ("metadata", "data")):
        raise ChangeRefused(
            f"{table_name} is not in the catalog, but its files are still in the lake.",
            f"Register it in the catalog again, or start it empty with `headrace table reset {table_name}`.",
        )


def _refuse_loss(table: TableVersion, plan: TablePlan) -> None:
    if table.layout and not table.scan().is_empty:
        evolution.refuse_loss(table.layout.plan, plan, table.may_hold_null)
