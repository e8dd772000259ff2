"""Putting a file where a load will find it."""

import os
import uuid
from contextlib import suppress
from datetime import datetime
from typing import BinaryIO

from django.db import transaction
from django.db.models import F

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import AlreadyExists, InvalidArgument, NotFound
from console.locks import exclusively
from pipelines.plane.failures import TaskFailed
from pipelines.plane.loading import areas
from pipelines.plane.volumes import Volume
from runs.arrivals.models import Arrival, DeclaredVolume
from runs.arrivals.reaching import reach

REPLAYABLE = (areas.ARCHIVE, areas.UNRESOLVED)
_LONGEST_NAME_BYTES = 255
_LONGEST_PATH_BYTES = 700  # an S3 key has 1,024, and a load adds its own folders


def deliver_file(declared: DeclaredVolume, name: str, content: BinaryIO, *, actor: Actor) -> str:
    """All of it appears in incoming/ at once, or none. Returns its path in the volume."""
    actor.require(Permission.RUN, declared.environment.project)
    _check_name(name)
    path, hidden = f"{areas.INCOMING}/{name}", f"{areas.INCOMING}/.upload-{uuid.uuid4().hex}"
    with reach(declared) as volume:
        _require_vacant(volume, path)  # before a long copy
        try:
            volume.put(hidden, content)
            with exclusively(f"volume-{declared.pk}"):
                _require_vacant(volume, path)
                _record(actor, "volume.upload", declared, file=name)
                volume.move(hidden, path)
        finally:
            with suppress(OSError):
                volume.delete(hidden)
    return path


def replay_file(declared: DeclaredVolume, path: str, *, actor: Actor, now: datetime) -> str:
    """`path` is in the volume, and so is the new one that is returned."""
    actor.require(Permission.RUN, declared.environment.project)
    area, _, below = path.partition("/")
    if area not in REPLAYABLE or any(not name or name[0] == "." or "\0" in name for name in below.split("/")):
        raise InvalidArgument("Name a file in archive/ or unresolved/, such as archive/orders.csv.")
    with reach(declared) as volume, exclusively(f"volume-{declared.pk}"):
        try:
            target = areas.replay(volume, area, below)
        except TaskFailed as missing:
            raise NotFound(f"{missing.message} It may have been replayed already.") from None
    with transaction.atomic():
        _record(actor, "volume.replay", declared, file=areas.printable(path))
        if target.startswith(f"{areas.INCOMING}/"):
            # It is the same version as before, and a rule may not have looked since it left.
            declared.rules.update(generation=F("generation") + 1, look_at=now)
            returned = areas.printable(target.partition("/")[2])
            Arrival.objects.filter(rule__volume=declared, path=returned).delete()
    return target


def _check_name(path: str) -> None:
    names = path.split("/")
    if not path.isprintable() or "\\" in path:
        problem = "holds a backslash or a character that cannot be printed"
    elif any(not name or name.startswith(".") for name in names):
        problem = "is empty or starts with a dot, or one of its folders does"
    elif max(len(os.fsencode(name)) for name in names) > _LONGEST_NAME_BYTES:
        problem = f"is longer than {_LONGEST_NAME_BYTES} bytes"
    elif len(os.fsencode(path)) > _LONGEST_PATH_BYTES:
        problem = f"is longer than {_LONGEST_PATH_BYTES} bytes with its folders"
    elif areas.is_unfinished(path):
        problem = "is that of a file still being written, which nothing would take"
    else:
        return
    raise InvalidArgument(f"The file's name {problem}. Give it another.")


def _require_vacant(volume: Volume, path: str) -> None:
    if volume.is_taken(path):
        raise AlreadyExists(
            f"{path} is taken. Wait until that file is loaded, or give this one another name."
        )


def _record(actor: Actor, action: str, declared: DeclaredVolume, *, file: str) -> None:
    record(actor, action, declared.environment.project, f"{declared.environment}/{declared}", file=file)
