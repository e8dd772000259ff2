"""One process executes an embedded home. It holds this lock, and writes in it how to reach it."""

import json
import os
from dataclasses import asdict, dataclass
from typing import IO

from django.conf import settings

from console.locks import try_lock

_held: IO[str] | None = None


@dataclass(frozen=True)
class Holder:
    pid: int
    address: str = ""  # of its console, if it serves one
    bell: str = ""  # the path of its Unix socket, if it takes other processes' work


def take(*, address: str = "", bell: str = "") -> bool:
    """Take the lock for the rest of this process's life, unless another process has it."""
    global _held
    file = (settings.HOME / "executor.lock").open("a")
    if not try_lock(file):
        file.close()
        return False
    file.truncate(0)
    json.dump(asdict(Holder(os.getpid(), address, bell)), file)
    file.flush()
    _held = file
    return True


def is_ours() -> bool:
    return _held is not None


def holder() -> Holder | None:
    """The last process that took the lock. It may have died since."""
    try:
        return Holder(**json.loads((settings.HOME / "executor.lock").read_text()))
    except (FileNotFoundError, ValueError):
        return None
