"""Following a source, and applying what it holds."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from django.db import transaction
from django.db.models import ProtectedError
from django.utils.text import slugify

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.audit.actions import record
from console.duties import without_stopping_others
from console.errors import FailedPrecondition, InvalidArgument, Refusal, Unavailable
from console.projects.actions import follow
from console.projects.models import Environment
from console.text import checked_text, storable
from pipelines import clones, revisions
from pipelines.folders import existing_folder, read_folder
from pipelines.models import Revision, SyncState
from pipelines.plane.failures import LakeUnavailable
from pipelines.sites import judge_surroundings

FOLDER_ENVIRONMENT = "dev"
GIT_ENVIRONMENT = "prod"
_PATIENCE_SECONDS = 60


def follow_folder(folder: Path, *, actor: Actor) -> Environment:
    """The environment that follows this folder, added if there is none."""
    known = Environment.objects.select_related("project").filter(source=str(folder), branch="").first()
    return known or follow(
        slug_of(folder.name), FOLDER_ENVIRONMENT, source=str(folder), branch="", actor=actor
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
    slug = slug or slug_of(source.rstrip("/").replace(":", "/").rpartition("/")[2].removesuffix(".git"))
    name = name or (GIT_ENVIRONMENT if is_git else FOLDER_ENVIRONMENT)
    return follow(slug, name, source=source, branch=branch, replace=replace, actor=actor)


def sync(environment: Environment, *, actor: Actor, now: datetime, routine: bool = False) -> Revision:
    """Read the source and apply it. Returns the head's revision, which says whether it was applied.

    A `routine` sync waits for no other, and does not judge a refused commit again.
    """
    actor.require(Permission.RUN, environment.project)
    with clones.locked(environment, seconds=0 if routine else _PATIENCE_SECONDS):
        while True:
            state, _ = SyncState.objects.get_or_create(environment=environment)
            try:
                revision = _read_and_apply(state, environment, actor, now, routine)
            except revisions.Overtaken:
                continue
            except (OSError, LakeUnavailable) as error:
                cause = str(error).rstrip(".")
                message = f"Cannot store the revision: {cause}. Check HEADRACE_LAKE_URL and HEADRACE_HOME."
                _record_error(state, message)
                raise Unavailable(message) from error
            except Refusal as refusal:
                _record_error(state, refusal.message)
                raise
            _record_error(state, "")
            return revision


def sync_all(now: datetime) -> None:
    for environment in Environment.objects.select_related("project"):
        with without_stopping_others(f"Syncing {environment}"), suppress(Refusal):  # the console shows it
            sync(environment, actor=Actor.system("sync"), now=now, routine=True)


@transaction.atomic
def remove_environment(environment: Environment, *, actor: Actor) -> None:
    """For one that was added by mistake. Runs and holds are history, so one that has any is kept."""
    actor.require(Permission.MANAGE, None)
    project = environment.project
    record(actor, "project.remove", project, str(environment))
    SyncState.objects.filter(environment=environment).delete()
    environment.pipelines.update(version=None)
    try:
        environment.pipelines.all().delete()
        environment.delete()
        if not project.environments.exists():
            project.delete()
    except ProtectedError:
        raise FailedPrecondition(
            f"{project.slug}/{environment.name} has runs, holds or streams, and so is kept. "
            "To follow another source, use `headrace project add SOURCE --replace`."
        ) from None


def _read_and_apply(
    state: SyncState, environment: Environment, actor: Actor, now: datetime, routine: bool
) -> Revision:
    if environment.follows_folder:
        tree = read_folder(Path(environment.source))
        judge_surroundings(tree, environment)
        head = clones.snapshot(
            environment, {path: tree.files[path] for path in tree.files.keys() - tree.data}
        )
    else:
        tree, head = None, clones.fetch(environment)
    # A file that could not be read is in no snapshot, so it does not show as a new commit.
    unchanged = state.head and state.head.commit == head.commit and not (tree and tree.findings)
    if state.head and unchanged and (state.head.applied or routine):
        return state.head
    if tree is None:
        tree = clones.read_tree(environment, head.commit)
        judge_surroundings(tree, environment)
    return revisions.apply_commit(state, head, tree, actor=actor, now=now)


def _record_error(state: SyncState, error: str) -> None:
    if state.error != error:
        state.error = storable(error)
        state.save(update_fields=["error"])


def slug_of(name: str) -> str:
    if slug := slugify(name.replace(".", "-"))[:63]:
        return slug
    raise InvalidArgument(
        f"Cannot name a project after {name!r}. Name it with `headrace project add SOURCE --slug NAME`."
    )
