"""The tutorial, followed as it is written."""

import re
import shlex
from pathlib import Path

import pytest

from tests.projects import Folder

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
BLOCK = re.compile(r"(?:Save this as `([^`]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.mark.slow
def test_every_command_does_what_the_tutorial_says(installation, tmp_path):
    project = Folder(tmp_path / "cafe")
    for path, language, text in BLOCK.findall(PAGE):
        assert bool(path) != (language == "console")
        if path:
            project.write(path, text)
        for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            _, *arguments = shlex.split(line, comments=True)
            if arguments[0] == "up":
                installation.up(project.path)
                continue
            done = installation.command(*arguments, cwd=project.path, expect=int("# exits 1" in line))
            assert done.stdout == shown or not shown, line
    runs = installation.records("SELECT status FROM runs_run ORDER BY number LIMIT 4")
    assert runs == [("succeeded",), ("succeeded",), ("failed",), ("succeeded",)]
