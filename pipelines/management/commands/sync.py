import sys
from collections.abc import Mapping
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import NotFound, Refusal
from console.projects.models import Environment
from console.projects.queries import get_project, visible_environments
from pipelines import actions
from pipelines.management.targets import add_target_arguments, environments_here, require_applied


class Command(HeadraceCommand):
    help = "Apply the newest commit now: of the project named, else of this folder's, else of every project."

    def add_arguments(self, parser: CommandParser) -> None:
        add_target_arguments(parser)

    def handle(self, **options: Any) -> None:
        all_applied = True
        for environment in _environments(options):
            try:
                revision = actions.sync(environment, actor=CLI, now=timezone.now())
                require_applied(revision, self.stderr)
                self.stdout.write(f"{environment} is at {revision}.")
            except Refusal as refusal:
                self.stderr.write(f"headrace: {refusal.message}")
                all_applied = False
        if not all_applied:
            sys.exit(1)


def _environments(options: Mapping[str, Any]) -> list[Environment]:
    environments = visible_environments(CLI)
    if options["project"]:
        environments = environments.filter(project=get_project(CLI, options["project"]))
    elif here := environments_here(options):
        return here
    if options["environment"]:
        environments = environments.filter(name=options["environment"])
    if not environments:
        raise NotFound("There is no such environment to sync. Add one with `headrace project add SOURCE`.")
    return list(environments)
