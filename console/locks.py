"""Locks that every process of an installation honours."""

import fcntl
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection


def lock_for_transaction(name: str, *, shared: bool) -> None:
    """Held until the current transaction ends. SQLite needs none: its transactions run one at a time."""
    if connection.vendor == "postgresql":
        _advisory("pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock", name)


@contextmanager
def exclusively(name: str, *, wait: bool = True) -> Iterator[bool]:
    """For slow work, which must not sit inside a transaction. The lock dies with its holder.

    Yields whether the lock was taken, which with `wait` it always is.
    """
    with (_in_postgresql if connection.vendor == "postgresql" else _in_the_home)(name, wait) as taken:
        yield taken


@contextmanager
def _in_postgresql(name: str, wait: bool) -> Iterator[bool]:
    taken = _advisory("pg_advisory_lock" if wait else "pg_try_advisory_lock", name) is not False
    try:
        yield taken
    finally:
        if taken:
            _advisory("pg_advisory_unlock", name)


@contextmanager
def _in_the_home(name: str, wait: bool) -> Iterator[bool]:
    folder = settings.HOME / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            taken = True
        except BlockingIOError:
            taken = False
        yield taken


def _advisory(function: str, name: str) -> object:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [zlib.crc32(name.encode())])
        return cursor.fetchone()[0]
