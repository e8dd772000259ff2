"""Writing out the sample project."""

import shutil
from pathlib import Path

from console.errors import AlreadyExists, FailedPrecondition
from pipelines.editors import editor_files, schema_comment

NAME = "towpath-cycles"

_STARTER = Path(__file__).parent / "starter"


def write_sample(folder: Path) -> None:
    """Never over a file that is already there."""
    for part in sorted(_STARTER.iterdir()):
        if (folder / part.name).exists():
            raise AlreadyExists(f"{folder / part.name} already exists. Choose a new or empty folder.")
    try:
        shutil.copytree(_STARTER, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        _set_up_editors(folder)
    except OSError as error:
        raise FailedPrecondition(f"Cannot write to {folder}: {error}. Choose another folder.") from None


def _set_up_editors(folder: Path) -> None:
    for original in _STARTER.rglob("*.yaml"):
        path = original.relative_to(_STARTER)
        (folder / path).write_bytes(schema_comment(path.as_posix()).encode() + original.read_bytes())
    for name, text in editor_files().items():
        if not (folder / name).exists():  # a folder that is open in the editor may have its settings already
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
