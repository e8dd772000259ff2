"""Locks. Only set-up holds one in the database between transactions, where a frozen holder would keep it."""

import fcntl
import math
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from django.conf import settings
from django.db import connection

_POLL_SECONDS = 0.01


def lock_for_transaction(name: str, *, shared: bool) -> None:
    """Held until the current transaction ends. SQLite needs none: its transactions run one at a time."""
    if connection.vendor == "postgresql":
        _advisory("pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock", name)


@contextmanager
def exclusively(name: str, *, wait: bool = True, seconds: float = math.inf) -> Iterator[bool]:
    """Among the processes that share this home. Yields whether the lock was taken within `seconds`."""
    folder = settings.HOME / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + (seconds if wait else 0)
    with (folder / name).open("w") as file:
        while not (taken := try_lock(file)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        yield taken


def try_lock(file: IO[str]) -> bool:
    """The lock lasts until the file is closed, or its process dies."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def lock_for_set_up() -> Iterator[None]:
    """Among all the processes that share the database."""
    if connection.vendor != "postgresql":
        with exclusively("setup"):
            yield
        return
    _advisory("pg_advisory_lock", "setup")
    try:
        yield
    finally:
        _advisory("pg_advisory_unlock", "setup")


def _advisory(function: str, name: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [zlib.crc32(name.encode())])
