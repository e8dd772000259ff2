"""Which files of a folder or a commit are the project's declarations."""

import re
from difflib import get_close_matches
from functools import lru_cache

PROJECT_FOLDERS = ("layers", "tables", "volumes", "connections", "storagerules", "environments", "pipelines")
MAX_FILE_BYTES = 100 * 1024 * 1024

# Not a place for a pipeline, but the likeliest mistake: the compiler must see it to say where it goes.
_MISPLACED_AT_ROOT = ("pipeline.yaml", "pipeline.yml")
# Emacs saves to #name#, and Office locks with ~$name.
_SCRATCH_PATTERN = re.compile(r"#.*#|~\$.*")
_LIKENESS = 0.83  # tabels is that like tables; pipelines_old is not that like pipelines
_SCRATCH_SUFFIXES = ("~", ".swp", ".swo", ".swx", ".bak", ".orig", ".tmp", ".pyc", "_jb_tmp___", "_jb_old___")
# 4913 is the file with which Vim tests whether it may write to a folder.
_SCRATCH_NAMES = ("4913", "thumbs.db", "desktop.ini")
_VOLUME_PATH_SEGMENTS = len(("volumes", "layer", "schema", "name.yaml"))


def is_project_file(path: str) -> bool:
    """Whether to hand `path` (relative to the project's root, with forward slashes) to the compiler."""
    segments = path.split("/")
    if any(not segment or segment.startswith(".") or segment == "__pycache__" for segment in segments):
        return False
    name = segments[-1].lower()
    if _SCRATCH_PATTERN.fullmatch(name) or name.endswith(_SCRATCH_SUFFIXES) or name in _SCRATCH_NAMES:
        return False
    if len(segments) == 1:
        return name in _MISPLACED_AT_ROOT
    if segments[0] == "pipelines":
        return True
    if segments[0] == "volumes" and len(segments) > _VOLUME_PATH_SEGMENTS:
        return False  # a volume's data, kept beside its declaration
    return is_yaml(path) and folder_meant_by(segments[0]) is not None


def is_among_declarations(path: str) -> bool:
    """Whether a folder at `path` could hold a project file."""
    top, *rest = path.split("/")
    if top == "volumes":
        return len(rest) + 1 < _VOLUME_PATH_SEGMENTS
    return folder_meant_by(top) is not None


@lru_cache(maxsize=256)
def folder_meant_by(name: str) -> str | None:
    """The project folder that a top-level name is, or nearly is. The compiler reports a near miss."""
    matches = get_close_matches(name.lower(), PROJECT_FOLDERS, n=1, cutoff=_LIKENESS)
    return matches[0] if matches and not name.startswith(".") else None


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))
