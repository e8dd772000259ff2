from typing import Any

from django.core.management.base import CommandParser

from console.accounts import actions
from console.accounts.actors import CLI
from console.accounts.queries import get_user
from console.accounts.roles import Role
from console.commands import HeadraceCommand
from console.projects.queries import get_project


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a person, and print their password")
        add.add_argument("name")
        add.add_argument("--role", choices=Role.values, default=Role.VIEWER, help="default: viewer")
        add.add_argument("--project", help="where the role holds; default: the whole organisation")
        password = verbs.add_parser("password", help="print a new password, and lift any lock-out")
        password.add_argument("name")

    def handle(self, *, verb: str, name: str, **options: Any) -> None:
        password = actions.random_password()
        if verb == "add":
            project = get_project(CLI, options["project"]) if options["project"] else None
            actions.add_user(name, password=password, role=options["role"], project=project, actor=CLI)
        else:
            actions.set_password(get_user(name), password, actor=CLI)
        self.stdout.write(password)
