"""Writing out the sample project."""

import shutil
from pathlib import Path

from console.errors import AlreadyExists, FailedPrecondition

NAME = "towpath-cycles"

_STARTER = Path(__file__).parent / "starter"


def write_sample(folder: Path) -> None:
    """Never over a file that is already there."""
    for part in sorted(_STARTER.iterdir()):
        if (folder / part.name).exists():
            raise AlreadyExists(f"{folder / part.name} already exists. Choose a new or empty folder.")
    try:
        shutil.copytree(_STARTER, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    except OSError as error:
        raise FailedPrecondition(f"Cannot write to {folder}: {error}. Choose another folder.") from None
