"""Deleting the files of expired snapshots, once no reader can still be using them.

Each commit leaves a note of the snapshots and metadata files that it dropped. A later one deletes what only
those needed. A file that was never committed is in no note, so a running task's files are never touched; and
a note that is lost costs disk space, never data.
"""

import json
import uuid
from contextlib import suppress

from pyiceberg.io import FileIO
from pyiceberg.table.metadata import TableMetadata

from pipelines.plane.formats.iceberg.snapshots import urls_needed_by
from pipelines.plane.storage import Storage

GRACE_SECONDS = 3600
NOTES_PER_SWEEP = 20  # bounds what one task pays for a burst of earlier ones


def note_retired(storage: Storage, before: TableMetadata, after: TableMetadata) -> None:
    note = {
        "manifest_lists": sorted(_manifest_lists(before) - _manifest_lists(after)),
        "metadata_files": sorted(_metadata_files(before) - _metadata_files(after)),
    }
    if any(note.values()):
        name = f"{after.last_updated_ms:015}-{after.next_sequence_number():012}-{uuid.uuid4().hex}.json"
        # The commit has landed, and must be reported as such even if the disk is now full.
        with suppress(OSError):
            storage.write_lazily(f"{after.location}/retired/{name}", json.dumps(note).encode())


def has_due_notes(storage: Storage, location: str, now: float) -> bool:
    return any(_is_due(name, now) for name in storage.names_in(f"{location}/retired"))


def sweep(storage: Storage, io: FileIO, metadata: TableMetadata, now: float) -> int:
    folder = f"{metadata.location}/retired"
    names = sorted(storage.names_in(folder))
    due = [name for name in names[:NOTES_PER_SWEEP] if _is_due(name, now)]

    needed = {url for manifest_list in _manifest_lists(metadata) for url in urls_needed_by(io, manifest_list)}
    # A file lives through consecutive snapshots. So of those still in their grace, only the oldest can share
    # a file with the ones being deleted that a later one does not.
    for name in names[len(due) :]:
        if waiting := _read_note(storage, f"{folder}/{name}").get("manifest_lists"):
            needed.update(_urls_still_there(io, waiting))
            break

    unneeded: set[str] = set()
    for name in due:
        note = _read_note(storage, f"{folder}/{name}")
        unneeded.update(note.get("metadata_files", ()), _urls_still_there(io, note.get("manifest_lists", [])))
    # Another tool may have registered files that it keeps elsewhere. They are not ours to delete.
    unneeded = {url for url in unneeded - needed if url.startswith(f"{metadata.location}/")}
    # Data goes before the manifests that name it, so that an interrupted sweep can be finished.
    storage.delete(sorted(unneeded))
    storage.delete(f"{folder}/{name}" for name in due)
    return len(unneeded)


def urls_in_their_grace(storage: Storage, io: FileIO, location: str) -> set[str]:
    """What the notes have yet to delete, and readers may still be using."""
    urls: set[str] = set()
    for name in storage.names_in(f"{location}/retired"):
        note = _read_note(storage, f"{location}/retired/{name}")
        urls.update(note.get("metadata_files", ()), _urls_still_there(io, note.get("manifest_lists", [])))
    return urls


def _is_due(name: str, now: float) -> bool:
    return name < f"{int((now - GRACE_SECONDS) * 1000):015}"


def _read_note(storage: Storage, url: str) -> dict[str, list[str]]:
    try:
        return json.loads(storage.read(url))
    except (FileNotFoundError, ValueError):
        # Another sweep took it, or a power cut tore it.
        return {}


def _urls_still_there(io: FileIO, manifest_lists: list[str]) -> list[str]:
    urls: list[str] = []
    for manifest_list in manifest_lists:
        with suppress(FileNotFoundError):
            urls.extend(urls_needed_by(io, manifest_list))
    return urls


def _manifest_lists(metadata: TableMetadata) -> set[str]:
    return {snapshot.manifest_list for snapshot in metadata.snapshots}


def _metadata_files(metadata: TableMetadata) -> set[str]:
    return {entry.metadata_file for entry in metadata.metadata_log}
