"""What the control plane asks of a lake without a runner. Safe to call from any thread.

Each function raises LakeUnavailable if the catalog stays locked or out of reach.
"""

from pipelines.plane import data_files, evolution, quarantine
from pipelines.plane.failures import ChangeRefused, LakeUnavailable, TableDamaged
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import TableVersion
from pipelines.plane.orders import Lake, Receipt, TableState
from pipelines.plane.retrying import until_decided
from pipelines.plane.storage import open_storage
from pipelines.spec.plans import TablePlan

__all__ = [
    "ChangeRefused",
    "LakeUnavailable",
    "TableDamaged",
    "check_change",
    "describe",
    "list_tables",
    "reconcile",
    "release",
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
    return receipt


def reconcile(lake: Lake, plan: TablePlan) -> tuple[str, ...]:
    """Create the table or bring it in line with `plan`, and say what changed.

    Raises ChangeRefused or TableDamaged.
    """

    def apply() -> tuple[str, ...]:
        table = open_catalog(lake, plan.format).load(plan.name)
        changes = evolution.describe_changes(table.layout.plan if table.layout else None, plan)
        if changes or not (table.layout and table.layout.is_declared):
            _refuse_loss(table, plan)
            table.reshaped(plan, declared=True).save()
        return changes

    return until_decided(apply)


def release(lake: Lake, table_name: str) -> None:
    """Let runs decide the columns of a table that is no longer declared."""

    def apply() -> None:
        table = open_catalog(lake).load(table_name)
        if table.layout and table.layout.is_declared:
            table.reshaped(table.layout.plan, declared=False).save()

    until_decided(apply)


def reset(lake: Lake, table_name: str, plan: TablePlan | None) -> None:
    """Drop the table's rows and history, and give it the declared shape if there is one."""

    def apply() -> None:
        catalog = open_catalog(lake)
        try:
            table = catalog.load(table_name).emptied()
        except TableDamaged:
            catalog.drop_damaged(table_name)
            table = catalog.load(table_name).emptied()
        if shape := plan or (table.layout.plan if table.layout else None):
            table.reshaped(shape, declared=plan is not None).save()

    until_decided(apply)


def check_change(lake: Lake, plan: TablePlan) -> None:
    """Raise what `reconcile` would."""
    _refuse_loss(until_decided(lambda: open_catalog(lake, plan.format).load(plan.name)), plan)


def store_file(lake: Lake, content: bytes) -> str:
    """Keep a file for runners to read, and return its SHA-256."""
    return data_files.store(open_storage(lake), content)


def describe(lake: Lake, table_name: str) -> TableState | None:
    table = until_decided(lambda: open_catalog(lake).load(table_name))
    return table.state() if table.layout else None


def list_tables(lake: Lake) -> list[str]:
    return until_decided(lambda: open_catalog(lake).names())


def _refuse_loss(table: TableVersion, plan: TablePlan) -> None:
    if table.layout and table.scan().file_urls:
        evolution.refuse_loss(table.layout.plan, plan, table.may_hold_null)
