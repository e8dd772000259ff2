"""Reading one file of a pipeline's folder. The listing is the allowlist, and every read is audited."""

import hashlib
import logging
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.db import DatabaseError
from django.utils import timezone

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api.limits import Limit
from console.audit.actions import record
from console.errors import FailedPrecondition, InvalidArgument, Refusal, Unavailable
from console.projects.models import Environment
from pipelines import clones
from pipelines.credentials import holds_credential
from pipelines.models import Pipeline, PipelineVersion

MAX_BYTES = 256 * 1024
_PATIENCE_SECONDS = 2  # a request thread must not sit behind a slow git server
# Enough for a whole listing in one go.
READ_LIMIT = Limit("file reads", per_minute=120, at_once=4)

_REFUSALS = {
    "file_not_listed": "The pipeline's listing has no such file. Choose one from the listing.",
    "file_listing_moved": "The file has changed since it was listed. Reload the listing.",
    "file_too_big": "The file is over 256 KiB. Open it in the repository.",
    "file_not_text": "The file is not UTF-8 text. Open it in the repository.",
    "file_unreadable_name": "The file's name breaks the naming rules. Rename it.",
    "file_source_unavailable": "The file could not be read from git just now. Try again after a sync.",
    "file_source_mismatch": "What git holds differs from the listing. Sync the project and try again.",
    "file_withheld": "The file is withheld because it may hold a password or key. Open it in the repository.",
}
_REFUSED_PROBLEMS = {
    "too_big": "file_too_big",
    "not_text": "file_not_text",
    "bad_name": "file_unreadable_name",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileText:
    content: str
    sha256: str
    commit: str


def read_file(pipeline: Pipeline, path: str, sha256: str, *, actor: Actor) -> FileText:
    project = pipeline.environment.project
    actor.require(Permission.READ_FILE, project)
    _check_request(path, sha256)
    assert pipeline.version is not None
    try:
        with READ_LIMIT.counting(actor, now=timezone.now()):
            text = _read(pipeline, pipeline.version, path, sha256)
    except Refusal as refusal:
        if refusal.reason == "file_withheld":
            _audit(actor, "pipeline.file.withhold", pipeline, path, sha256)
        raise
    _audit(actor, "pipeline.file.read", pipeline, path, sha256)
    return text


def _check_request(path: str, sha256: str) -> None:
    malformed = (
        re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", path)
        or len(path.encode()) > 255
        or path != posixpath.normpath(path)
        or {"", ".", ".."} & set(path.split("/"))
    )
    if malformed or not re.fullmatch("[0-9a-f]{64}", sha256):
        raise InvalidArgument(
            "Give the path and the SHA-256 exactly as the listing has them.", reason="file_path"
        )


def _read(pipeline: Pipeline, version: PipelineVersion, path: str, sha256: str) -> FileText:
    listed = next((file for file in version.plan.listing.files if file.path == path), None)
    if listed is None:
        raise _refusal("file_not_listed")
    if listed.sha256 != sha256:
        raise _refusal("file_listing_moved")
    if listed.problem in _REFUSED_PROBLEMS:
        raise _refusal(_REFUSED_PROBLEMS[listed.problem])
    content = _content(
        pipeline.environment, version.files_commit, f"pipelines/{pipeline.name}/{path}", sha256
    )
    if len(content) > MAX_BYTES:
        raise _refusal("file_too_big")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise _refusal("file_source_mismatch")
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise _refusal("file_not_text") from None
    if "\0" in text:
        raise _refusal("file_not_text")
    if _must_withhold(text):
        raise _refusal("file_withheld")
    return FileText(text, sha256, version.files_commit)


def _content(environment: Environment, commit: str, path: str, sha256: str) -> bytes:
    with suppress(KeyError, OSError):
        return clones.read_file(environment, commit, path)
    # Another machine may have done the sync, so this one's clone can be behind.
    if environment.follows_folder:
        return _from_folder(Path(environment.source) / path, sha256)
    with suppress(KeyError, OSError, Refusal), clones.locked(environment, seconds=_PATIENCE_SECONDS):
        clones.fetch(environment)
        return clones.read_file(environment, commit, path)
    raise _refusal("file_source_unavailable")


def _from_folder(file: Path, sha256: str) -> bytes:
    """A folder keeps no history, so its file serves only while it is still the one that was listed."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_BYTES:
            content = file.read_bytes()
            if hashlib.sha256(content).hexdigest() == sha256:
                return content
    raise FailedPrecondition(
        "The project follows a folder that was applied from another home, and this server cannot read the "
        "file there as it was then. Sync the project, mount the folder here at the same path, or follow git.",
        reason="file_source_unavailable",
    )


def _must_withhold(text: str) -> bool:
    try:
        return holds_credential(text)
    except Exception as error:
        logger.error("The check for credentials could not run: %s", type(error).__name__)
        return True


def _audit(actor: Actor, action: str, pipeline: Pipeline, path: str, sha256: str) -> None:
    environment = pipeline.environment
    try:
        record(actor, action, environment.project, f"{environment}/{pipeline.name}", path=path, sha256=sha256)
    except DatabaseError:
        raise Unavailable("The read could not be recorded. Try again.", reason="unavailable_retry") from None


def _refusal(reason: str) -> FailedPrecondition:
    return FailedPrecondition(_REFUSALS[reason], reason=reason)
