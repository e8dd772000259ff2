"""The folders of a volume through which a delivered file moves. Importing this loads no engine.

incoming/<path>, replay/<path>        where senders and people put files
staging/<table>/<delivery>/<path>     matched to a load, and waiting for it
ingesting/<table>/<delivery>/<path>   being read
archive/<path>, unresolved/<path>     loaded; set aside. Under <delivery>/ when the path is taken
"""

import hashlib
import io
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import re2
from pydantic import ValidationError

from pipelines.plane.failures import TaskFailed
from pipelines.plane.volumes import Entry, Volume
from pipelines.spec.frozen import Frozen
from pipelines.spec.plans import VolumePlan

INCOMING, REPLAY, STAGING, INGESTING = "incoming", "replay", "staging", "ingesting"
ARCHIVE, UNRESOLVED = "archive", "unresolved"
AREAS = (INCOMING, REPLAY, STAGING, INGESTING, ARCHIVE, UNRESOLVED)

_DELIVERY = re.compile(r"[0-9]{8}T[0-9]{6}Z-[0-9a-f]{12}(-replay)?/")
# What browsers, SFTP clients, Hadoop and Office call a file that is not yet whole, or not data.
_UNFINISHED = re.compile(r"~\$.*|.*(\.(tmp|temp|part|partial|filepart|crdownload|_copying_)|~)", re.DOTALL)


class Reason(Frozen):
    """Why a file is in unresolved/."""

    text: str  # may quote the file's values, other than private ones
    table: str = ""  # whose load failed on it; empty if no load took it
    first_run_id: str = ""  # that run, or the one that it repaired
    declaration: str = ""  # a digest of the asset as it then was
    last_load: str = ""  # the task that had last loaded the table
    is_replay: bool = False
    at: datetime | None = None


@dataclass(frozen=True)
class AreaFile:
    area: str
    entry: Entry  # its path is below the area
    name: str  # the path under which it was delivered
    table: str = ""  # in staging and ingesting
    delivery: str = ""  # likewise

    @property
    def path(self) -> str:
        return f"{self.area}/{self.entry.path}"

    @property
    def is_replay(self) -> bool:
        return self.area == REPLAY or self.delivery.endswith("-replay")


def list_area(volume: Volume, area: str, *, containing: str = "", most: int | None = None) -> list[AreaFile]:
    return [_described(area, entry) for entry in volume.files_under(area, containing=containing, most=most)]


def waiting_for(volume: Volume, table: str) -> list[AreaFile]:
    """The files that a table's loads have taken, and neither archived nor set aside."""
    found = (
        _described(area, replace(entry, path=f"{table}/{entry.path}"))
        for area in (STAGING, INGESTING)
        for entry in volume.files_under(f"{area}/{table}")
    )
    # Once each: a move on S3 may have been cut in half.
    return list({file.delivery: file for file in found if file.delivery}.values())


def unless_moved() -> suppress:
    """Another load, or a person, may move a file at any moment."""
    return suppress(FileNotFoundError)


def delivered_name(path: str) -> str:
    """Without the folder that kept it apart from another file of that name."""
    return path.partition("/")[2] if _DELIVERY.match(path) else path


def is_unfinished(path: str) -> bool:
    return bool(_UNFINISHED.fullmatch(path.rpartition("/")[2].lower()))


def matches(pattern: str | None, path: str) -> bool:
    """A pattern is for the whole of a file's name, or of its path below incoming/."""
    if pattern is None:
        return True
    path = printable(path)
    return any(re2.fullmatch(pattern, text) for text in (path.rpartition("/")[2], path))


def takers(plan: VolumePlan, path: str) -> list[str]:
    """The tables whose loads match a file. It is loaded only if there is exactly one."""
    return [table for table, pattern in plan.loads.items() if matches(pattern, path)]


def printable(path: str) -> str:
    """A file system allows names that are not text."""
    return path.encode(errors="replace").decode()


def reason_of(volume: Volume, path: str) -> Reason | None:
    """For a path below unresolved/. None for a file that someone else has put there."""
    try:
        with volume.open(_reason_path(path)) as note:
            return Reason.model_validate_json(note.read())
    except (FileNotFoundError, ValidationError):
        return None


def stage(volume: Volume, file: AreaFile, table: str, *, is_replay: bool) -> None:
    volume.move(file.path, f"{STAGING}/{table}/{_new_delivery(volume, file, is_replay)}/{file.name}")
    if file.area == UNRESOLVED:
        volume.delete(_reason_path(file.entry.path))


def shift(volume: Volume, file: AreaFile, area: str) -> AreaFile:
    """Between staging and ingesting."""
    if area != file.area:
        volume.move(file.path, f"{area}/{file.entry.path}")
    return _described(area, file.entry)


def archive(volume: Volume, file: AreaFile) -> None:
    volume.move(file.path, f"{ARCHIVE}/{_vacant(volume, ARCHIVE, file)}")


def set_aside(volume: Volume, file: AreaFile, reason: Reason) -> None:
    path = _vacant(volume, UNRESOLVED, file)
    reason = reason.model_copy(update={"is_replay": file.is_replay, "at": datetime.now(UTC)})
    volume.put(_reason_path(path), io.BytesIO(reason.model_dump_json().encode()))
    volume.move(file.path, f"{UNRESOLVED}/{path}")


def replay(volume: Volume, area: str, path: str) -> str:
    """Have the next load read a file again. Returns its new path in the volume.

    An archived file is loaded although its content is known. An unresolved one is delivered anew.
    """
    file = _described(area, Entry(path, 0, datetime.now(UTC).timestamp(), ""))
    missing = TaskFailed("unknown_file", f"{volume.name} has no file {printable(path)} in {area}/.")
    if area not in (ARCHIVE, UNRESOLVED) or not volume.exists(file.path):
        raise missing
    reason = reason_of(volume, path) if area == UNRESOLVED else None
    to = REPLAY if area == ARCHIVE or (reason and reason.is_replay) else INCOMING
    target = f"{to}/{_vacant(volume, to, file)}"
    try:
        volume.move(file.path, target)
    except FileNotFoundError:
        raise missing from None
    if reason:
        volume.delete(_reason_path(path))
    return target


def _described(area: str, entry: Entry) -> AreaFile:
    table, path = "", entry.path
    if area in (STAGING, INGESTING) and _DELIVERY.match(rest := path.partition("/")[2]):
        table, path = path.partition("/")[0], rest
    return AreaFile(area, entry, delivered_name(path), table, path.partition("/")[0] if table else "")


def _new_delivery(volume: Volume, file: AreaFile, is_replay: bool) -> str:
    # Where a move can be cut in half, its repetition must lead to the same place.
    seed = uuid.uuid4().hex if volume.moves_atomically else f"{file.path} {file.entry.version}"
    stamp = datetime.fromtimestamp(max(file.entry.modified_at, 0), UTC).strftime("%Y%m%dT%H%M%SZ")
    return f"{stamp}-{_digest(seed)[:12]}{'-replay' if is_replay else ''}"


def _vacant(volume: Volume, area: str, file: AreaFile) -> str:
    if not volume.is_taken(f"{area}/{file.name}"):
        return file.name
    return f"{file.delivery or _new_delivery(volume, file, False)}/{file.name}"


def _reason_path(path: str) -> str:
    return f"{UNRESOLVED}/.reasons/{_digest(path)}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
