"""Those of a DuckLake's snapshots that changed one table."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.formats.contract import DuckLakeSnapshot, Scan, TableVersion
from pipelines.plane.formats.ducklake import layouts
from pipelines.plane.formats.ducklake.metadata import StoredColumn
from pipelines.plane.formats.ducklake.sessions import open_session
from pipelines.plane.formats.ducklake.table import DuckLakeTable
from pipelines.plane.formats.history import Commit

_OUR_KINDS: dict[str, Any] = {"Write": "write", "Compact": "compaction", "Alter": "declaration"}
# By a word in the name that DuckLake gives a change. The first that matches counts.
_OTHER_KINDS: dict[str, Any] = {
    "compact": "compaction",
    "merge": "compaction",
    "rewrite": "compaction",
    "flush": "compaction",
    "insert": "write",
    "delete": "write",
    "alter": "declaration",
}


def commits_of(table: TableVersion) -> list[Commit]:
    assert isinstance(table, DuckLakeTable)
    name = table.stored.name
    with open_session(table.database) as session:
        # A write that replaces the table gives it a new id.
        lives = session.ask(f"SELECT table_id, t.begin_snapshot {_tables_named(name)}")
        ids = {str(table_id) for table_id, _ in lives}
        touches = "".join(f" OR changes_made || ',' LIKE '%:{int(table_id)},%'" for table_id in ids)
        births = {int(began) for _, began in lives}
        found = session.run(
            "SELECT snapshot_id, epoch(snapshot_time::TIMESTAMPTZ), changes_made, author, commit_message, "
            f"commit_extra_info FROM {session.catalog_table('ducklake_snapshot')} "
            f"JOIN {session.catalog_table('ducklake_snapshot_changes')} USING (snapshot_id) "
            "WHERE snapshot_id <= ? AND (ends_with(commit_message, ?) "
            f"OR list_contains(?::BIGINT[], snapshot_id){touches}) ORDER BY 1 DESC",
            table.stored.snapshot,
            f" {name}",
            sorted(births),
        )
    commits = []
    for number, seconds, changes, author, message, extra in found:
        at, verb = datetime.fromtimestamp(seconds, UTC), (message or "").removesuffix(f" {name}")
        if author == "headrace" and verb == "Create":
            break  # a reset: the DuckLake has the rows from before it until they expire
        if author == "headrace" and verb in _OUR_KINDS:
            notes = _notes(extra)
            run_id, task_id = str(notes.get("run", "")), str(notes.get("task", ""))
            commits.append(Commit(str(number), at, _OUR_KINDS[verb], True, run_id=run_id, task_id=task_id))
        elif author != "headrace":
            entries = (entry.rpartition(":") for entry in (changes or "").split(","))
            own = " ".join(change for change, _, table_id in entries if table_id in ids)
            if number in births:
                commits.append(Commit(str(number), at, "write", False, "create"))
                break
            if words := [word for word in _OTHER_KINDS if word in own]:
                commits.append(Commit(str(number), at, _OTHER_KINDS[words[0]], False, " and ".join(words)))
    return commits


def scan_as_of(table: TableVersion, snapshot: int) -> Scan:
    assert isinstance(table, DuckLakeTable)
    assert table.layout
    stored = table.stored
    with open_session(table.database) as session:
        found = session.ask(
            "SELECT column_id, parent_column, column_name, column_type FROM {catalog}ducklake_column AS c "
            f"WHERE table_id IN (SELECT table_id {_tables_named(stored.name)} AND {_alive('t', snapshot)}) "
            f"AND {_alive('c', snapshot)} ORDER BY column_order"
        )
    columns = tuple(
        StoredColumn(int(number), None if parent is None else int(parent), name, kind, True, "")
        for number, parent, name, kind in found
    )
    return Scan(
        replace(table.layout, plan=layouts.plan_of(replace(stored, columns=columns))),
        file_urls=(),
        rows=0,
        size_bytes=0,
        format="ducklake",
        ducklake_snapshot=DuckLakeSnapshot(table.database.lake, stored.lake_id, snapshot),
    )


def _tables_named(name: str) -> str:
    return (
        "FROM {catalog}ducklake_table AS t JOIN {catalog}ducklake_schema AS s USING (schema_id) "
        f"WHERE lower(schema_name || '.' || table_name) = {literal(name)}"
    )


def _alive(alias: str, snapshot: int) -> str:
    ended = f"{alias}.end_snapshot"
    return f"{alias}.begin_snapshot <= {snapshot:d} AND ({ended} IS NULL OR {ended} > {snapshot:d})"


def _notes(extra: str | None) -> dict[str, object]:
    try:
        notes = json.loads(extra or "")
    except ValueError:
        return {}
    return notes if isinstance(notes, dict) else {}
