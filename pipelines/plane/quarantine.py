"""Rows that failed a check, kept in a table beside their own.

Their files are written before the task commits, and its marker names them. They join the quarantine table
only once that commit has landed: by the writer's hand, or by its rescuer's.
"""

from datetime import UTC, datetime
from itertools import count

from pipelines.plane.engines.contract import Query, aliased
from pipelines.plane.evolution import can_widen
from pipelines.plane.fitting import Target
from pipelines.plane.formats.contract import Catalog, Layout, StagedFile, Write
from pipelines.plane.orders import Receipt
from pipelines.plane.retrying import until_decided
from pipelines.spec.column_types import parse_type
from pipelines.spec.names import quarantine_of
from pipelines.spec.plans import Column, TablePlan

_OWN_COLUMNS = (
    Column(name="_check", type="string", description="The checks that the row failed"),
    Column(name="_run_id", type="string"),
    Column(name="_quarantined_at", type="timestamptz"),
)


def stage(
    query: Query, catalog: Catalog, target: Target, failing_rows: str, run_id: str
) -> tuple[StagedFile, ...]:
    layout, names = until_decided(lambda: _make_room(catalog, target))
    now = f"'{datetime.now(UTC).replace(tzinfo=None)}'"
    own = zip(_OWN_COLUMNS, ("failed_checks", query.literal(run_id), now), strict=True)
    values = {column.name: value for column, value in own} | {name: alias for alias, name in names.items()}
    listed = ", ".join(
        f"CAST({values.get(column.name, 'NULL')} AS {query.type_name(column.type)}) AS {alias}"
        for alias, column in aliased(layout.plan.columns).items()
    )
    return query.write(f"SELECT {listed} FROM ({failing_rows}) AS failing", layout)


def publish(catalog: Catalog, table_name: str, task_id: str, receipt: Receipt) -> None:
    """Add the rows that a landed write set aside, once, however many try."""
    findings = receipt.findings
    if not findings or not findings.quarantine_files:
        return
    files = tuple(StagedFile(*file) for file in findings.quarantine_files)

    def commit() -> None:
        # In this order. The quarantine forgets a task only after its table has, so a task that it has
        # forgotten is never taken for one that it has yet to see.
        quarantine = catalog.load(quarantine_of(table_name))
        unfinished = catalog.load(table_name).markers
        if task_id in unfinished and task_id not in quarantine.markers and quarantine.layout:
            write = Write(task_id, findings.run_id, findings.quarantined_rows, files, replaces=False)
            quarantine.write(write, forget=tuple(set(quarantine.markers).difference(unfinished)))

    until_decided(commit)


def _make_room(catalog: Catalog, target: Target) -> tuple[Layout, dict[str, str]]:
    """The quarantine's layout, and its name for each of the target's columns. It never loses a column."""
    name = quarantine_of(target.asset.name)
    table = catalog.load(name)
    before = table.layout.plan.columns if table.layout else _OWN_COLUMNS
    columns = {column.name.lower(): column for column in before}
    taken = {column.name for column in _OWN_COLUMNS}
    names = {}
    for alias, column in target.columns.items():
        # A column whose type has changed goes beside its old self.
        for candidate in (column.name if number == 1 else f"{column.name}_{number}" for number in count(1)):
            old = columns.get(candidate.lower(), Column(name=candidate, type=column.type))
            if candidate.lower() not in taken and can_widen(parse_type(old.type), parse_type(column.type)):
                break
        columns[candidate.lower()] = old.model_copy(update={"type": column.type})
        taken.add(candidate.lower())
        names[alias] = old.name
    if table.layout is None or tuple(columns.values()) != before:
        table.reshaped(TablePlan(name=name, columns=tuple(columns.values())), declared=False).save()
        table = catalog.load(name)
    assert table.layout
    return table.layout, names
