"""How a table in the lake differs from its declaration, and undoing as much of that as loses nothing."""

from dataclasses import dataclass

from pipelines.plane import evolution, lakehouse
from pipelines.plane.failures import ChangeRefused, LakeUnavailable, TaskFailed
from pipelines.plane.formats import open_catalog
from pipelines.plane.orders import Lake
from pipelines.plane.retrying import until_decided
from pipelines.plane.storage import open_storage
from pipelines.spec.plans import Column, TablePlan

DROPPED = "Dropped the table."


@dataclass(frozen=True)
class Correction:
    changes: tuple[str, ...] = ()
    obstacle: str = ""  # why the rest was left, with the remedy


def drift_of(lake: Lake, plan: TablePlan) -> list[str]:
    """What was done to the table, as sentences. Raises LakeUnavailable or OSError if that cannot be told."""
    try:
        format = lakehouse.format_of(lake, plan.name)
        if format != plan.format:
            return [f"Replaced the table with one in the format {format}." if format else DROPPED]
        if not (differences := lakehouse.differences(lake, plan)):
            return []
        # Those say what reconciling would do, which is the reverse of what happened.
        found = _as_found(lake, plan)
        changes = evolution.describe_changes(plan, found) if found else ()
    except LakeUnavailable:
        raise
    except TaskFailed as unreadable:
        return [unreadable.message]
    sentences = (change.removeprefix(f"{plan.name}: ") for change in changes or differences)
    return [sentence[0].upper() + sentence[1:] for sentence in sentences]


def correct(lake: Lake, plan: TablePlan) -> Correction:
    try:
        format = lakehouse.format_of(lake, plan.name)
        if not format:
            return _create_again(lake, plan)
        found = _as_found(lake, plan) if format == plan.format else None
        if found is None:
            return Correction(obstacle="A table's format cannot change. Drop it with the tool that made it.")
        target, obstacles = _nearest_without_loss(lake, found, plan)
        if not evolution.describe_changes(found, target):
            return Correction(obstacle=_with_remedy(obstacles, plan))
        return Correction(lakehouse.reconcile(lake, target), _with_remedy(obstacles, plan))
    except ChangeRefused as refused:
        return Correction(obstacle=_with_remedy([refused.message], plan))
    except LakeUnavailable:
        raise
    except TaskFailed:
        return Correction(obstacle="Headrace cannot read the table as it now is. Undo the change.")


def _as_found(lake: Lake, plan: TablePlan) -> TablePlan | None:
    layout = until_decided(lambda: open_catalog(lake, plan.format).load(plan.name)).layout
    return layout.plan if layout else None


def _create_again(lake: Lake, plan: TablePlan) -> Correction:
    storage = open_storage(lake)
    # A new table would take the same folder, and upkeep would then delete the old rows as orphans.
    if any(url.endswith(".parquet") for url in storage.files_under(storage.url("tables", plan.name))):
        return Correction(
            obstacle="Its data files are still in the lake, and creating it again would lose them. Register "
            f"it in the catalog again, or start it empty with `headrace table reset {plan.name}`."
        )
    return Correction(lakehouse.reconcile(lake, plan))


def _nearest_without_loss(lake: Lake, found: TablePlan, plan: TablePlan) -> tuple[TablePlan, list[str]]:
    """The declaration, except where the table's rows could not survive it; and why not there."""
    if not _loss(lake, plan):
        return plan, []
    declared, present = _by_name(plan), _by_name(found)
    may_be_renamed = bool(present.keys() - declared.keys())
    columns, obstacles = [], []
    for key in declared | present:
        wanted, held = declared.get(key), present.get(key)
        loss = ""
        if held is None and may_be_renamed:
            loss = f"The column {declared[key].name} may have been renamed, and a new one would be all NULL."
        elif wanted != held:
            only_this = (present | {key: wanted}).values()
            loss = _loss(lake, found.model_copy(update={"columns": tuple(filter(None, only_this))}))
        if loss:
            obstacles.append(loss)
        if column := held if loss else wanted:
            columns.append(column)
    arranged_by = {*(field.column for field in plan.partition_by), *plan.sort_by}
    as_declared = {column.name for column in columns if column in plan.columns}
    kept = (
        {} if arranged_by <= as_declared else {"partition_by": found.partition_by, "sort_by": found.sort_by}
    )
    return plan.model_copy(update={"columns": tuple(columns), **kept}), obstacles


def _loss(lake: Lake, plan: TablePlan) -> str:
    try:
        lakehouse.check_change(lake, plan)
    except ChangeRefused as refused:
        return refused.message
    return ""


def _with_remedy(obstacles: list[str], plan: TablePlan) -> str:
    remedy = (
        f"Declare the table as it is, undo the change, or empty it with `headrace table reset {plan.name}`."
    )
    return " ".join([*obstacles, remedy]) if obstacles else ""


def _by_name(plan: TablePlan) -> dict[str, Column]:
    return {column.name.lower(): column for column in plan.columns}
