"""Copying an embedded home as it was at one moment, while it may be running.

A copy is what a power cut at that moment would have left, and Headrace recovers from those by itself. The
moment is that of a read transaction on the main database. The rest is gathered around it, and counts only if
no catalog, clone or volume changed from before that moment until after; otherwise we try again. Tables' files
never change once committed, so hard links gather them quickly, and no writer is ever made to wait.
"""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import AlreadyExists, FailedPrecondition, InvalidArgument, Unavailable
from console.locks import exclusively
from pipelines.plane.storage.folder import flush
from runs.operations import archives
from runs.operations.archives import DATABASE, FOLDERS, SECRET_KEY

_PATIENCE_SECONDS = 60
_REST_SECONDS = 0.2
_CATALOGS = "lake/*/*/*.sqlite3"
_BESIDE_A_CATALOG = (".sqlite3", ".sqlite3-wal", ".sqlite3-shm", ".sqlite3-journal", ".turn")


@dataclass(frozen=True)
class Backup:
    files: int
    links_left_out: list[Path]


def back_up(file: Path, *, actor: Actor) -> Backup:
    actor.require(Permission.MANAGE, None)
    archives.require_embedded_home()
    home = settings.HOME
    if not (home / DATABASE).exists():
        raise FailedPrecondition(f"There is no home at {home} to back up. Check HEADRACE_HOME.")
    if os.path.lexists(file):
        raise AlreadyExists(f"{file} exists. Choose another name, or remove it first.")
    if file.resolve().is_relative_to(home):
        raise InvalidArgument(
            f"{file} would be lost with the home that it copies. Choose a place outside it."
        )
    try:
        return _back_up(home, file, actor)
    except (OSError, sqlite3.Error, UnicodeError) as error:
        raise FailedPrecondition(
            f"Cannot back up {home} to {file}: {error}. Check both places, their permissions and free space."
        ) from error


def _back_up(home: Path, file: Path, actor: Actor) -> Backup:
    copy = home / "backup-in-progress"  # in the home, as a hard link cannot leave its file system
    with exclusively("backup", wait=False) as taken, ExitStack() as tidying:
        if not taken:
            raise Unavailable("Another backup or a restore of this home is under way. Wait for it.")
        descriptor, partial = tempfile.mkstemp(
            ".partial", f".{file.name}.", file.parent
        )  # only for its owner
        tidying.callback(os.close, descriptor)
        tidying.callback(Path(partial).unlink, missing_ok=True)
        tidying.callback(shutil.rmtree, copy, ignore_errors=True)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (moment := _gather(home, copy)):
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"The lake kept changing for {_PATIENCE_SECONDS} s, so no copy would be consistent. "
                    "Place a hold and let the running tasks end, or stop `headrace up`; then try again."
                )
            time.sleep(_REST_SECONDS)
        files = archives.write(copy, descriptor, taken_at=moment.isoformat(timespec="seconds"))
        record(actor, "home.backup", None, str(file), files=files)
        Path(partial).replace(file)
        flush(file.parent)
    return Backup(files, [path for path in _walk(home) if (home / path).is_symlink()])


def _gather(home: Path, copy: Path) -> datetime | None:
    """The moment that `copy` now shows, or None if the home changed meanwhile."""
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir(mode=0o700)
    with ExitStack() as opened:

        def connect(path: Path) -> sqlite3.Connection:
            address = f"{path.as_uri()}?mode=rw"
            return opened.enter_context(closing(sqlite3.connect(address, 30, isolation_level=None, uri=True)))

        catalogs = {path: connect(path) for path in home.glob(_CATALOGS)}

        def state() -> object:
            commits = [catalog.execute("PRAGMA data_version").fetchone() for catalog in catalogs.values()]
            return commits, set(home.glob(_CATALOGS)), _changeable_files(home)

        before = state()
        if set(home.glob(_CATALOGS)) != set(catalogs):
            return None
        main = connect(home / DATABASE)
        main.execute("BEGIN")
        main.execute("SELECT count(*) FROM sqlite_master").fetchone()  # fixes what this connection sees
        moment = datetime.now(UTC)
        for path in _walk(home):
            with suppress(FileNotFoundError):  # a file that nothing needed, or a change that `state` shows
                _take(home, path, copy)
        for path, catalog in catalogs.items():
            _copy_database(catalog, copy / path.relative_to(home))
        if state() != before:
            return None
        _copy_database(main, copy / DATABASE)
    if (home / SECRET_KEY).exists():
        shutil.copyfile(home / SECRET_KEY, copy / SECRET_KEY)
    return moment


def _walk(home: Path, tops: tuple[str, ...] = FOLDERS) -> Iterator[Path]:
    """Relative to the home, each folder before what it holds. Links are listed and not followed."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for top in tops:
        for folder, folders, files in os.walk(home / top, onerror=refuse):
            yield from (Path(folder, name).relative_to(home) for name in (*folders, *files))


def _take(home: Path, path: Path, copy: Path) -> None:
    source, target = home / path, copy / path
    may_change = path.parts[0] == "sample" or (path.parts[0] == "lake" and path.parts[3:4] == ("volumes",))
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        if not may_change:
            raise FailedPrecondition(
                f"{source} is a link, without which a backup would not be whole. Put its target in its place."
            )
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    elif not source.is_file() or (path.match("lake/*/*/*") and path.name.endswith(_BESIDE_A_CATALOG)):
        return
    elif may_change:
        shutil.copyfile(source, target)
    else:
        try:
            os.link(source, target)
        except OSError:  # not every file system has hard links
            shutil.copyfile(source, target)


def _changeable_files(home: Path) -> dict[Path, tuple[int, int]]:
    volumes = (str(folder.relative_to(home)) for folder in home.glob("lake/*/*/volumes"))
    found = {}
    for path in _walk(home, ("clones", "sample", *volumes)):
        with suppress(FileNotFoundError):
            status = (home / path).lstat()
            found[path] = (status.st_size, status.st_mtime_ns)
    return found


def _copy_database(source: sqlite3.Connection, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as target:
        source.backup(target)
