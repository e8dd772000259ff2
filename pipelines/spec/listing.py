"""A pipeline's folder as the console and the API list it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple, get_args

from pipelines.spec.decoding import NotText, decode
from pipelines.spec.plans import FileRole, ListedFile, Listing

DESIGN_DOC = "DESIGN.md"
MAX_TEXT_BYTES = 256 * 1024
MAX_LISTED_FILES = 100
MAX_FOLDER_BYTES = 4 * 1024 * 1024
MAX_PATH_BYTES = 255

_GOOD_NAME = re.compile(r"([a-z0-9_-]+/)*[a-z0-9_-]+\.[a-z0-9_-]+")
_FLOW = re.compile(r"flows/[^/]+\.yaml")
_ROLE_BY_EXTENSION: dict[str, FileRole] = {".sql": "sql", ".py": "python", ".scala": "scala"}


class FileUse(NamedTuple):
    """The files that an asset names, as it wrote them."""

    asset: str
    sql_file: str = ""
    flow: str = ""
    python_file: str = ""


def list_folder(folder: Mapping[str, bytes], uses: Iterable[FileUse], names_design_doc: bool) -> Listing:
    """`folder` holds every file but pipeline.yaml, by its path inside the pipeline's folder."""
    users: defaultdict[tuple[FileRole, str], list[str]] = defaultdict(list)
    flows: dict[str, str] = {}
    for use in uses:
        users["sql", clean_path(use.sql_file)].append(use.asset)
        users["flow", clean_path(use.flow)].append(use.asset)
        users["python", clean_path(use.python_file)].append(use.asset)
        if flow := clean_path(use.flow):
            flows.setdefault(clean_path(use.sql_file), flow)

    hashes = {path: sha256(folder[path]).hexdigest() for path in sorted(folder)}
    files = []
    for path in list(hashes)[:MAX_LISTED_FILES]:
        role = role_of(path)
        used_by = tuple(users[role, path])
        is_unused = not names_design_doc if role == "design" else role in ("sql", "flow") and not used_by
        files.append(
            ListedFile(
                path=path,
                role=role,
                size_bytes=len(folder[path]),
                sha256=hashes[path],
                used_by=used_by,
                problem=problem_of(path, folder[path]) or ("unused" if is_unused else ""),
                generated_from=flows.get(path, "") if role == "sql" else "",
            )
        )
    files.sort(key=lambda file: get_args(FileRole).index(file.role))
    return Listing(digest=_digest(hashes), files=tuple(files), warnings=_warnings(folder))


def clean_path(written: str) -> str:
    """The path that a name in pipeline.yaml means; empty if it means none inside the folder."""
    path = posixpath.normpath(written.strip())
    return "" if path == "." or path.partition("/")[0] in ("", "..") else path


def role_of(path: str) -> FileRole:
    if path == DESIGN_DOC:
        return "design"
    if path.startswith("files/"):
        return "other"
    if _FLOW.fullmatch(path):
        return "flow"
    return _ROLE_BY_EXTENSION.get(posixpath.splitext(path)[1].lower(), "other")


def problem_of(path: str, content: bytes) -> str:
    """What makes a file unusable as text, in the listing's word; empty if nothing does."""
    if _is_badly_named(path):
        return "bad_name"
    if len(content) > MAX_TEXT_BYTES:
        return "too_big"
    try:
        decode(content)
    except NotText:
        return "not_text"
    return ""


def _is_badly_named(path: str) -> bool:
    # A good name is ASCII, so its characters are its bytes.
    return path != DESIGN_DOC and (len(path) > MAX_PATH_BYTES or not _GOOD_NAME.fullmatch(path))


def _digest(hashes: Mapping[str, str]) -> str:
    counted = [path for path in hashes if not _is_badly_named(path)]
    version = "v2" if any(role_of(path) in ("design", "flow") for path in counted) else "v1"
    manifest = "".join(f"{hashes[path]}  {path}\n" for path in counted)
    return f"{version}:{sha256(manifest.encode()).hexdigest()}"


def _warnings(folder: Mapping[str, bytes]) -> tuple[str, ...]:
    if len(folder) > MAX_LISTED_FILES:
        return ("too_many_files",)
    return ("too_large",) if sum(map(len, folder.values())) > MAX_FOLDER_BYTES else ()
