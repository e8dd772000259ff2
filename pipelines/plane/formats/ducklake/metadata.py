"""A table as the catalog has it now, read from the tables of DuckLake's specification.

The extension can list a table's files, but not say whether they alone are its rows.
"""

import re
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.formats.ducklake.sessions import Session
from pipelines.plane.orders import Receipt
from pipelines.spec.plans import Frozen, TablePlan

RECORDS = "_headrace"  # a schema with a one-row table for each of the lake's. No layer can have this name
_HEAD = (
    "SELECT (SELECT max(snapshot_id) FROM {catalog}ducklake_snapshot), "
    "(SELECT CAST(schema_uuid AS TEXT) FROM {catalog}ducklake_schema ORDER BY schema_id LIMIT 1)"
)
_TABLES = (
    "FROM {catalog}ducklake_table AS t JOIN {catalog}ducklake_schema AS s USING (schema_id) "
    "WHERE t.end_snapshot IS NULL AND s.end_snapshot IS NULL"
)


class Record(Frozen):
    """Headrace's own row about a table. Every commit rewrites it, so that any two of them conflict."""

    commit_id: str = ""
    markers: dict[str, Receipt] = {}
    bookmarks: dict[str, str] = {}
    plan: TablePlan | None = None  # for what DuckLake cannot hold or change
    required_here: tuple[str, ...] = ()  # columns to which DuckLake would not add NOT NULL
    is_declared: bool = False
    written_at: datetime | None = None
    run_id: str = ""

    def renewed(self, **changes: Any) -> "Record":
        return self.model_copy(update={"commit_id": uuid.uuid4().hex[:16], **changes})

    def as_text(self) -> str:
        # The extension fills in placeholders, such as {SNAPSHOT_ID}, even inside a value.
        return re.sub(r"\{(?=[A-Z])", r"\\u007b", self.model_dump_json(exclude_defaults=True))


@dataclass(frozen=True)
class StoredColumn:
    """Or a field, element, key or value of one."""

    number: int
    parent: int | None
    name: str
    type: str
    is_nullable: bool
    description: str


@dataclass(frozen=True)
class StoredFile:
    number: int
    url: str
    rows: int
    size_bytes: int
    first_row_id: int | None  # None if the file may hold row ids of its own


@dataclass(frozen=True)
class Rows:
    files: tuple[StoredFile, ...] = ()
    count: int = 0
    # All that stands between the files and the rows: deletes, inlined rows, and files of an earlier shape.
    amendments: tuple[object, ...] = ()


@dataclass(frozen=True)
class Stored:
    """Two are equal if nothing about this table has changed between them."""

    name: str
    lake_id: str = field(default="", compare=False)
    snapshot: int = field(default=0, compare=False)
    table_id: int | None = None
    record_table_id: int | None = None
    record: Record | None = None
    columns: tuple[StoredColumn, ...] = ()
    description: str = ""
    is_partitioned: bool = False  # by DuckLake itself
    rows: Rows = Rows()


def head(session: Session) -> tuple[int, str]:
    """The latest snapshot, and what tells this DuckLake from an earlier one in its place."""
    [(snapshot, lake_id)] = session.ask(_HEAD)
    session.expect_lake(lake_id)
    return int(snapshot), lake_id


def table_names(session: Session) -> list[str]:
    return [
        f"{schema}.{table}".lower()
        for schema, table in session.ask(f"SELECT schema_name, table_name {_TABLES}")
    ]


def read(session: Session, name: str) -> Stored:
    session.run("BEGIN")
    stored = _read(session, name)
    session.run("ROLLBACK")
    return stored


def url_of(session: Session, *paths: tuple[str, Any]) -> str:
    """Each path comes with whether it is relative to the one before."""
    storage, address = session.database.storage, session.database.data_path
    for path, is_relative in paths:
        address = address + path if _flag(is_relative) else path
    return (
        address
        if "://" in address
        else storage.root_url.removesuffix(storage.address(storage.root_url)) + address
    )


def _read(session: Session, name: str) -> Stored:
    snapshot, lake_id = head(session)
    found = {
        schema == RECORDS: (int(table_id), paths)
        for schema, table_id, *paths in session.ask(
            "SELECT schema_name, table_id, s.path AS schema_path, s.path_is_relative AS schema_is_relative, "
            f"t.path, t.path_is_relative {_TABLES} "
            "AND lower(schema_name || '.' || table_name) "
            f"IN ({literal(name)}, {literal(f'{RECORDS}.{name}')})"
        )
    }
    record_table_id = found[True][0] if True in found else None
    record = _record(session, name, record_table_id, snapshot) if record_table_id else None
    if False not in found:
        return Stored(name, lake_id, snapshot, None, record_table_id, record)
    table_id, paths = found[False]
    [(description, partition_columns)] = session.ask(
        f"SELECT (SELECT value FROM {{catalog}}ducklake_tag WHERE object_id = {table_id} "
        "AND key = 'comment' AND end_snapshot IS NULL), "
        "(SELECT count(*) FROM {catalog}ducklake_partition_info AS p "
        "JOIN {catalog}ducklake_partition_column USING (partition_id) "
        f"WHERE p.table_id = {table_id} AND end_snapshot IS NULL)"
    )
    columns, reshaped_at = _columns(session, table_id)
    rows = _rows(session, table_id, [(paths[0], paths[1]), (paths[2], paths[3])], reshaped_at)
    is_partitioned = _flag(partition_columns)
    return Stored(
        name,
        lake_id,
        snapshot,
        table_id,
        record_table_id,
        record,
        columns,
        description or "",
        is_partitioned,
        rows,
    )


