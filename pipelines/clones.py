"""Headrace's own bare clone of each project. A folder is committed to it too, so both read the same way."""

import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from dulwich.client import GitClient, get_transport_and_path
from dulwich.config import StackedConfig
from dulwich.index import commit_tree
from dulwich.object_store import iter_tree_contents, tree_lookup_path
from dulwich.objects import Blob, Commit, ObjectID
from dulwich.refs import Ref
from dulwich.repo import Repo

from console.errors import FailedPrecondition, Refusal, Unavailable
from console.locks import exclusively
from console.projects.models import Environment, without_credentials
from pipelines.folders import Tree
from pipelines.spec.tree import PROJECT_FOLDERS, is_project_file

_TIMEOUT_SECONDS = 60
_BRANCHES = b"refs/heads/"
_FOLLOWED = Ref(b"refs/heads/followed")


@dataclass(frozen=True)
class Head:
    commit: str
    subject: str
    author: str


@contextmanager
def locked(environment: Environment, *, seconds: float) -> Iterator[None]:
    """For whoever writes to this home's clone."""
    with exclusively(f"clone-{environment.pk}", seconds=seconds) as taken:
        if not taken:
            raise Unavailable(f"Another sync of {environment} is under way. Try again when it has ended.")
        yield


def default_branch(source: str) -> str:
    with _remote(source) as (client, path):
        listing = client.get_refs(path)
    target = listing.symrefs.get(Ref(b"HEAD"))
    if target is None or target not in listing.refs:
        raise FailedPrecondition(
            f"{without_credentials(source)} has no default branch. Commit to it, or name one with --branch."
        )
    return target.removeprefix(_BRANCHES).decode()


def branch_commit(source: str, branch: str) -> ObjectID:
    with _remote(source) as (client, path):
        refs = client.get_refs(path).refs
    if commit := refs.get(Ref(_BRANCHES + branch.encode())):
        return commit
    branches = sorted(ref.removeprefix(_BRANCHES).decode() for ref in refs if ref.startswith(_BRANCHES))
    raise FailedPrecondition(
        f"{without_credentials(source)} has no branch {branch!r}. "
        f"Push it, or follow another: {', '.join(branches[:10]) or 'it has none'}."
    )


def fetch(environment: Environment) -> Head:
    commit = branch_commit(environment.source, environment.branch)
    with _open(environment) as clone:
        if commit not in clone.object_store:
            with _remote(environment.source) as (client, path):
                client.fetch(path, clone, determine_wants=lambda refs, depth=None: [commit])
        clone.refs[_FOLLOWED] = commit
        return _head(clone, commit)


def snapshot(environment: Environment, files: Mapping[str, bytes]) -> Head:
    """Commit a folder's files. With no time and no parent, the same files are the same commit everywhere."""
    with _open(environment) as clone:
        entries = []
        for path, content in files.items():
            blob = Blob.from_string(content)
            clone.object_store.add_object(blob)
            entries.append((path.encode(), blob.id, stat.S_IFREG | 0o644))
        tree = commit_tree(clone.object_store, entries)
        commit = Commit()
        commit.tree, commit.message = tree, b"Saved in the folder"
        commit.author = commit.committer = b"Headrace <>"
        commit.author_time = commit.commit_time = commit.author_timezone = commit.commit_timezone = 0
        clone.object_store.add_object(commit)
        clone.refs.add_if_new(Ref(b"refs/snapshots/" + commit.id), commit.id)
        return _head(clone, commit.id)


def read_tree(environment: Environment, commit: str) -> Tree:
    tree = Tree()
    with _open(environment) as clone:
        for entry in iter_tree_contents(clone.object_store, _commit(clone, commit.encode()).tree):
            path = entry.path.decode(errors="replace")
            if not stat.S_ISREG(entry.mode):
                if is_project_file(path) or path in PROJECT_FOLDERS:
                    message = "A symbolic link or a submodule is not followed."
                    tree.refuse(path, "file-unreadable", message, "Commit the files themselves.")
            elif is_project_file(path):
                content = clone[entry.sha].as_raw_string()
                if tree.has_room_for(path, len(content)):
                    tree.files[path] = content
    return tree


def read_file(environment: Environment, commit: str, path: str) -> bytes:
    """Raises KeyError if the clone lacks the commit or the file."""
    with _open(environment) as clone:
        _, blob = tree_lookup_path(clone.__getitem__, _commit(clone, commit.encode()).tree, path.encode())
        return clone[blob].as_raw_string()


def _open(environment: Environment) -> Repo:
    path = settings.HOME / "clones" / environment.project.slug / f"{environment.name}.git"
    if (path / "HEAD").exists():
        return Repo(path)
    path.mkdir(parents=True, exist_ok=True)
    return Repo.init_bare(path)


@contextmanager
def _remote(source: str) -> Iterator[tuple[GitClient, Any]]:
    try:
        client, path = get_transport_and_path(source, StackedConfig.default(), timeout=_TIMEOUT_SECONDS)
        yield client, path.encode()
    except Refusal:
        raise
    except Exception as error:  # each of dulwich's transports has errors of its own, with no common base
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise FailedPrecondition(
            without_credentials(f"Cannot read {source}: {cause}. Check the address and its credentials.")
        ) from None


def _commit(clone: Repo, commit_id: bytes) -> Commit:
    commit = clone[ObjectID(commit_id)]
    assert isinstance(commit, Commit)
    return commit


def _head(clone: Repo, commit_id: bytes) -> Head:
    commit = _commit(clone, commit_id)
    subject = commit.message.decode(errors="replace").partition("\n")[0]
    author = commit.author.decode(errors="replace").partition(" <")[0]
    return Head(commit_id.decode(), subject[:200], author[:200])
