"""What every volume offers. Paths are relative to it, and none may leave it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

from pipelines.plane.failures import TaskFailed

CHUNK_BYTES = 8 << 20


@dataclass(frozen=True)
class Entry:
    path: str  # below the folder that was listed
    size_bytes: int
    modified_at: float
    version: str  # differs once the file is written to or replaced


class Volume(ABC):
    moves_atomically = False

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

    @abstractmethod
    def files_under(self, folder: str, *, containing: str = "", most: int | None = None) -> list[Entry]:
        """Regular files at any depth, sorted. Names that start with a dot, and links, are passed over.

        With `most`, which ones are given is left to chance.
        """

    @abstractmethod
    def open(self, path: str) -> BinaryIO: ...

    @abstractmethod
    def put(self, path: str, content: BinaryIO) -> None:
        """A reader sees all of the file or none of it. It replaces one of that name."""

    @abstractmethod
    def move(self, path: str, to: str) -> None:
        """Raises FileNotFoundError if another has moved it first. On S3 a crash may leave both."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """A file that is already gone is no error."""

    def exists(self, path: str) -> bool:
        self._segments(path)
        return self._is_file(path)

    def is_taken(self, path: str) -> bool:
        """Whether a file could not go there without taking something's place."""
        return self.exists(path)

    def is_open_for_writing(self, path: str) -> bool:
        """False where that cannot be told."""
        return False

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
