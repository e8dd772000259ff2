"""A long history for the console's benchmark, written in SQL by copying the rows of one real run."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg

from tests.production import Production
from tests.servers import Installation

DAYS = 42
TASKS = ("bronze", "gold")  # of each pipeline, as the layers of its two tables
LINES_PER_ATTEMPT = 2
_FIRST_ID = 1_000_000  # above those of the real run's rows
# One pipeline in ten has a check, which fails one time in seven.
_HAS_A_CHECK, _PASSES_IT = "made.name LIKE '%0'", "(n % 7 <> 0)"
_LARGE_TABLES = ["runs_run", "runs_task", "runs_attempt", "runs_logline"]


class _Database:
    def __init__(self, connection: Any) -> None:
        self.execute = connection.execute
        self.is_sqlite = isinstance(connection, sqlite3.Connection)
        ((self.now,),) = self.execute(
            "SELECT strftime('%s', 'now')" if self.is_sqlite else "SELECT extract(epoch FROM now())::bigint"
        )

    def ago(self, seconds: str) -> str:
        epoch = f"{self.now} - ({seconds})"
        return f"datetime({epoch}, 'unixepoch')" if self.is_sqlite else f"to_timestamp({epoch})"

    def uuid(self, number: str) -> str:
        """Scattered over the index, as random ones are."""
        scattered = f"({number}) * 2654435761 % 4294967296"
        if self.is_sqlite:
            return f"printf('%08x%024x', {scattered}, {number})"
        return f"(lpad(to_hex({scattered}), 8, '0') || lpad(to_hex({number}), 24, '0'))::uuid"

    def copy(self, table: str, source: str, **values: str) -> None:
        """A row for each of `source`. A column that is not given is as in the table's first, real, row."""
        self.execute(f"CREATE TEMPORARY TABLE real_{table} AS SELECT * FROM {table} LIMIT 1")
        columns = [column[0] for column in self.execute(f"SELECT * FROM real_{table}").description]
        names = ", ".join(f'"{column}"' for column in columns)
        selected = ", ".join(values.get(column, f'real_row."{column}"') for column in columns)
        self.execute(f"INSERT INTO {table} ({names}) SELECT {selected} FROM real_{table} real_row, {source}")

    @contextmanager
    def without_indexes(self) -> Iterator[None]:
        """Building them afterwards is many times quicker than keeping them up."""
        tables = ", ".join(f"'{table}'" for table in _LARGE_TABLES)
        restore = []
        if self.is_sqlite:
            indexes = f"""SELECT name, sql FROM sqlite_master
                WHERE type = 'index' AND sql IS NOT NULL AND tbl_name IN ({tables})"""
        else:
            indexes = f"SELECT indexname, indexdef FROM pg_indexes WHERE tablename IN ({tables})"
            constraints = f"""SELECT conrelid::regclass, conname, contype, pg_get_constraintdef(oid)
                FROM pg_constraint WHERE contype IN ('f', 'p', 'u')
                AND (conrelid::regclass::text IN ({tables}) OR confrelid::regclass::text IN ({tables}))
                ORDER BY contype"""
            for table, name, kind, definition in self.execute(constraints).fetchall():
                self.execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
                unchecked = " NOT VALID" if kind == "f" else ""
                restore.append(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}{unchecked}")
        for name, definition in self.execute(indexes).fetchall():
            self.execute(f'DROP INDEX "{name}"')
            restore.append(definition)
        yield
        for statement in reversed(restore):
            self.execute(statement)


def write_history(installation: Installation, *, pipelines: int, runs: int) -> None:
    """For the pipelines p0000 and up, taking turns over DAYS days."""
    if isinstance(installation, Production):
        with psycopg.connect(installation.database_url, autocommit=True) as connection:
            connection.execute("SET maintenance_work_mem = '512MB'; SET jit = off")
            with connection.transaction():
                _write(_Database(connection), pipelines, runs)
            connection.execute("VACUUM ANALYZE")  # as autovacuum would have by now
    else:
        with closing(sqlite3.connect(installation.home / "headrace.sqlite3")) as file, file:
            file.execute("PRAGMA cache_size = -500000")
            _write(_Database(file), pipelines, runs)


