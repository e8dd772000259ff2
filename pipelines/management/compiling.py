"""For a command that works on a project's files alone: `COMMAND [DIR] [NAME…]`."""

from collections.abc import Sequence
from pathlib import Path

from django.core.management.base import OutputWrapper

from console.errors import FailedPrecondition
from pipelines.folders import current_project_folder, project_folder, read_folder
from pipelines.management.targets import print_findings
from pipelines.spec.case_plans import CasePlan
from pipelines.spec.plans import ProjectPlan
from pipelines.validation import compile_tree


def folder_and_names(words: Sequence[str]) -> tuple[Path, list[str]]:
    """The first word is DIR unless it starts with the name of a pipeline of the current project."""
    here = current_project_folder()
    first = words[0].partition("/")[0] if words else ""
    is_pipeline = first not in ("", ".", "..") and (here / "pipelines" / first).is_dir()
    is_misspelt = words and (here / "pipelines").is_dir() and first.isascii() and first[:1].isalpha()
    if not words or is_pipeline or (is_misspelt and not Path(first).exists()):
        return here, list(words)
    return project_folder(words[0]), list(words[1:])


def compile_folder(folder: Path, stream: OutputWrapper) -> tuple[ProjectPlan, tuple[CasePlan, ...]]:
    compilation = compile_tree(read_folder(folder))
    print_findings(compilation.findings, stream)
    if compilation.plan is None:
        raise FailedPrecondition("The project has errors. Correct those above.")
    return compilation.plan, compilation.cases
