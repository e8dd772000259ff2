"""Setting up the home folder and the database, which any command does when it finds them missing."""

import secrets
import sqlite3

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from console.accounts.actions import ensure_owner
from console.errors import FailedPrecondition
from console.locks import exclusively


def prepare() -> None:
    try:
        settings.HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
        with exclusively("setup"):
            settings.SECRET_KEY = _secret_key()
            _migrate()
            ensure_owner()
    except (OSError, DatabaseError, sqlite3.Error) as error:
        raise FailedPrecondition(
            f"Cannot use the home {settings.HOME}: {error}. Repair it, or point HEADRACE_HOME elsewhere."
        ) from error


def _secret_key() -> str:
    path = settings.HOME / "secret-key"
    path.touch(mode=0o600)
    if not path.read_text():
        path.write_text(secrets.token_urlsafe(50))
    return path.read_text()


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
