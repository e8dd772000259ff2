"""A volume in a folder."""

import fcntl
import os
import shutil
import signal
import uuid
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from pipelines.plane.failures import TaskFailed
from pipelines.plane.storage.folder import flush, make_folder
from pipelines.plane.volumes.contract import CHUNK_BYTES, Entry, Volume


class FolderVolume(Volume):
    moves_atomically = True

    def fetch(self, path: str, to: Path) -> None:
        # DuckDB refuses a symbolic link that leaves the folders which it may read.
        source = self.local_path(path)
        try:
            os.link(source, to)
        except OSError:
            shutil.copyfile(source, to)

    def files_under(self, folder: str, *, containing: str = "", most: int | None = None) -> list[Entry]:
        def walk(below: str) -> Iterator[Entry]:
            # Files and their folders come and go while we look.
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(top / below) as entries:
                for entry in entries:
                    if entry.name.startswith("."):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        yield from walk(f"{below}{entry.name}/")
                    elif (
                        entry.is_file(follow_symlinks=False)
                        and containing.lower() in (below + entry.name).lower()
                    ):
                        with suppress(FileNotFoundError):
                            now = entry.stat()
                            version = f"{now.st_ino}-{now.st_size}-{now.st_mtime_ns}"
                            yield Entry(below + entry.name, now.st_size, now.st_mtime, version)

        top = self._file(folder)
        return sorted(islice(walk(""), most), key=lambda entry: entry.path)

    def open(self, path: str) -> BinaryIO:
        return self._file(path).open("rb")

    def put(self, path: str, content: BinaryIO) -> None:
        target = self._file(path)
        make_folder(target.parent)
        partial = target.with_name(f".{uuid.uuid4().hex}")
        try:
            with partial.open("wb") as copy:
                shutil.copyfileobj(content, copy, CHUNK_BYTES)
            flush(partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        flush(target.parent)

    def move(self, path: str, to: str) -> None:
        source, target = self._file(path), self._file(to)
        while True:
            try:
                make_folder(target.parent)
                source.replace(target)
                break
            except FileNotFoundError:
                if not source.exists():  # or else another has just removed the empty folder
                    raise
        with suppress(FileNotFoundError):
            flush(target.parent)
        self._remove_empty_folders(path)

    def delete(self, path: str) -> None:
        self._file(path).unlink(missing_ok=True)
        self._remove_empty_folders(path)

    def is_taken(self, path: str) -> bool:
        return self._file(path).exists() or any(self._is_file(str(above)) for above in Path(path).parents)

    def is_open_for_writing(self, path: str) -> bool:
        # Linux grants a read lease only on a file that no process has open for writing.
        if not hasattr(fcntl, "F_SETLEASE"):
            return False
        try:
            with self.open(path) as file:
                # A writer that came during the lease would otherwise end us with SIGIO.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _file(self, path: str) -> Path:
        self._segments(path)
        return Path(self.local_path(path))

    def _remove_empty_folders(self, path: str) -> None:
        """A sender may count on its folders in incoming/, and the top ones stay too."""
        with suppress(OSError):
            for folder in Path(path).parents[:-2] if not path.startswith("incoming/") else ():
                Path(self.location, folder).rmdir()

    def local_path(self, path: str) -> str:
        real = os.path.realpath(Path(self.location, path))
        if not Path(real).is_relative_to(self.location):
            raise TaskFailed(
                "outside_volume",
                f"{path.rstrip('/')} leads out of the volume {self.name} by a symbolic link. "
                "Put the files themselves there, or declare a Volume where they are.",
            )
        return real

    def _entries(self, folder: str) -> dict[str, bool]:
        try:
            with os.scandir(self.local_path(folder)) as entries:
                # A broken link is kept, so that it fails the read. A pipe would hang it.
                return {
                    entry.name: entry.is_dir()
                    for entry in entries
                    if entry.is_dir() or entry.is_file() or not Path(entry).exists()
                }
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def _is_file(self, path: str) -> bool:
        return Path(self.local_path(path)).is_file()

    def _is_link(self, path: str) -> bool:
        self.local_path(path)
        return Path(self.location, path).is_symlink()
