"""Which environment a command acts on: the one named, or the one that follows the current folder."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.core.management.base import CommandParser, OutputWrapper

from console.accounts.actors import CLI
from console.errors import FailedPrecondition, NotFound
from console.projects.models import Environment
from console.projects.queries import get_environment, visible_environments
from console.terminal import printable
from pipelines import actions
from pipelines.folders import current_project_folder
from pipelines.models import Revision
from pipelines.spec.findings import Finding


def add_target_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "--project", default="", metavar="SLUG", help="default: the one in the current folder"
    )
    parser.add_argument("--environment", default="", metavar="NAME", help="if the project has several")


def environments_here(options: Mapping[str, Any]) -> list[Environment]:
    """Those that follow the current folder: as a folder first, then as a git repository."""
    here = visible_environments(CLI).filter(source=str(current_project_folder())).order_by("branch")
    return list(here.filter(name=options["environment"]) if options["environment"] else here)


def target_environment(options: Mapping[str, Any]) -> Environment:
    if options["project"]:
        return get_environment(CLI, options["project"], options["environment"])
    here = environments_here(options)
    if here and (len(here) == 1 or here[0].follows_folder):
        return here[0]
    if here:
        return get_environment(CLI, here[0].project.slug)
    known = ", ".join(str(environment) for environment in visible_environments(CLI)[:10])
    if not known:
        raise NotFound(
            "There is no project yet. Use `headrace run` or `headrace up .` in a project's folder."
        )
    raise NotFound(f"No environment follows this folder. Name one with --project and --environment: {known}.")


def target_or_this_folder(options: Mapping[str, Any]) -> Environment:
    """With none named, the current folder's own, which is followed from now on."""
    if options["project"] or options["environment"] not in ("", actions.FOLDER_ENVIRONMENT):
        return target_environment(options)
    folder = current_project_folder()
    if not any(folder.glob("pipelines/*/pipeline.y*ml")) and not any(folder.glob("pipeline.y*ml")):
        raise NotFound(
            f"{folder} has no pipelines/NAME/pipeline.yaml. Go to a project's folder, or use --project."
        )
    return actions.follow_folder(folder, actor=CLI)


def print_findings(findings: Iterable[Finding], stream: OutputWrapper) -> None:
    for finding in findings:
        stream.write(printable(str(finding)), style_func=str)


def require_applied(revision: Revision, stream: OutputWrapper) -> None:
    print_findings(revision.findings, stream)
    if not revision.applied:
        kept = revision.environment.revisions.filter(applied=True).last()
        stays = f"Revision {kept} stays in use. " if kept else ""
        raise FailedPrecondition(f"{revision.environment} was not applied. {stays}Correct the errors above.")
