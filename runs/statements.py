"""The statements that every task makes, written out.

Through the ORM, building them takes longer than a small task's query and commit together.
"""

from collections.abc import Sized
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import connection

from console.projects.models import Environment, Project
from runs.models import Attempt, Run, Task
from runs.states import UNFINISHED_TASKS


def locked_run(run_id: UUID) -> Run:
    # SQLite has no row locks, and needs none.
    lock = " FOR NO KEY UPDATE" if connection.features.has_select_for_update else ""
    for run in Run.objects.raw(f"SELECT * FROM runs_run WHERE id = %s{lock}", [run_id.hex]):
        return run
    raise Run.DoesNotExist


def queued_attempt(attempt_id: int) -> Attempt | None:
    """With its task."""
    queued = "SELECT * FROM runs_attempt WHERE id = %s AND status = 'queued'"
    for attempt in Attempt.objects.raw(queued, [attempt_id]):
        [attempt.task] = Task.objects.raw("SELECT * FROM runs_task WHERE id = %s", [attempt.task_id.hex])
        return attempt
    return None


def environment_of(run: Run) -> Environment:
    """With its project."""
    [environment] = Environment.objects.raw(
        "SELECT * FROM projects_environment WHERE id = %s", [run.environment_id]
    )
    [environment.project] = Project.objects.raw(
        "SELECT * FROM projects_project WHERE id = %s", [run.project_id]
    )
    return environment


def stop_of_running(attempt: Attempt, *, locks: bool = False) -> str | None:
    """Why its lease was revoked. Empty if it was not, and None if the attempt is not running."""
    lock = " FOR NO KEY UPDATE" if locks and connection.features.has_select_for_update else ""
    rows = _rows(f"SELECT stop FROM runs_attempt WHERE id = %s AND status = 'running'{lock}", attempt.pk)
    return rows[0][0] if rows else None


def unfinished_among(task_ids: list[UUID]) -> set[UUID]:
    if not task_ids:
        return set()
    rows = _rows(f"SELECT id, status FROM runs_task WHERE id IN ({_places(task_ids)})", *task_ids)
    return {UUID(str(task_id)) for task_id, status in rows if status in UNFINISHED_TASKS}


def has_unfinished_tasks(run: Run) -> bool:
    unfinished = f"status IN ({_places(UNFINISHED_TASKS)})"
    return bool(
        _rows(
            f"SELECT 1 FROM runs_task WHERE run_id = %s AND {unfinished} LIMIT 1", run.pk, *UNFINISHED_TASKS
        )
    )


def set_status(task_id: UUID, status: str, error_class: str = "") -> None:
    _rows("UPDATE runs_task SET status = %s, error_class = %s WHERE id = %s", status, error_class, task_id)


def release_children(run: Run, names: list[str]) -> list[tuple[UUID, str]]:
    """Count a dependency of these tasks as met. Those with no other are queued, and returned in order."""
    rows = _rows(
        "UPDATE runs_task SET unmet_dependencies = unmet_dependencies - 1, "
        "status = CASE unmet_dependencies WHEN 1 THEN 'queued' ELSE status END "
        # The cast keeps SQLite from going through all of the run's pending tasks, by their status.
        f"WHERE run_id = %s AND name IN ({_places(names)}) AND CAST(status AS TEXT) = 'pending' "
        "RETURNING position, id, name, status",
        run.pk,
        *names,
    )
    return [(UUID(str(task_id)), name) for _, task_id, name, status in sorted(rows) if status == "queued"]


def count_write(run: Run, table: str, *, is_flawed: bool, now: datetime) -> None:
    _rows(
        "INSERT INTO runs_materialization (environment_id, asset, run_id, at, is_flawed, writes) "
        "VALUES (%s, %s, %s, %s, %s, 1) ON CONFLICT (environment_id, asset) DO UPDATE "
        "SET run_id = excluded.run_id, at = excluded.at, is_flawed = excluded.is_flawed, "
        "writes = runs_materialization.writes + 1",
        run.environment_id,
        table,
        run.pk,
        connection.ops.adapt_datetimefield_value(now),
        is_flawed,
    )


def _places(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def _rows(sql: str, *values: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, [value.hex if isinstance(value, UUID) else value for value in values])
        return cursor.fetchall() if cursor.description else []
