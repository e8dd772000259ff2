"""One self-contained Python file: the project's outline, the client, and the orchestrator's own part."""

import hashlib
import pprint
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from console.errors import AlreadyExists, FailedPrecondition

ORCHESTRATORS = ("airflow", "dagster")

_STAMP = "# Written by `headrace dag`, which replaces it only while it is unchanged. SHA-256: "


def render(orchestrator: str, outline: Mapping[str, Any]) -> str:
    if orchestrator == "dagster":
        _refuse_alike(list(outline["pipelines"]))
    client, own = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("client.py", f"{orchestrator}.py.txt")
    )
    # A user's text is only ever inside this literal.
    project = f"PROJECT = {pprint.pformat(outline, width=110, sort_dicts=False)}\n"
    return _stamped("\n\n".join((client, project, own)))


def save(text: str, file: Path) -> None:
    try:
        if file.is_symlink() or (file.exists() and not _is_ours(file.read_text("utf-8", errors="replace"))):
            raise AlreadyExists(
                f"{file} was not written by this command, or has been edited. Move it, or change --out."
            )
        file.parent.mkdir(parents=True, exist_ok=True)
        # An orchestrator may read its folder at any moment.
        draft = file.with_name(f".{file.name}.tmp")
        draft.write_text(text, "utf-8")
        draft.replace(file)
    except OSError as error:
        raise FailedPrecondition(f"Cannot write {file}: {error.strerror}. Choose another --out.") from None


def _stamped(body: str) -> str:
    return f"{_STAMP}{hashlib.sha256(body.encode()).hexdigest()[:16]}\n{body}"


def _is_ours(text: str) -> bool:
    return text == _stamped(text.partition("\n")[2])


def _refuse_alike(names: list[str]) -> None:
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(name.replace("-", "_"), name)) != name:
            raise FailedPrecondition(
                f"Dagster cannot tell {other} from {name}. Rename one, or leave one out."
            )
