"""A declared Volume's files, in a folder or a bucket. Paths are relative to it, and none may leave it."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from pyarrow import fs

from pipelines.plane.failures import TaskFailed
from pipelines.plane.locations import locate_volume
from pipelines.plane.orders import S3Access, TaskOrder
from pipelines.spec.addresses import S3, BadAddress


class Volume(ABC):
    def __init__(self, name: str, location: str) -> None:
        self.name = name
        self.location = location

    def glob(self, pattern: str) -> list[str]:
        """The files that match, sorted. As in a shell, a wildcard passes over names that start with a dot."""
        found = sorted(set(self._matching("", self._segments(pattern))))
        # Its name may merely look like a pattern.
        return found or ([pattern] if self._is_file(pattern) else [])

    def require(self, path: str) -> None:
        self._segments(path)
        if not self._is_file(path):
            raise self.nothing_at(path)

    def nothing_at(self, pattern: str) -> TaskFailed:
        message = f"The volume {self.name} has no file {pattern}. Its files are in {self.location}."
        return TaskFailed("unknown_file", message)

    @abstractmethod
    def fetch(self, path: str, to: Path) -> None:
        """Make `to` a regular file with the same content, which must only be read."""

    def local_path(self, path: str) -> str | None:
        """None unless the file can be read where it is."""
        return None

    @abstractmethod
    def _entries(self, folder: str) -> dict[str, bool]:
        """Whether each name in a folder is itself one. `folder` is empty or ends in a slash."""

    @abstractmethod
    def _is_file(self, path: str) -> bool: ...

    def _is_link(self, path: str) -> bool:
        return False

    def _segments(self, path: str) -> list[str]:
        segments = path.split("/")
        if {"", ".", ".."} & set(segments) or "\0" in path:
            raise TaskFailed(
                "outside_volume",
                f"'{path}' is not a plain path inside the volume {self.name}. "
                "Write it from the volume's top, with single forward slashes and no '..'.",
            )
        return segments

    def _matching(self, folder: str, segments: list[str]) -> Iterator[str]:
        segment, *rest = segments
        if not set(segment) & set("*?["):
            if rest:
                yield from self._matching(f"{folder}{segment}/", rest)
            elif self._is_file(folder + segment):
                yield folder + segment
            return
        if segment == "**":
            yield from self._matching(folder, rest or ["*"])
        for name, is_folder in self._entries(folder).items():
            if not fnmatchcase(name, segment) or (name.startswith(".") and not segment.startswith(".")):
                continue
            if segment == "**":
                # A link would lead to the same files again, perhaps without end.
                if is_folder and not self._is_link(folder + name):
                    yield from self._matching(f"{folder}{name}/", segments)
            elif is_folder and rest:
                yield from self._matching(f"{folder}{name}/", rest)
            elif not is_folder and not rest:
                self.local_path(folder + name)  # refuses a link that leads out
                yield folder + name


class FolderVolume(Volume):
    def fetch(self, path: str, to: Path) -> None:
        # DuckDB refuses a symbolic link that leaves the folders which it may read.
        source = self.local_path(path)
        try:
            os.link(source, to)
        except OSError:
            shutil.copyfile(source, to)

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


class BucketVolume(Volume):
    def __init__(self, name: str, location: str, access: S3Access) -> None:
        super().__init__(name, location)
        self._root = location.removeprefix(S3)
        self._bucket = fs.S3FileSystem(
            access_key=access.access_key_id,
            secret_key=access.secret_access_key,
            session_token=access.session_token or None,
            region=access.region,
            endpoint_override=access.endpoint_url or None,
        )

    def fetch(self, path: str, to: Path) -> None:
        with self._bucket.open_input_file(f"{self._root}/{path}") as source, to.open("wb") as copy:
            shutil.copyfileobj(source, copy, 8 << 20)

    def _entries(self, folder: str) -> dict[str, bool]:
        selector = fs.FileSelector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
        return {entry.base_name: not entry.is_file for entry in self._bucket.get_file_info(selector)}

    def _is_file(self, path: str) -> bool:
        return bool(self._bucket.get_file_info(f"{self._root}/{path}").is_file)


def open_volume(order: TaskOrder, name: str) -> Volume:
    plan = order.surroundings.volumes.get(name)
    if plan is None:
        raise TaskFailed("bad_volume", f"This run has no volume {name}. Declare it under volumes/.")
    unusable = f"The volume {name} cannot be used."
    try:
        location = locate_volume(name, plan, order.surroundings, order.site, order.lake)
    except BadAddress as problem:
        raise TaskFailed("bad_volume", f"{unusable} {problem}") from None
    if location.startswith(S3):
        if access := order.site.s3 or order.lake.s3:
            return BucketVolume(name, location, access)
        remedy = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY where the worker starts."
        raise TaskFailed("bad_volume", f"{unusable} It is on S3, and the worker has no keys. {remedy}")
    if not plan.path:
        Path(location).mkdir(parents=True, exist_ok=True)
    elif not Path(location).is_dir():
        # A mount that is missing must not pass for an empty one.
        remedy = "Create or mount it, or correct the Volume's path."
        raise TaskFailed("bad_volume", f"{unusable} The worker has no folder {location}. {remedy}")
    return FolderVolume(name, location)
