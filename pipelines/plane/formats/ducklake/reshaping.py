"""Changing the shape of a table that has rows, one step at a time.

No step loses anything, and the next reconciliation finishes what an interrupted one began.
"""

import duckdb

from pipelines.plane.formats.contract import Conflict
from pipelines.plane.formats.ducklake import layouts, metadata
from pipelines.plane.formats.ducklake.commits import transaction
from pipelines.plane.formats.ducklake.databases import CatalogDatabase
from pipelines.plane.formats.ducklake.metadata import Record, Stored
from pipelines.plane.formats.ducklake.sessions import open_session
from pipelines.spec.plans import TablePlan


def alter(database: CatalogDatabase, stored: Stored, old: TablePlan, record: Record) -> None:
    """`record` has the new plan, and is committed last."""
    new, before = record.plan, stored.record or Record()
    assert new

    def step(statement: str) -> bool:
        nonlocal stored
        renewed = before.renewed()
        with transaction(database, stored) as commit:
            try:
                commit.define(statement)
            except duckdb.CatalogException as refusal:
                if "Cannot SET NOT NULL" in str(refusal):
                    return False
                raise
            commit.commit(renewed, "Alter")
        with open_session(database) as session:
            altered = metadata.read(session, stored.name)
        # Whoever else has written since may have brought a NULL.
        if altered.record != renewed or altered.rows != stored.rows:
            raise Conflict
        stored = altered
        return True

    for alteration in layouts.alterations(old, new, required_here=before.required_here):
        step(alteration)
    required_here = []
    for column in new.columns:
        key, earlier = column.name.lower(), old.column(column.name)
        is_enforced = earlier and earlier.required and key not in before.required_here
        # DuckLake goes by its totals for the table, and has none for a column that was added later.
        if column.required and not is_enforced and not step(layouts.requirement(new, column)):
            required_here.append(key)
    with transaction(database, stored) as commit:
        commit.commit(record.renewed(required_here=tuple(required_here)), "Declare")
