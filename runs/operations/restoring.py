"""Putting a backup back. Nothing moves until all of it is unpacked and checked, and nothing is deleted."""

import shlex
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp

from django.conf import settings
from django.db.migrations.loader import MigrationLoader

from console import home as home_setup
from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import FailedPrecondition, InvalidArgument
from console.locks import exclusively, try_lock
from console.templatetags.quantities import size
from pipelines.plane.streams.control import stream_names
from runs.operations import archives
from runs.operations.archives import DATABASE, FOLDERS, SECRET_KEY, Archive
from runs.streams import hosting

_UNPACKED = "restore-in-progress"
_HOLDS_NO_DATA = {"locks", "executor.lock", "lost+found", _UNPACKED}
_PARTS = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", SECRET_KEY, *FOLDERS, hosting.FOLDER)


@dataclass(frozen=True)
class Restored:
    taken_at: str
    set_aside: Path | None  # where the home's earlier contents are now


def restore(file: Path, *, replace: bool, actor: Actor, now: datetime) -> Restored:
    actor.require(Permission.MANAGE, None)
    archives.require_embedded_home()
    home = settings.HOME
    with archives.checked(file) as archive:
        if archive.home != str(home):
            raise FailedPrecondition(
                f"This backup is of the home {archive.home}, and its tables name their files by "
                f"absolute path, so they would not work in {home}. Restore it with "
                f"HEADRACE_HOME={shlex.quote(archive.home)}; another disk may be mounted there."
            )
        try:
            set_aside = _put_back(archive, home, replace, now)
        except OSError as error:
            kept = "".join(f" What it held is in {folder}." for folder in home.glob(f"{_aside_prefix(now)}*"))
            raise FailedPrecondition(
                f"Cannot restore into {home}: {error}. Check its permissions and free space, "
                f"and try again.{kept}"
            ) from error
    home_setup.prepare()
    record(actor, "home.restore", None, str(file), taken_at=archive.taken_at)
    return Restored(archive.taken_at, set_aside)


def _put_back(archive: Archive, home: Path, replace: bool, now: datetime) -> Path | None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    unpacked = home / _UNPACKED
    # Every command passes through the lock "home" before it opens the database.
    with (
        (home / "executor.lock").open("a") as executor,
        exclusively("backup", wait=False) as is_alone,
        exclusively("home"),
    ):
        if not try_lock(executor) or not is_alone or _is_open(home / DATABASE):
            raise FailedPrecondition(f"{home} is in use. Stop `headrace up` and any other command first.")
        if any(hosting.process_of(name).is_running() for name in stream_names(hosting.root())):
            raise FailedPrecondition(f"{home} has a running stream. Use `headrace stream stop` first.")
        if not replace and {path.name for path in home.iterdir()} - _HOLDS_NO_DATA:
            raise FailedPrecondition(
                f"{home} is not empty. Add --replace to set its database, lake and clones aside and restore."
            )
        shutil.rmtree(unpacked, ignore_errors=True)
        if archive.size > shutil.disk_usage(home).free:
            raise FailedPrecondition(f"The backup needs {size(archive.size)} in {home}. Free some space.")
        unpacked.mkdir(mode=0o700)
        try:
            archive.unpack(unpacked)
            _check_databases(unpacked)
            set_aside = _set_aside(home, now)
            home.chmod(0o700)
            for name in reversed(_PARTS):  # the database last: with it, the home is whole
                if (unpacked / name).exists():
                    (unpacked / name).rename(home / name)
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)
    return set_aside


def _is_open(database: Path) -> bool:
    """In WAL mode, even an idle connection holds a shared lock on the file."""
    if not database.exists():
        return False
    try:
        with closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as probe:
            probe.execute("PRAGMA locking_mode = EXCLUSIVE")
            probe.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:  # a damaged database is the very reason to restore
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def _check_databases(unpacked: Path) -> None:
    applied: set[tuple[str, str]] = set()
    for path in (unpacked / DATABASE, *unpacked.glob("lake/*/*/*.sqlite3")):
        try:
            with closing(sqlite3.connect(path)) as database:
                (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
                if path == unpacked / DATABASE:
                    applied = set(database.execute("SELECT app, name FROM django_migrations"))
        except sqlite3.Error as error:
            verdict = str(error)
        if verdict != "ok":
            raise InvalidArgument(
                f"{path.relative_to(unpacked)} in the backup is damaged: {verdict}. "
                "Nothing was changed. Use another backup."
            )
    if applied - set(MigrationLoader(None).disk_migrations):
        raise FailedPrecondition("A newer Headrace wrote this backup. Upgrade, then restore it.")


def _aside_prefix(now: datetime) -> str:
    return f"replaced-{now:%Y%m%dT%H%M%S}-"


def _set_aside(home: Path, now: datetime) -> Path | None:
    present = [home / name for name in _PARTS if (home / name).exists() or (home / name).is_symlink()]
    if not present:
        return None
    folder = Path(mkdtemp(prefix=_aside_prefix(now), dir=home))
    for path in present:
        path.rename(folder / path.name)
    return folder
