"""Expiring snapshots and deleting files. Snapshots belong to the whole DuckLake, not to one table."""

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.formats.ducklake import metadata
from pipelines.plane.formats.ducklake.sessions import Session, listed

GRACE_SECONDS = 3600
MOST_AT_ONCE = 1000  # snapshots, or files: bounds what one task pays for a burst of earlier ones


def expire_snapshots(session: Session, now: float) -> None:
    """A snapshot goes an hour after the next was made, or later if the DuckLake's own option says so."""
    kept_for = [
        session.run("SELECT epoch(CAST(? AS INTERVAL))", interval)[0][0]
        for (interval,) in session.ask(
            "SELECT value FROM {catalog}ducklake_metadata WHERE key = 'expire_older_than' AND value <> ''"
        )
    ]
    cutoff = now - max([GRACE_SECONDS, *kept_for])
    old = session.run(
        f"SELECT snapshot_id FROM {session.catalog_table('ducklake_snapshot')} "
        f"WHERE epoch(snapshot_time::TIMESTAMPTZ) < ? ORDER BY 1 LIMIT {MOST_AT_ONCE}",
        cutoff,
    )
    if expired := [number for (number,) in old[:-1]]:
        with session.database.turn():
            session.run(
                f"CALL ducklake_expire_snapshots({literal(session.alias)}, versions => [{listed(expired)}])"
            )


def delete_retired_files(session: Session, now: float) -> int:
    """They too wait an hour, since another tool's compaction retires files that are still being read."""
    storage = session.database.storage
    due = session.run(
        "SELECT data_file_id, path, path_is_relative "
        f"FROM {session.catalog_table('ducklake_files_scheduled_for_deletion')} "
        f"WHERE epoch(schedule_start::TIMESTAMPTZ) < ? LIMIT {MOST_AT_ONCE}",
        now - GRACE_SECONDS,
    )
    urls = [metadata.url_of(session, (path, is_relative)) for _, path, is_relative in due]
    # Another tool may have registered files that it keeps elsewhere. They are not ours to delete.
    urls = [url for url in urls if url.startswith(storage.url("tables", "")) and "/../" not in url]
    storage.delete(urls)
    if due:
        with session.database.turn():
            session.change(
                "DELETE FROM {catalog}ducklake_files_scheduled_for_deletion "
                f"WHERE data_file_id IN ({listed([number for number, *_ in due])})"
            )
    return len(urls)


def forget_old_records(session: Session, record_table_id: int) -> None:
    """Expiry leaves the inlined rows that no snapshot has any longer, and every commit adds one."""
    [(oldest,)] = session.ask("SELECT min(snapshot_id) FROM {catalog}ducklake_snapshot")
    for inlined in metadata.inlined_tables(session, record_table_id):
        dead = f"FROM {inlined} WHERE end_snapshot <= {int(oldest)}"
        if session.ask(f"SELECT row_id {dead} LIMIT 1"):
            with session.database.turn():
                session.change(f"DELETE {dead}")


def names_of_known_files(session: Session, table_name: str) -> set[str]:
    """Those in the table's folder, even if another tool has since renamed or dropped the table."""
    in_folder = f"WHERE path LIKE {literal(f'%/{table_name}/data/%')}"
    paths = session.ask(
        f"SELECT path FROM {{catalog}}ducklake_data_file {in_folder} UNION ALL "
        f"SELECT path FROM {{catalog}}ducklake_files_scheduled_for_deletion {in_folder}"
    )
    return {path.rpartition("/")[2] for (path,) in paths}
