"""A lake in an S3-compatible bucket. An object is whole and durable once written."""

from collections.abc import Iterable
from contextlib import suppress

from pyarrow import fs

from pipelines.plane.orders import S3Access
from pipelines.plane.storage.contract import Storage

_SCHEME = "s3://"


class S3Storage(Storage):
    def __init__(self, root_url: str, access: S3Access) -> None:
        super().__init__(root_url)
        self.s3 = access
        self._bucket = fs.S3FileSystem(
            access_key=access.access_key_id,
            secret_key=access.secret_access_key,
            session_token=access.session_token or None,
            region=access.region,
            endpoint_override=access.endpoint_url or None,
            allow_delayed_open=True,  # a small file then takes one request, not three
        )

    def address(self, url: str) -> str:
        return url

    def make_folder(self, url: str) -> None:
        return

    def exists(self, url: str) -> bool:
        return bool(self._bucket.get_file_info(_key(url)).is_file)

    def read(self, url: str) -> bytes:
        with self._bucket.open_input_file(_key(url)) as file:
            return bytes(file.read())

    def write(self, url: str, content: bytes) -> None:
        with self._bucket.open_output_stream(_key(url), compression=None) as file:
            file.write(content)

    def write_lazily(self, url: str, content: bytes) -> None:
        self.write(url, content)

    def make_durable(self, urls: Iterable[str]) -> None:
        return

    def names_in(self, url: str) -> list[str]:
        return [
            entry.base_name
            for entry in self._bucket.get_file_info(fs.FileSelector(_key(url), allow_not_found=True))
        ]

    def files_under(self, url: str) -> dict[str, float]:
        entries = self._bucket.get_file_info(fs.FileSelector(_key(url), allow_not_found=True, recursive=True))
        return {f"{_SCHEME}{entry.path}": entry.mtime.timestamp() for entry in entries if entry.is_file}

    def delete(self, urls: Iterable[str]) -> None:
        for url in urls:
            with suppress(FileNotFoundError):
                self._bucket.delete_file(_key(url))


def _key(url: str) -> str:
    return url.removeprefix(_SCHEME)
