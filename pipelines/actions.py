"""Following a source, and applying what it holds."""

import logging
from datetime import datetime
from pathlib import Path

from django.utils.text import slugify

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.errors import InvalidArgument, Refusal
from console.locks import exclusively
from console.projects.actions import follow
from console.projects.models import Environment
from console.text import checked_text
from pipelines import clones, revisions
from pipelines.folders import existing_folder, read_folder
from pipelines.models import Revision, SyncState

FOLDER_ENVIRONMENT = "dev"
GIT_ENVIRONMENT = "prod"

logger = logging.getLogger(__name__)


def follow_folder(folder: Path, *, actor: Actor) -> Environment:
    """The environment that follows this folder, added if there is none."""
    known = Environment.objects.select_related("project").filter(source=str(folder), branch="").first()
    return known or follow(
        _slug_of(folder.name), FOLDER_ENVIRONMENT, source=str(folder), branch="", actor=actor
    )


def add_project(
    source: str, *, slug: str = "", name: str = "", branch: str = "", replace: bool = False, actor: Actor
) -> Environment:
    """Follow a git repository, or a folder that is not one. Nothing is added unless it can be read."""
    actor.require(Permission.MANAGE, None)
    source = checked_text("source", source, shortest=1, longest=2000)
    branch = checked_text("branch", branch, longest=255)
    is_git = True
    if ":" not in source or Path(source).is_absolute():
        folder = existing_folder(source)
        source = str(folder)
        is_git = bool(branch) or (folder / ".git").exists() or (folder / "HEAD").is_file()
    if is_git:
        branch = branch or clones.default_branch(source)
        clones.branch_commit(source, branch)
    slug = slug or _slug_of(source.rstrip("/").replace(":", "/").rpartition("/")[2].removesuffix(".git"))
    name = name or (GIT_ENVIRONMENT if is_git else FOLDER_ENVIRONMENT)
    return follow(slug, name, source=source, branch=branch, replace=replace, actor=actor)


def sync(environment: Environment, *, actor: Actor, now: datetime, retry_refused: bool = True) -> Revision:
    """Read the source and apply it. Returns the head's revision, which says whether it was applied."""
    actor.require(Permission.RUN, environment.project)
    with exclusively(f"sync-{environment.pk}"):
        state, _ = SyncState.objects.get_or_create(environment=environment)
        try:
            if environment.follows_folder:
                tree = read_folder(Path(environment.source))
                head = clones.snapshot(environment, tree.files)
            else:
                tree, head = None, clones.fetch(environment)
        except Refusal as refusal:
            _record_error(state, refusal.message)
            raise
        _record_error(state, "")
        # A file that could not be read is in no snapshot, so it does not show as a new commit.
        unchanged = state.head and state.head.commit == head.commit and not (tree and tree.findings)
        if state.head and unchanged and (state.head.applied or not retry_refused):
            return state.head
        tree = tree or clones.read_tree(environment, head.commit)
        return revisions.apply_commit(state, head, tree, actor=actor, now=now)


def sync_all(now: datetime) -> None:
    for environment in Environment.objects.select_related("project"):
        try:
            sync(environment, actor=Actor.system("sync"), now=now, retry_refused=False)
        except Refusal:
            continue  # the console shows it
        except Exception:
            logger.exception("Could not sync %s", environment)


def _record_error(state: SyncState, error: str) -> None:
    if state.error != error:
        state.error = error
        state.save(update_fields=["error"])


def _slug_of(name: str) -> str:
    if slug := slugify(name.replace(".", "-"))[:63]:
        return slug
    raise InvalidArgument(
        f"Cannot name a project after {name!r}. Name it with `headrace project add SOURCE --slug NAME`."
    )