def inlined_tables(session: Session, table_id: int) -> list[str]:
    query = f"SELECT table_name FROM {{catalog}}ducklake_inlined_data_tables WHERE table_id = {table_id}"
    return [f"{{catalog}}{identifier(name)}" for (name,) in session.ask(query)]


def _record(session: Session, name: str, table_id: int, snapshot: int) -> Record | None:
    rows = [
        row
        for inlined in inlined_tables(session, table_id)
        for row in session.ask(f"SELECT record FROM {inlined} WHERE end_snapshot IS NULL")
    ]
    # Another tool's CHECKPOINT moves the row to a file.
    rows = rows or session.run(
        f"SELECT record FROM {session.qualified(RECORDS, name)} AT (VERSION => {snapshot})"
    )
    return Record.model_validate_json(rows[0][0]) if rows else None


def _columns(session: Session, table_id: int) -> tuple[tuple[StoredColumn, ...], int]:
    """With the first snapshot whose files can be read by the columns' present names."""
    history = session.ask(
        "SELECT column_id, parent_column, column_name, column_type, nulls_allowed, "
        "(SELECT value FROM {catalog}ducklake_column_tag AS tag WHERE tag.table_id = c.table_id "
        "AND tag.column_id = c.column_id AND key = 'comment' AND tag.end_snapshot IS NULL), "
        f"initial_default, begin_snapshot, end_snapshot FROM {{catalog}}ducklake_column AS c "
        f"WHERE table_id = {table_id} ORDER BY column_order"
    )
    columns = tuple(
        StoredColumn(int(number), _number(parent), name, kind, _flag(is_nullable), description or "")
        for number, parent, name, kind, is_nullable, description, *_, ended in history
        if ended is None
    )
    names = {(column.number, column.name.lower()) for column in columns}
    reshaped_at = 0
    for number, _, name, *_, initial_default, began, ended in history:
        if (int(number), name.lower()) not in names:
            reshaped_at = max(reshaped_at, int(ended))
        elif initial_default is not None:
            reshaped_at = max(reshaped_at, int(began))
    return columns, reshaped_at


def _rows(session: Session, table_id: int, folder: list[tuple[str, Any]], reshaped_at: int) -> Rows:
    listed = session.ask(
        "SELECT data_file_id, f.path, f.path_is_relative, record_count, f.file_size_bytes, "
        "CASE WHEN mapping_id IS NOT NULL THEN row_id_start END AS first_row_id, delete_count, "
        f"CASE WHEN f.begin_snapshot < {reshaped_at} OR f.encryption_key IS NOT NULL "
        "OR file_format <> 'parquet' "
        "OR mapping_id IN (SELECT mapping_id FROM {catalog}ducklake_name_mapping WHERE is_partition) "
        "THEN 1 ELSE 0 END AS is_unusual FROM {catalog}ducklake_data_file AS f LEFT JOIN "
        "(SELECT data_file_id, delete_count FROM {catalog}ducklake_delete_file "
        f"WHERE table_id = {table_id} AND end_snapshot IS NULL) AS deletes USING (data_file_id) "
        f"WHERE table_id = {table_id} AND end_snapshot IS NULL ORDER BY data_file_id"
    )
    files = []
    amendments: list[tuple[Any, ...]] = []  # each begins with the rows that it adds
    for number, path, is_relative, rows, size_bytes, first_row_id, deleted, is_unusual in listed:
        url = url_of(session, *folder, (path, is_relative))
        files.append(StoredFile(int(number), url, int(rows), int(size_bytes), _number(first_row_id)))
        if deleted is not None or _flag(is_unusual):
            amendments.append((-int(deleted or 0), number))
    counts = [
        f"SELECT count(*), max(begin_snapshot) FROM {inlined} WHERE end_snapshot IS NULL"
        for inlined in inlined_tables(session, table_id)
    ]
    deletes = f"ducklake_inlined_delete_{table_id}"
    if session.ask(session.database.has_table(deletes)):
        counts.append(
            f"SELECT -count(*), max(begin_snapshot) FROM {{catalog}}{deletes} "
            "WHERE file_id IN (SELECT data_file_id "
            f"FROM {{catalog}}ducklake_data_file WHERE table_id = {table_id} AND end_snapshot IS NULL)"
        )
    for query in counts:
        amendments += [(int(count), latest) for count, latest in session.ask(query) if int(count)]
    count = sum(file.rows for file in files) + sum(added for added, _ in amendments)
    return Rows(tuple(files), count, tuple(amendments))


def _flag(value: Any) -> bool:
    return bool(int(value or 0))


def _number(value: Any) -> int | None:
    return None if value is None else int(value)
