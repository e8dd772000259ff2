"""A bounded file of JSON lines: when it is full it becomes `<name>.1`, and a new one begins."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

MOST_BYTES = 8 << 20
_POLL_SECONDS = 0.1


def entry(event: str, **details: Any) -> str:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": now, "event": event, **details})


class Journal:
    """Only the holder of the stream's lock writes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._older = path.with_name(f"{path.name}.1")

    def note(self, event: str, **details: Any) -> None:
        self.append([entry(event, **details)])

    def append(self, lines: Iterable[str], *, durably: bool = False) -> None:
        pending = iter(lines)
        while True:
            with self.path.open("ab") as file:
                room = MOST_BYTES - file.tell()
                while room > 0 and (line := next(pending, None)) is not None:
                    room -= file.write(f"{line}\n".encode())
                if durably:
                    file.flush()
                    os.fsync(file.fileno())
            if room > 0:
                return
            self.path.replace(self._older)

    def mend(self) -> None:
        """Drop a line that a kill cut short."""
        with suppress(FileNotFoundError), self.path.open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)

    def newest_first(self) -> Iterator[str]:
        for path in (self.path, self._older):
            with suppress(FileNotFoundError):
                yield from _newest_first(path.read_bytes())

    def tail(self, count: int) -> list[str]:
        return list(islice(self.newest_first(), count))[::-1]

    def follow(self, count: int, keep_going: Callable[[], bool]) -> Iterator[str]:
        """The last `count` lines, and then each new one for as long as `keep_going` says so."""
        file: BinaryIO | None = None
        unfinished, is_first = b"", True
        try:
            while True:
                is_last, is_replaced = not keep_going(), False
                with suppress(FileNotFoundError):
                    file = file or self.path.open("rb")
                    is_replaced = not os.path.samestat(os.fstat(file.fileno()), self.path.stat())
                content = unfinished + (file.read() if file else b"")
                unfinished = content[content.rfind(b"\n") + 1 :]
                yield from reversed(list(islice(_newest_first(content), count if is_first else None)))
                is_first = False
                if file and is_replaced:
                    file.close()
                    file, unfinished = None, b""
                elif is_last:
                    return
                else:
                    time.sleep(_POLL_SECONDS)
        finally:
            if file:
                file.close()


def _newest_first(content: bytes) -> Iterator[str]:
    end = content.rfind(b"\n")
    while end > 0:
        start = content.rfind(b"\n", 0, end)
        yield content[start + 1 : end].decode(errors="replace")
        end = start
