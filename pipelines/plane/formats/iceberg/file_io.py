"""How pyiceberg reaches a lake's files.

Its own way imports most of Arrow, and pandas if that is installed, which would be a quarter of a runner's
memory and of its start. A folder needs neither.
"""

from pathlib import Path
from typing import Any

from pyiceberg.io import FileIO, InputFile, OutputFile

from pipelines.plane.orders import S3Access

_SCHEME = "file://"


def file_io_for(access: S3Access | None) -> FileIO:
    return _arrow_io(s3_properties(access)) if access else _FolderIO()


def s3_properties(access: S3Access) -> dict[str, str]:
    properties = {
        "s3.access-key-id": access.access_key_id,
        "s3.secret-access-key": access.secret_access_key,
        "s3.session-token": access.session_token,
        "s3.region": access.region,  # untold, pyiceberg asks Amazon, even about another server's bucket
        "s3.endpoint": access.endpoint_url,
    }
    return {name: value for name, value in properties.items() if value}


def _arrow_io(properties: dict[str, str]) -> FileIO:
    from pyiceberg.io.pyarrow import PyArrowFileIO

    return PyArrowFileIO(properties)


class _FolderIO(FileIO):
    def new_input(self, location: str) -> InputFile:
        # Another tool may spell a file's address in another way.
        return _File(location) if location.startswith(f"{_SCHEME}/") else _arrow_io({}).new_input(location)

    def new_output(self, location: str) -> OutputFile:
        return _File(location) if location.startswith(f"{_SCHEME}/") else _arrow_io({}).new_output(location)

    def delete(self, location: str | InputFile | OutputFile) -> None:
        _arrow_io({}).delete(location)


class _File(InputFile, OutputFile):
    @property
    def _path(self) -> Path:
        return Path(self.location.removeprefix(_SCHEME))

    def __len__(self) -> int:
        return self._path.stat().st_size

    def exists(self) -> bool:
        return self._path.exists()

    def open(self, seekable: bool = True) -> Any:
        return self._path.open("rb")

    def create(self, overwrite: bool = False) -> Any:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return self._path.open("wb" if overwrite else "xb")

    def to_input_file(self) -> InputFile:
        return self
