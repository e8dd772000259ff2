"""Adding a load's records to the audit tables.

As with a quarantine, the files are written before the task commits, its marker names them, and they join
their tables only once that commit has landed.
"""

import uuid

from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import Catalog, StagedFile, Write
from pipelines.plane.orders import Lake, LoadRecord
from pipelines.plane.retrying import until_decided


def discard(lake: Lake, record: LoadRecord) -> None:
    """For a write that is known not to have landed."""
    urls = (url for files in record.audit_files.values() for url, _, _ in files)
    open_catalog(lake).storage.delete(urls)


def publish(lake: Lake, catalog: Catalog, table_name: str, task_id: str, record: LoadRecord) -> None:
    """Add what a landed write recorded, once, however many try. `catalog` is the loaded table's."""
    for name in record.audit_files:
        _add(lake, name, catalog, table_name, task_id, record)


def publish_alone(lake: Lake, catalog: Catalog, table_name: str, record: LoadRecord) -> None:
    """For a load that had nothing to write to its table."""
    for name in record.audit_files:
        _add(lake, name, catalog, table_name, None, record)


def _add(
    lake: Lake, name: str, catalog: Catalog, table_name: str, task_id: str | None, record: LoadRecord
) -> None:
    files = tuple(StagedFile(*file) for file in record.audit_files[name])
    prefix = f"{table_name}/"  # every load shares these tables, and prunes only its own table's markers
    marker = prefix + (task_id or uuid.uuid4().hex)

    def commit() -> None:
        # In this order, for the reason that `quarantine.publish` gives.
        audit = open_catalog(lake).load(name)
        unfinished = {prefix + task for task in catalog.load(table_name).markers}
        if marker not in audit.markers and (task_id is None or marker in unfinished):
            finished = {key for key in audit.markers if key.startswith(prefix)} - unfinished
            write = Write(marker, record.run_id, sum(file.rows for file in files), files, replaces=False)
            audit.write(write, forget=tuple(finished))

    until_decided(commit)
