"""A lake in a folder, on this machine or shared between several."""

import os
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pipelines.plane.failures import LakeUnavailable
from pipelines.plane.storage.contract import Storage

_SCHEME = "file://"


class FolderStorage(Storage):
    """As in Iceberg, what follows `file://` is the path itself, with no percent-encoding."""

    def __init__(self, root_url: str) -> None:
        if not root_url.startswith(f"{_SCHEME}/"):
            raise LakeUnavailable("The lake must be a folder, written as file:///path.")
        super().__init__(root_url)

    def address(self, url: str) -> str:
        return url.removeprefix(_SCHEME)

    def make_folder(self, url: str) -> None:
        make_folder(self._path(url))

    def exists(self, url: str) -> bool:
        # `Path.exists` also says no when the lake is out of reach, which must not pass for a deletion.
        try:
            self._path(url).stat()
        except FileNotFoundError:
            return False
        return True

    def read(self, url: str) -> bytes:
        return self._path(url).read_bytes()

    def write(self, url: str, content: bytes) -> None:
        path = self._path(url)
        make_folder(path.parent)
        partial = path.with_name(f".{uuid.uuid4().hex}")
        partial.write_bytes(content)
        flush(partial)
        partial.replace(path)
        flush(path.parent)

    def write_lazily(self, url: str, content: bytes) -> None:
        path = self._path(url)
        make_folder(path.parent)
        path.write_bytes(content)

    def copy_in(self, path: Path, url: str) -> None:
        copy = self._path(url)
        make_folder(copy.parent)
        shutil.copyfile(path, copy)

    def make_durable(self, urls: Iterable[str]) -> None:
        paths = [self._path(url) for url in urls]
        for path in (*paths, *{path.parent for path in paths}):
            flush(path)

    def names_in(self, url: str) -> list[str]:
        try:
            with os.scandir(self._path(url)) as entries:
                return [entry.name for entry in entries]
        except FileNotFoundError:
            return []

    def files_under(self, url: str) -> dict[str, float]:
        found = {}
        for path in self._path(url).rglob("*"):
            with suppress(FileNotFoundError):  # a failed attempt takes its files away
                if path.is_file():
                    found[f"{_SCHEME}{path}"] = path.stat().st_mtime
        return found

    def delete(self, urls: Iterable[str]) -> None:
        for url in urls:
            self._path(url).unlink(missing_ok=True)

    def _path(self, url: str) -> Path:
        return Path(self.address(url))


LOCAL = FolderStorage("file:///")  # for a task's own files, on their way to a lake


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        flush(folder.parent)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
