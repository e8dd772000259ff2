"""One transaction on one table, on condition that the table is still as it was loaded."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.formats.contract import Conflict, StagedFile
from pipelines.plane.formats.ducklake import layouts, metadata
from pipelines.plane.formats.ducklake.databases import CatalogDatabase
from pipelines.plane.formats.ducklake.metadata import RECORDS, Record, Stored, StoredFile
from pipelines.plane.formats.ducklake.sessions import Session, listed, open_session
from pipelines.spec.plans import TablePlan


class Transaction:
    def __init__(self, session: Session, stored: Stored, snapshot: int) -> None:
        self.session = session
        self._stored = stored
        self._snapshot = snapshot
        self._schema, _, self._name = stored.name.rpartition(".")
        self.table = session.qualified(self._schema, self._name)

    def create(self, plan: TablePlan) -> None:
        """In place of the table, if there is one. Earlier snapshots still have that."""
        if self._stored.table_id is None:
            self.session.run(f"CREATE SCHEMA IF NOT EXISTS {self.session.qualified(self._schema)}")
        else:
            self.session.run(f"DROP TABLE {self.table}")
        for statement in layouts.creation(plan):
            self.define(statement)

    def define(self, statement: str) -> None:
        """Run one of `layouts`' statements, which name the table without its catalog."""
        self.session.run(f"USE {self.session.qualified(self._schema)}; {statement}")

    def remove(self, files: Sequence[StoredFile] | None) -> None:
        """None is every row. DuckLake drops a file once all of its rows are deleted."""
        if files is None:
            self.session.run(f"DELETE FROM {self.table}")
        elif files:
            [(deleted,)] = self.session.run(f"DELETE FROM {self.table} WHERE {self._is_in(files)}")
            if deleted != sum(file.rows for file in files):
                raise LookupError(f"The files of {self._stored.name} do not hold the rows recorded for them")

    def add(self, files: Sequence[StagedFile]) -> None:
        if files:
            addresses = [self.session.database.storage.address(file.url) for file in files]
            # A quarantine may have gained a column since its rows were staged.
            self.session.run(
                f"CALL ducklake_add_data_files({listed([self.session.alias, self._name])}, "
                f"[{listed(addresses)}], "
                f"schema => {literal(self._schema)}, hive_partitioning => false, allow_missing => true)"
            )

    def commit(self, record: Record, message: str, **notes: Any) -> None:
        session, stored = self.session, self._stored
        records, text = session.qualified(RECORDS, stored.name), literal(record.as_text())
        if stored.record:
            session.run(f"UPDATE {records} SET record = {text}")
        else:
            session.run(
                f"CREATE OR REPLACE TABLE {records} (record VARCHAR); INSERT INTO {records} VALUES ({text})"
            )
        # PostgreSQL's trigger reads `after` and `tables`.
        tables = f"{stored.table_id or 'none'}|{stored.record_table_id or 'none'}"
        extra = json.dumps({"commit": record.commit_id, **notes, "after": self._snapshot, "tables": tables})
        arguments = listed([session.alias, "headrace", f"{message} {stored.name}"])
        session.run(f"CALL ducklake_set_commit_message({arguments}, extra_info => {literal(extra)})")
        session.is_committing = True
        session.run("COMMIT")

    def _is_in(self, files: Sequence[StoredFile]) -> str:
        if "filename" not in _column_names(self._stored):
            return (
                f"filename IN ({listed([self.session.database.storage.address(file.url) for file in files])})"
            )
        return " OR ".join(
            f"rowid BETWEEN {file.first_row_id} AND {(file.first_row_id or 0) + file.rows - 1}"
            for file in files
        )


def can_tell_files_apart(stored: Stored) -> bool:
    """A column called filename or rowid hides DuckLake's own."""
    names = _column_names(stored)
    return "filename" not in names or (
        "rowid" not in names and all(file.first_row_id is not None for file in stored.rows.files)
    )


@contextmanager
def transaction(database: CatalogDatabase, stored: Stored) -> Iterator[Transaction]:
    """Raises Conflict if the table has changed. One that changes later makes `commit` fail."""
    if stored.record is None:
        _prepare(database)
    with database.turn(), open_session(database) as session:
        session.run("BEGIN")
        [(snapshot,)] = session.run(f"FROM ducklake_current_snapshot({literal(session.alias)})")
        # After the transaction has its snapshot, so that no commit can fall between the two checks.
        with session.beside() as other:
            is_latest = metadata.head(other) == (stored.snapshot, stored.lake_id)
            if not is_latest and metadata.read(other, stored.name) != stored:
                raise Conflict
        yield Transaction(session, stored, snapshot)


def _prepare(database: CatalogDatabase) -> None:
    """Create the DuckLake, or finish what a killed process began."""
    if database.identity():
        with open_session(database) as session:
            if _is_prepared(session):
                return
    with database.creating(), open_session(database) as session:
        if not _is_prepared(session):
            session.run(f"CREATE SCHEMA IF NOT EXISTS {session.qualified(RECORDS)}")
            # A record then lives in the catalog, and is as durable as its commit.
            session.run(
                f"CALL ducklake_set_option({literal(session.alias)}, 'data_inlining_row_limit', 10, "
                f"schema => {literal(RECORDS)})"
            )


def _is_prepared(session: Session) -> bool:
    return bool(
        session.ask(
            "SELECT key FROM {catalog}ducklake_metadata "
            "JOIN {catalog}ducklake_schema ON scope_id = schema_id "
            f"WHERE scope = 'schema' AND schema_name = {literal(RECORDS)} AND end_snapshot IS NULL"
        )
    )


def _column_names(stored: Stored) -> set[str]:
    return {column.name.lower() for column in stored.columns if column.parent is None}
