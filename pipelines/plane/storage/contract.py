"""A lake's files, named by URL. Every failure is an OSError."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from pipelines.plane.failures import LakeUnavailable
from pipelines.plane.orders import S3Access


class Storage(ABC):
    s3: S3Access | None = None  # for engines and formats, which reach the files by themselves

    def __init__(self, root_url: str) -> None:
        if "?" in root_url or "#" in root_url:
            raise LakeUnavailable(
                f"Iceberg cannot address {root_url}: move the lake to a path with no ? or #."
            )
        self.root_url = root_url.rstrip("/")

    def url(self, *segments: str) -> str:
        return "/".join((self.root_url, *segments))

    @abstractmethod
    def address(self, url: str) -> str:
        """What an engine calls the file."""

    @abstractmethod
    def make_folder(self, url: str) -> None: ...

    @abstractmethod
    def exists(self, url: str) -> bool: ...

    @abstractmethod
    def read(self, url: str) -> bytes: ...

    @abstractmethod
    def write(self, url: str, content: bytes) -> None:
        """A reader sees all of the file or none of it, also after a power cut."""

    @abstractmethod
    def write_lazily(self, url: str, content: bytes) -> None:
        """For a file that may be lost, or that `make_durable` will be called on."""

    def copy_in(self, path: Path, url: str) -> None:
        """Like `write_lazily`, from a file on this machine."""
        self.write_lazily(url, path.read_bytes())

    @abstractmethod
    def make_durable(self, urls: Iterable[str]) -> None:
        """Flush the files and their names, so that no commit outlives what it points to."""

    @abstractmethod
    def names_in(self, url: str) -> list[str]: ...

    @abstractmethod
    def files_under(self, url: str) -> dict[str, float]:
        """Every file at any depth, with when it was last written."""

    @abstractmethod
    def delete(self, urls: Iterable[str]) -> None:
        """A file that is already gone is no error."""
