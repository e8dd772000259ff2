"""A task's temporary folder in the lake: the one place that the worker and the executors can all reach."""

import itertools
import re
import time
import uuid
from contextlib import suppress
from functools import lru_cache

from pyiceberg.io.pyarrow import PyArrowFileIO

from pipelines.plane.formats.iceberg.file_io import s3_properties
from pipelines.plane.storage import Storage

ABANDONED_AFTER_SECONDS = 2 * 24 * 3600  # twice as long as a task may run
_NAME = re.compile(r"\.spark-(\d+)-[0-9a-f]{32}")


class Scratch:
    """It lies beside the tables, since DuckDB may write nowhere else in a lake."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.io = _io(storage)
        self._url = storage.url("tables", f".spark-{int(time.time())}-{uuid.uuid4().hex}")
        self._numbers = itertools.count()
        self.folders = {self._url}  # that go when the task ends

    def new_folder(self) -> str:
        return f"{self._url}/{next(self._numbers)}"

    def close(self) -> None:
        for url in self.folders:
            _remove(self.storage, url)


def remove_abandoned(storage: Storage, *, now: float) -> None:
    """The folders of runners that were killed."""
    for name in storage.names_in(storage.url("tables")):
        if (ours := _NAME.fullmatch(name)) and int(ours[1]) < now - ABANDONED_AFTER_SECONDS:
            _remove(storage, storage.url("tables", name))


def _remove(storage: Storage, url: str) -> None:
    scheme, _, path = url.partition("://")
    with suppress(OSError):  # it may never have been made; otherwise it is abandoned
        _io(storage).fs_by_scheme(scheme, path.partition("/")[0]).delete_dir(path)


@lru_cache(maxsize=64)
def _io(storage: Storage) -> PyArrowFileIO:
    return PyArrowFileIO(s3_properties(storage.s3) if storage.s3 else {})
