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
def exclusively(name: str) -> Iterator[None]:
    """For slow work, which must not sit inside a transaction. The lock dies with its holder."""
    if connection.vendor == "postgresql":
        _advisory("pg_advisory_lock", name)
        try:
            yield
        finally:
            _advisory("pg_advisory_unlock", name)
    else:
        folder = settings.HOME / "locks"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _advisory(function: str, name: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [zlib.crc32(name.encode())])
