from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.projects.queries import get_environment, visible_environments
from pipelines import actions
from pipelines.management.targets import require_applied


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="follow a git repository, or a folder that is not one")
        add.add_argument("source", metavar="SOURCE", help="a URL or a path")
        add.add_argument("--slug", default="", help="default: the source's name")
        add.add_argument("--environment", default="", help="default: prod for git, dev for a folder")
        add.add_argument("--branch", default="", help="default: the repository's own")
        add.add_argument(
            "--replace", action="store_true", help="point an existing environment at this source"
        )
        remove = verbs.add_parser("remove", help="forget an environment that has no runs")
        remove.add_argument("slug", metavar="SLUG")
        remove.add_argument("--environment", default="", help="if the project has several")
        verbs.add_parser("list", help="show each environment and what it follows")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "list":
            for environment in visible_environments(CLI):
                self.stdout.write(f"{environment}\t{environment.shown_source}\t{environment.branch}".rstrip())
            return
        if verb == "remove":
            environment = get_environment(CLI, options["slug"], options["environment"])
            actions.remove_environment(environment, actor=CLI)
            self.stdout.write(f"Removed {environment}. Its source and its lake were not touched.")
            return
        environment = actions.add_project(
            options["source"],
            slug=options["slug"],
            name=options["environment"],
            branch=options["branch"],
            replace=options["replace"],
            actor=CLI,
        )
        followed = "the folder" if environment.follows_folder else f"branch {environment.branch} of"
        self.stdout.write(f"{environment} follows {followed} {environment.shown_source}.")
        revision = actions.sync(environment, actor=CLI, now=timezone.now())
        require_applied(revision, self.stderr)
        self.stdout.write(f"{environment} is at {revision}.")
