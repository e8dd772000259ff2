"""For a command that works on a project's files alone: `COMMAND [DIR] [NAME…]`."""

from collections.abc import Sequence
from pathlib import Path

from django.core.management.base import OutputWrapper

from console.errors import FailedPrecondition
from pipelines.folders import current_project_folder, project_folder, read_folder
from pipelines.management.targets import print_findings
from pipelines.spec.case_plans import CasePlan
from pipelines.spec.names import LEVEL
from pipelines.spec.plans import ProjectPlan
from pipelines.validation import compile_tree


def folder_and_names(words: Sequence[str]) -> tuple[Path, list[str]]:
    """Inside a project, the first word is DIR only if it is a path, and no pipeline has that name."""
    here = current_project_folder()
    first = words[0].partition("/")[0] if words else ""
    is_name = LEVEL.fullmatch(first) and (here / "pipelines").is_dir()
    if not words or (is_name and ((here / "pipelines" / first).is_dir() or not Path(first).exists())):
        return here, list(words)
    folder = project_folder(words[0])
    names = [_name_at(word, folder) or word for word in words[1:]]
    return folder, [*filter(None, [_name_at(words[0], folder)]), *names]


def _name_at(word: str, project: Path) -> str:
    """The pipeline or the case that a path leads to, if any."""
    path = Path(word).expanduser().resolve()
    if not path.exists() or project / "pipelines" not in path.parents:
        return ""
    pipeline, *rest = path.relative_to(project / "pipelines").parts
    return f"{pipeline}/{path.stem}" if rest[:-1] == ["tests"] and path.suffix == ".yaml" else pipeline


def compile_folder(folder: Path, stream: OutputWrapper) -> tuple[ProjectPlan, tuple[CasePlan, ...]]:
    compilation = compile_tree(read_folder(folder))
    print_findings(compilation.findings, stream)
    if compilation.plan is None:
        raise FailedPrecondition("The project has errors. Correct those above.")
    return compilation.plan, compilation.cases
