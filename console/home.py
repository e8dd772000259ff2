"""Setting up the home folder and the database, which any command does when it finds them missing."""

import secrets
import sqlite3

from django.conf import settings
from django.core.management import call_command
from django.db import Error as DatabaseError
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from console.accounts.actions import ensure_owner
from console.accounts.models import User
from console.errors import FailedPrecondition
from console.locks import exclusively, lock_for_set_up

_SHORTEST_SECRET_KEY = 32


def prepare() -> None:
    if not settings.IS_EMBEDDED:
        require_production()
    try:
        settings.HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Also keeps two first commands from both switching a new SQLite file to WAL, which does not wait.
        with exclusively("home"):
            if not settings.HAS_OWN_SECRET_KEY:
                settings.SECRET_KEY = _secret_key()
            connection.ensure_connection()
        if _needs_migrating() or not User.objects.exists():
            with lock_for_set_up():
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
                ensure_owner()
    except (OSError, DatabaseError, sqlite3.Error) as error:
        cause = str(error).partition("\n")[0]
        if settings.DATABASE_URL and not isinstance(error, OSError):
            raise FailedPrecondition(
                f"Cannot use the database: {cause}. Check HEADRACE_DATABASE_URL."
            ) from error
        raise FailedPrecondition(
            f"Cannot use the home {settings.HOME}: {cause}. Repair it, or point HEADRACE_HOME elsewhere."
        ) from error


def require_production() -> None:
    """Processes that do not share all of these would each keep a part of the truth."""
    shared = {
        "HEADRACE_DATABASE_URL": settings.DATABASE_URL,
        "HEADRACE_BROKER_URL": settings.BROKER_URL,
        "HEADRACE_LAKE_URL": settings.LAKE_URL,
        "HEADRACE_SECRET_KEY": settings.HAS_OWN_SECRET_KEY,
    }
    if missing := [name for name, value in shared.items() if not value]:
        raise FailedPrecondition(
            f"Production needs {', '.join(missing)}, the same for every process. "
            "On one machine, `headrace up` needs no settings."
        )
    if len(settings.SECRET_KEY) < _SHORTEST_SECRET_KEY:
        raise FailedPrecondition("HEADRACE_SECRET_KEY is too short. Make one with `openssl rand -hex 32`.")


def _secret_key() -> str:
    path = settings.HOME / "secret-key"
    path.touch(mode=0o600)
    if not path.read_text():
        path.write_text(secrets.token_urlsafe(50))
    return path.read_text()


def _needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    if executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
        raise FailedPrecondition(
            "A newer Headrace has migrated this database. Install that version, or restore a backup."
        )
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
