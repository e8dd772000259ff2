"""A volume under a prefix of an S3 bucket."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pipelines.plane.orders import S3Access
from pipelines.plane.volumes.contract import CHUNK_BYTES, Entry, Volume
from pipelines.spec.addresses import S3


class BucketVolume(Volume):
    def __init__(self, name: str, location: str, access: S3Access) -> None:
        from pyarrow import fs  # slow to import, and the scheduler watches folders

        super().__init__(name, location)
        self._selector = fs.FileSelector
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
            shutil.copyfileobj(source, copy, CHUNK_BYTES)

    def files_under(self, folder: str, *, containing: str = "", most: int | None = None) -> list[Entry]:
        top = self._key(folder)
        found = []
        for entry in self._bucket.get_file_info(self._selector(top, allow_not_found=True, recursive=True)):
            path = entry.path.removeprefix(f"{top}/")
            if entry.is_file and "/." not in f"/{path}" and containing.lower() in path.lower():
                found.append(
                    Entry(path, entry.size, entry.mtime.timestamp(), f"{entry.size}-{entry.mtime_ns}")
                )
        return sorted(found, key=lambda entry: entry.path)[:most]

    def open(self, path: str) -> BinaryIO:
        return self._bucket.open_input_file(self._key(path))

    def put(self, path: str, content: BinaryIO) -> None:
        # Arrow completes an upload even when it is closed by an error, so only a whole one gets its name.
        folder, _, _ = self._key(path).rpartition("/")
        partial = f"{folder}/.{uuid.uuid4().hex}"
        with self._bucket.open_output_stream(partial, compression=None) as copy:
            shutil.copyfileobj(content, copy, CHUNK_BYTES)
        self._bucket.move(partial, self._key(path))

    def move(self, path: str, to: str) -> None:
        try:
            self._bucket.move(self._key(path), self._key(to))
        except OSError:
            if not self._is_file(path):
                raise FileNotFoundError(path) from None
            raise

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._bucket.delete_file(self._key(path))

    def _key(self, path: str) -> str:
        return "/".join((self._root, *self._segments(path)))

    def _entries(self, folder: str) -> dict[str, bool]:
        selector = self._selector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
        return {entry.base_name: not entry.is_file for entry in self._bucket.get_file_info(selector)}

    def _is_file(self, path: str) -> bool:
        return bool(self._bucket.get_file_info(f"{self._root}/{path}").is_file)
