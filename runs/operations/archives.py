"""A backup's file: a ZIP of the home's parts, with a manifest. Reading one trusts nothing in it."""

import json
import os
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from console.errors import FailedPrecondition, InvalidArgument

DATABASE = "headrace.sqlite3"
FOLDERS = ("lake", "clones", "sample")
SECRET_KEY = "secret-key"
MANIFEST = "headrace-backup.json"
_FORMAT = 1
_COMPRESSED_ALREADY = (".parquet", ".avro", ".pack")


def require_embedded_home() -> None:
    if not settings.IS_EMBEDDED or settings.DATABASE_URL or settings.LAKE_URL:
        raise FailedPrecondition(
            "Only an embedded home, which holds its database and its lake, is backed up or restored here. "
            "With HEADRACE_BROKER_URL, HEADRACE_DATABASE_URL or HEADRACE_LAKE_URL set, use pg_dump and "
            "pg_restore for PostgreSQL and the storage's own snapshots for the lake, and keep the secret key."
        )


def write(folder: Path, descriptor: int, *, taken_at: str) -> int:
    """Returns how many files it holds."""
    paths = sorted(folder.rglob("*"))
    manifest = {"format": _FORMAT, "home": str(settings.HOME), "takenAt": taken_at, "entries": len(paths)}
    with (
        open(descriptor, "wb", closefd=False) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        archive.writestr(MANIFEST, json.dumps(manifest))
        for path in paths:
            method = zipfile.ZIP_STORED if path.suffix in _COMPRESSED_ALREADY else None
            archive.write(path, path.relative_to(folder), method)
    os.fsync(descriptor)
    return sum(path.is_file() for path in paths)


class Archive:
    """One whose manifest, names and checksums are all in order."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        if MANIFEST not in archive.namelist() or archive.getinfo(MANIFEST).file_size > 2**16:
            raise ValueError("it has no manifest")
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] != _FORMAT:
            raise FailedPrecondition("A newer Headrace wrote this backup. Upgrade, then restore it.")
        self.home, self.taken_at = str(manifest["home"]), str(manifest["takenAt"])
        self._entries = [entry for entry in archive.infolist() if entry.filename != MANIFEST]
        for entry in self._entries:
            _check(entry)
        names = {entry.filename.removesuffix("/") for entry in self._entries}
        if not len(names) == len(self._entries) == manifest["entries"] or DATABASE not in names:
            raise ValueError("its files are not those that its manifest counts")
        if damaged := archive.testzip():
            raise ValueError(f"{damaged!r} is damaged")

    @property
    def size(self) -> int:
        return sum(entry.file_size for entry in self._entries)

    def unpack(self, folder: Path) -> None:
        """Into an empty folder. Only plain files and folders are made, so no entry can redirect another."""
        for entry in self._entries:
            path = folder / entry.filename
            (path if entry.is_dir() else path.parent).mkdir(parents=True, exist_ok=True)
            if not entry.is_dir():
                with self._archive.open(entry) as source, path.open("xb") as target:
                    shutil.copyfileobj(source, target)
                    target.flush()
                    os.fsync(target.fileno())
        for private in (folder / SECRET_KEY, folder / DATABASE):
            if private.exists():
                private.chmod(0o600)


@contextmanager
def checked(file: Path) -> Iterator[Archive]:
    try:
        opened = file.open("rb")
    except OSError as error:
        raise InvalidArgument(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    with opened:
        try:
            archive = Archive(zipfile.ZipFile(opened))
        except (
            zipfile.BadZipFile,
            zlib.error,
            OSError,
            EOFError,
            ValueError,
            KeyError,
            TypeError,
            RuntimeError,
        ) as error:
            raise InvalidArgument(
                f"{file} is not a whole Headrace backup: {error}. Nothing was changed. Use another copy."
            ) from None
        yield archive


def _check(entry: zipfile.ZipInfo) -> None:
    parts = entry.filename.removesuffix("/").split("/")
    is_expected = entry.filename in (DATABASE, SECRET_KEY) or (parts[0] in FOLDERS and "/" in entry.filename)
    is_plain = stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)
    is_readable = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if not (is_expected and is_plain and is_readable) or {"", ".", ".."} & set(parts):
        raise ValueError(f"{entry.filename!r} does not belong in one")
