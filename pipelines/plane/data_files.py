"""The files that a statement reads: a volume's, and its pipeline's `files/`.

The latter are kept in the lake by hash, so that a runner needs no checkout.
"""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import TaskOrder
from pipelines.plane.storage import Storage, open_storage
from pipelines.spec.guard import Reference
from pipelines.spec.names import volume_of

_FOLDER = "files"


def store(storage: Storage, content: bytes) -> str:
    digest = hashlib.sha256(content).hexdigest()
    if not storage.exists(storage.url(_FOLDER, digest)):
        storage.write(storage.url(_FOLDER, digest), content)
    return digest


@contextmanager
def laid_out_for(order: TaskOrder, wanted: Sequence[Reference], scratch: Path) -> Iterator[int]:
    """Make `files/…` and `volume://…` mean these files while the block runs. Yields their size in bytes.

    It changes the working directory, so the SQL runs as written and its errors name the user's own paths.
    To DuckDB, `volume://name/file` is a relative path that starts with the folder `volume:`.
    """
    if not wanted:
        yield 0
        return
    storage, digests = open_storage(order.lake), order.data_files
    folder = scratch / "pipeline"
    folder.mkdir()
    try:
        size = sum(_lay_out_volume(order, each, folder) for each in wanted if volume_of(each.name))
        own = [reference for reference in wanted if not volume_of(reference.name)]
        for path in {path for reference in own for path in _candidates(reference, digests)}:
            content = _fetch(storage, path, digests[path])
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            size += (folder / path).write_bytes(content)
        with chdir(folder):
            yield size
    finally:
        shutil.rmtree(folder)


def _lay_out_volume(order: TaskOrder, reference: Reference, folder: Path) -> int:
    from pipelines.plane.volumes import open_volume  # slow to import, and the control plane only stores

    name = volume_of(reference.name)
    pattern, size = reference.name.removeprefix(f"volume://{name}/"), 0
    try:
        volume = open_volume(order, name)
        paths = volume.glob(pattern)
        if not paths:
            raise volume.nothing_at(pattern)
        for path in paths:
            if not (copy := folder / "volume:" / name / path).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                volume.fetch(path, copy)
                size += copy.stat().st_size
    except TaskFailed as failure:
        raise TaskFailed(failure.error_class, failure.message, reference.line) from None
    return size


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
