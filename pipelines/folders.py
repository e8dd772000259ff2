"""Reading a project from a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from console.errors import FailedPrecondition, NotFound
from pipelines.spec.findings import Finding
from pipelines.spec.tree import MAX_FILE_BYTES, PROJECT_FOLDERS, is_among_declarations, is_project_file


@dataclass
class Tree:
    """A project's files by path, and a finding for each that could not be taken."""

    files: dict[str, bytes] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    data: set[str] = field(default_factory=set)  # those of the files that lie in a volume

    def refuse(self, path: str, rule: str, message: str, remedy: str) -> None:
        self.findings.append(Finding(path, 1, rule, message, remedy))

    def has_room_for(self, path: str, size: int) -> bool:
        if size > MAX_FILE_BYTES:
            limit = f"A project's file may be at most {MAX_FILE_BYTES // 2**20} MiB."
            self.refuse(path, "file-too-large", limit, "Split it, or keep it outside the project.")
        return size <= MAX_FILE_BYTES


def existing_folder(path: str | Path) -> Path:
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise NotFound(
            f"There is no folder {folder}. Check the path, or create a project with `headrace init`."
        )
    return folder


def project_folder(path: str | Path) -> Path:
    """The folder named; or, for a path inside a project's own folders, that project's root."""
    named = Path(path).expanduser().resolve()
    for part in (named, *named.parents):
        if (
            part.name in PROJECT_FOLDERS
            and named.exists()
            and not _holds_pipelines(named)
            and _holds_pipelines(part.parent)
        ):
            return part.parent
    return existing_folder(named)


def current_project_folder() -> Path:
    """The current folder, or the nearest one above it that holds a pipeline."""
    here = Path.cwd().resolve()
    for folder in (here, *here.parents):
        if _holds_pipelines(folder):
            return folder
    return here


def read_folder(root: Path) -> Tree:
    tree = Tree()
    for file in _walk(existing_folder(root)):
        path = os.fsencode(file.relative_to(root).as_posix()).decode(errors="replace")
        if not is_project_file(path):
            continue
        try:
            if not file.is_file():
                tree.refuse(path, "file-unreadable", "This is not a file.", "Remove it, or repair its link.")
            elif tree.has_room_for(path, file.stat().st_size):
                tree.files[path] = file.read_bytes()
        except OSError as error:
            tree.refuse(path, "file-unreadable", f"{error.strerror}.", "Let Headrace read it, or remove it.")
    return tree


def _holds_pipelines(folder: Path) -> bool:
    return folder.is_dir() and any(folder.glob("pipelines/*/pipeline.yaml"))


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        # Going on would apply a project with a part missing.
        raise FailedPrecondition(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")

    for name, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        subfolders[:] = [
            subfolder
            for subfolder in subfolders
            if not subfolder.startswith(".")
            and is_among_declarations((folder / subfolder).relative_to(root).as_posix())
            and not _leads_back_up(folder / subfolder)
        ]
        yield from (folder / file for file in files)


def _leads_back_up(folder: Path) -> bool:
    """Following such a link would never end."""
    return folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
