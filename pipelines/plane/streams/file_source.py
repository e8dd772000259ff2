"""A file of JSON lines, followed as it grows. It is one partition, and a line's number is its offset."""

import codecs
import hashlib
import json
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

from pipelines.plane.streams.messages import MOST_BATCH_BYTES, Messages
from pipelines.spec.streams.refusals import StreamError

_POLL_SECONDS = 0.05


def open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise StreamError(f"{path} cannot be read: {error.strerror}. Name a file of JSON lines.") from None


class FileSource:
    def __init__(self, path: Path, *, follows: bool) -> None:
        self._path = path
        self._follows = follows
        self._file = open_file(path)
        self._next_number = 1
        self._is_owed_line_end = False
        self._is_at_end = False
        self.identity = ""
        self.starts = {0: 1}

    def open(self, identity: str, positions: Mapping[int, int]) -> None:
        self.starts = dict(positions or self.starts)
        while self._next_number < self.starts[0] and self._line() is not None:
            pass
        if self._next_number < self.starts[0] or identity not in ("", self.identity or identity):
            raise self._replaced()

    def poll(self, rows: int, seconds: float, is_stopping: Callable[[], bool]) -> Messages:
        messages, size = Messages(), 0
        deadline = time.monotonic() + seconds
        while len(messages) < rows and size < MOST_BATCH_BYTES:
            line = self._line()
            if line:
                messages.offsets.append(self._next_number - 1)
                messages.values.append(line)
                size += len(line)
            elif line is None:
                if not self._follows or is_stopping() or time.monotonic() >= deadline:
                    break
                time.sleep(_POLL_SECONDS)
        messages.partitions = [0] * len(messages)
        return messages

    def verify(self) -> None:
        try:
            named = self._path.stat()
        except FileNotFoundError:
            raise self._replaced() from None
        if not os.path.samestat(named, os.fstat(self._file.fileno())):
            # An editor saves a longer file as a new one.
            self._file.close()
            identity, starts, position = self.identity, self.starts, self._next_number
            self._file, self._next_number, self._is_owed_line_end = open_file(self._path), 1, False
            self.identity = ""
            self.open(identity, {0: position})
            self.starts = starts
        elif named.st_size < self._file.tell():
            raise self._replaced()

    def is_caught_up(self) -> bool:
        return self._is_at_end

    def lag(self) -> int | None:
        return 0 if self._is_at_end else None

    def close(self) -> None:
        self._file.close()

    def _line(self) -> bytes | None:
        """None at the end. A last line with no line end may still be being written."""
        whole = self._file.readline()
        if self._is_owed_line_end and whole:
            self._is_owed_line_end = whole == b"\r"
            if not whole.strip():
                return b""
        line = whole.removeprefix(codecs.BOM_UTF8).strip()
        has_end = whole.endswith(b"\n")
        self._is_at_end = not has_end and (not line or (self._follows and not _is_complete(line)))
        if self._is_at_end:
            self._file.seek(-len(whole), os.SEEK_CUR)
            return None
        self._is_owed_line_end = not has_end
        self._next_number += 1
        if line and not self.identity:
            self.identity = hashlib.sha256(line).hexdigest()
        return line

    def _replaced(self) -> StreamError:
        return StreamError(
            f"{self._path} is no longer the file that the stream has read part of. Put that one back, or "
            "delete the stream and create it again to read this one from its start."
        )


def _is_complete(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