def _write(database: _Database, pipelines: int, runs: int) -> None:
    database.execute("CREATE TEMPORARY TABLE places (place integer PRIMARY KEY, id bigint)")
    database.execute(
        """INSERT INTO places SELECT CAST(substr(name, 2) AS integer), id
        FROM pipelines_pipeline WHERE name LIKE 'p%'"""
    )
    # Of the newest runs, 20 are running and 10 are queued. Of the others, 2% failed and a few timed out.
    database.execute(
        f"""CREATE TEMPORARY TABLE made AS
        WITH RECURSIVE counted(n) AS (
            SELECT CAST(0 AS bigint) UNION ALL SELECT n + 1 FROM counted WHERE n < {runs - 1}
        )
        SELECT n, {database.uuid("n")} AS run_id, p.id AS pipeline_id, p.version_id, p.name,
            n / {pipelines} + 1 AS number, 60 + ({runs} - n) * {DAYS * 86400} / {runs} AS age,
            CASE WHEN n >= {runs - 10} THEN 'queued' WHEN n >= {runs - 30} THEN 'running'
                WHEN n % 53 = 0 THEN 'failed' WHEN n % 20011 = 1 THEN 'timed_out'
                ELSE 'succeeded' END AS status
        FROM counted JOIN places ON place = n % {pipelines} JOIN pipelines_pipeline p ON p.id = places.id
        ORDER BY n"""
    )
    database.execute("ANALYZE made")
    with database.without_indexes():
        _write_runs(database)
    newest = f"n >= {runs - pipelines - 30} AND n < {runs - 30}"
    database.execute(
        f"""INSERT INTO runs_materialization (environment_id, asset, run_id, at, writes, is_flawed)
        SELECT r.environment_id, t.name, r.id, r.finished_at, 1,
            t.position = {len(TASKS) - 1} AND {_HAS_A_CHECK} AND NOT {_PASSES_IT}
        FROM made
        JOIN runs_run r ON r.id = made.run_id JOIN runs_task t ON t.run_id = r.id
        WHERE {newest} AND made.status = 'succeeded'"""
    )
    database.execute(
        f"""INSERT INTO schedules_tick (pipeline_id, scheduled_for, decided_at, outcome, reason, link, run_id)
        SELECT pipeline_id, {database.ago("age")}, {database.ago("age")}, 'started', '', '', run_id
        FROM made WHERE n >= {runs - 100 * pipelines}"""
    )
    database.execute(
        """UPDATE schedules_schedule SET last_fire_at = (SELECT max(scheduled_for) FROM schedules_tick t
        WHERE t.pipeline_id = schedules_schedule.pipeline_id)"""
    )


def _write_runs(database: _Database) -> None:
    ago, count = database.ago, len(TASKS)
    has_ended = "made.status NOT IN ('queued', 'running')"
    started = f"CASE WHEN made.status <> 'queued' THEN {ago('age - 1')} END"
    finished = f"CASE WHEN {has_ended} THEN {ago('age - 5 - n % 47')} END"
    wait = """'{"kind": "concurrency", "reason": "Waiting for an earlier run.", "link": "/"}'"""
    database.copy(
        "runs_run",
        "made",
        id="made.run_id",
        pipeline_id="made.pipeline_id",
        version_id="made.version_id",
        number="made.number",
        status="made.status",
        wait=f"CASE WHEN made.status = 'queued' THEN {wait} ELSE real_row.wait END",
        error_class="CASE WHEN made.status = 'failed' THEN 'sql_error' ELSE '' END",
        trigger_kind="'schedule'",
        scheduled_for=ago("age"),
        created_at=ago("age"),
        admitted_at=started,
        started_at=started,
        finished_at=finished,
    )
    steps = " UNION ALL ".join(
        f"SELECT {step} AS step, '{layer}' AS layer" for step, layer in enumerate(TASKS)
    )
    tasks = f"made CROSS JOIN ({steps}) steps"
    task_id, attempt_id = database.uuid(f"n * {count} + step"), f"{_FIRST_ID} + n * {count} + step"
    outcome = f"CASE WHEN step = {count - 1} THEN made.status ELSE 'succeeded' END"
    has_failed = f"made.status = 'failed' AND step = {count - 1}"
    error = "'Conversion Error: Could not convert string ''n/a'' to INT64'"
    database.copy(
        "runs_task",
        tasks,
        id=task_id,
        run_id="made.run_id",
        name="layer || '.' || made.name",
        position="step",
        status=f"CASE WHEN made.status = 'queued' THEN 'pending' ELSE {outcome} END",
    )
    begun = "WHERE made.status <> 'queued'"
    database.copy(
        "runs_attempt",
        f"{tasks} {begun}",
        id=attempt_id,
        task_id=task_id,
        status=outcome,
        message=f"CASE WHEN {has_failed} THEN {error} ELSE '' END",
        queued_at=started,
        started_at=started,
        finished_at=finished,
    )
    lines = " UNION ALL ".join(f"SELECT {line} AS line" for line in range(LINES_PER_ATTEMPT))
    database.copy(
        "runs_logline",
        f"{tasks} CROSS JOIN ({lines}) lines {begun}",
        id=f"({attempt_id}) * {LINES_PER_ATTEMPT} + line",
        attempt_id=attempt_id,
        at=started,
        level=f"CASE WHEN {has_failed} AND line = 1 THEN 'error' ELSE 'info' END",
        text=f"CASE WHEN {has_failed} AND line = 1 THEN {error} ELSE real_row.text END",
    )
    database.copy(
        "runs_checkresult",
        f"{tasks} WHERE {has_ended} AND step = {count - 1} AND {_HAS_A_CHECK}",
        id=attempt_id,
        attempt_id=attempt_id,
        passed=_PASSES_IT,
    )
