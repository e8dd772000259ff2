"""The `ctx` that a script is given. The runner decides what it may have; this side only asks."""

import json
import logging
import os
import socket
import threading
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from pipelines.plane.connections import Connection
from pipelines.spec.suggestions import did_you_mean

LEVEL_MARK = "\x1e"  # on both sides of the level that `ctx.log` puts before a line

_READERS: dict[str, Callable[[str], Any]] = {
    "integer": int,
    "decimal": Decimal,
    "boolean": lambda text: text == "true",
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "local_timestamp": datetime.fromisoformat,
}


def python_value(kind: str, text: str | None) -> Any:
    return None if text is None else _READERS.get(kind, str)(text)


class Refused(Exception):
    """Headrace's own answer to something that the script asked for or returned."""

    def __init__(self, error_class: str, message: str) -> None:
        super().__init__(error_class, message)
        self.error_class = error_class
        self.message = message

    def __str__(self) -> str:
        return self.message


class NoSuchFile(Refused, FileNotFoundError):
    pass


class NoSuchParameter(Refused, KeyError):
    pass


class Channel:
    """One JSON request a line, each followed by its reply."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._replies = self._socket.makefile("rb")
        self._lock = threading.Lock()
        self._owner = os.getpid()

    def ask(self, kind: str, *arguments: Any) -> Any:
        if os.getpid() != self._owner:
            raise RuntimeError("ctx works only in the step's own process. Pass others what they need.")
        with self._lock:
            self._socket.sendall(f"{json.dumps([kind, *arguments])}\n".encode())
            reply = json.loads(self._replies.readline())
        if refusal := reply.get("refusal"):
            raise (NoSuchFile if refusal[0] == "unknown_file" else Refused)(*refusal)
        return reply["value"]


class Parameters(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        remedy = "Declare it under parameters."
        if str(name).startswith("rl_"):
            remedy = f"Here the platform sets {', '.join(each for each in self if each.startswith('rl_'))}."
        message = f"This run has no parameter {name}. {did_you_mean(str(name), self)}{remedy}"
        raise NoSuchParameter("unknown_variable", message)


class Log(logging.Logger):
    """A standard logger that can also be called as `print` is."""

    def __call__(self, *values: object) -> None:
        self.info(" ".join(map(str, values)))


class _MarkingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "error" if record.levelno >= logging.ERROR else "warning"
        mark = f"{LEVEL_MARK}{'info' if record.levelno < logging.WARNING else level}{LEVEL_MARK}"
        # By the same pipe as prints, so that the two keep their order.
        with open(1, "w", errors="backslashreplace", closefd=False) as output:
            output.writelines(f"{mark}{line}\n" for line in self.format(record).splitlines())


class Volume:
    """Paths start at the volume's top."""

    def __init__(self, name: str, channel: Channel) -> None:
        self.name = name
        self._channel = channel

    def glob(self, pattern: str = "**") -> list[str]:
        return self._channel.ask("glob", self.name, os.fsdecode(pattern))

    def path(self, file: str) -> Path:
        """For a library that wants a path. An object on S3 is downloaded first."""
        return Path(self._channel.ask("file", self.name, os.fsdecode(file)))

    def open(self, file: str, mode: str = "r", **options: Any) -> IO[Any]:
        if set(mode) - set("rbt"):
            raise Refused("outside_volume", f"A step only reads the volume {self.name}. Return the rows.")
        return self.path(file).open(mode, **options)

    def read_bytes(self, file: str) -> bytes:
        return self.path(file).read_bytes()

    def read_text(self, file: str, encoding: str = "utf-8") -> str:
        return self.path(file).read_text(encoding)


class Context:
    def __init__(self, channel: Channel, values: Sequence[Sequence[Any]]) -> None:
        self._channel = channel
        self.parameters = Parameters((name, python_value(kind, text)) for name, kind, text in values)
        self.log = Log("step", logging.INFO)
        self.log.addHandler(_MarkingHandler())

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self.batches(name, columns).read_all()

    def batches(self, name: str, columns: Sequence[str] | None = None) -> pa.RecordBatchReader:
        """The same rows as `table`, with only one batch in memory at a time."""
        wanted = [columns] if isinstance(columns, str) else list(map(str, columns or ()))
        return pa.ipc.open_stream(pa.OSFile(self._channel.ask("table", str(name), wanted)))

    def volume(self, name: str) -> Volume:
        self._channel.ask("volume", str(name))
        return Volume(str(name), self._channel)

    def connection(self, name: str) -> Connection:
        return Connection(**self._channel.ask("connection", str(name)))
