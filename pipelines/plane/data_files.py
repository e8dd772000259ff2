"""A pipeline's `files/`, kept in the lake by hash so that a runner needs no checkout."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import TaskOrder
from pipelines.plane.storage import Storage, open_storage
from pipelines.spec.guard import Reference

_FOLDER = "files"


def store(storage: Storage, content: bytes) -> str:
    digest = hashlib.sha256(content).hexdigest()
    if not storage.exists(storage.url(_FOLDER, digest)):
        storage.write(storage.url(_FOLDER, digest), content)
    return digest


@contextmanager
def laid_out_for(order: TaskOrder, wanted: Sequence[Reference], scratch: Path) -> Iterator[int]:
    """Make `files/…` mean this pipeline's files while the block runs. Yields their size in bytes.

    It changes the working directory, so the SQL runs as written and its errors name the user's own paths.
    """
    if not wanted:
        yield 0
        return
    storage, digests = open_storage(order.lake), order.data_files
    folder = scratch / "pipeline"
    folder.mkdir()
    try:
        size = 0
        for path in {path for reference in wanted for path in _candidates(reference, digests)}:
            content = _fetch(storage, path, digests[path])
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            size += (folder / path).write_bytes(content)
        with chdir(folder):
            yield size
    finally:
        shutil.rmtree(folder)


def _candidates(reference: Reference, digests: Mapping[str, str]) -> list[str]:
    """The files that a path could mean. The engine decides which of them a pattern matches."""
    wildcards = [reference.name.index(character) for character in "*?[" if character in reference.name]
    if wildcards:
        prefix = reference.name[: min(wildcards)]
        paths = [path for path in digests if path.startswith(prefix) and ".." not in path.split("/")]
    else:
        paths = [reference.name] if reference.name in digests else []
    if not paths:
        raise TaskFailed("unknown_file", f"The pipeline has no file {reference.name}.", reference.line)
    return paths


def _fetch(storage: Storage, path: str, digest: str) -> bytes:
    url = storage.url(_FOLDER, digest)
    content = storage.read(url) if storage.exists(url) else None
    if content is None or hashlib.sha256(content).hexdigest() != digest:
        raise TaskFailed("unknown_file", f"The lake's copy of {path} is missing or damaged: {url}.")
    return content
