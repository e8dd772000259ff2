import re
from argparse import ArgumentTypeError
from datetime import datetime, timedelta
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts import tokens
from console.accounts.actors import CLI
from console.accounts.models import ServicePrincipal
from console.accounts.names import check_name
from console.accounts.queries import get_user, lasting_tokens
from console.accounts.roles import SERVICE_PERMISSIONS
from console.commands import HeadraceCommand
from console.errors import AlreadyExists, InvalidArgument, NotFound
from console.projects.queries import get_project
from console.terminal import printable

_UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1)}


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        create = verbs.add_parser("create", help="print a new bearer token")
        holder = create.add_mutually_exclusive_group(required=True)
        holder.add_argument("--user", metavar="NAME", help="the person whose roles it has")
        holder.add_argument("--service", metavar="NAME", help="a service principal, created if it is new")
        create.add_argument(
            "--expires",
            type=_lifetime,
            default="90d",
            metavar="AFTER",
            help="such as 30m, 12h or 365d, or never; default: 90d",
        )
        person = create.add_argument_group("with --user")
        person.add_argument("--name", help="what the token is for")
        person.add_argument("--agent", action="store_true", help="mark what it does as an agent's work")
        service = create.add_argument_group("with --service")
        service.add_argument("--project", metavar="SLUG", help="default: the whole organisation")
        service.add_argument(
            "--permission",
            action="append",
            choices=[permission.value for permission in SERVICE_PERMISSIONS],
            help="may be repeated; default: all three",
        )
        verbs.add_parser("list", help="show every token, without its secret")
        revoke = verbs.add_parser("revoke", help="stop a token from working")
        revoke.add_argument("id", type=int, metavar="ID", help="from `headrace token list`")

    def handle(self, *, verb: str, **options: Any) -> None:
        now = timezone.now()
        if verb == "create":
            create = _personal_token if options["user"] is not None else _service_secret
            self.stdout.write(create(options, now))
        elif verb == "list":
            self._list(now)
        elif token := lasting_tokens().filter(pk=options["id"]).first():
            tokens.revoke_token(token, actor=CLI, now=now)
            self.stdout.write(f"Revoked {token} of {token.holder}.")
        else:
            raise NotFound(f"There is no token {options['id']}. See `headrace token list`.")

    def _list(self, now: datetime) -> None:
        rows = [("ID", "HOLDER", "KIND", "STATE", "EXPIRES", "LAST USED", "ENDS IN", "NAME")]
        rows += [
            (
                str(token.pk),
                str(token.holder),
                token.kind,
                token.state(now),
                _moment(token.expires_at),
                _moment(token.last_used_at),
                token.ending,
                printable(" ".join(token.name.split())),
            )
            for token in lasting_tokens()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())


def _personal_token(options: dict[str, Any], now: datetime) -> str:
    if options["project"] or options["permission"]:
        raise InvalidArgument("A person's token has their roles. Use --service to narrow what one may do.")
    return tokens.create_token(
        get_user(options["user"]),
        name=options["name"] or "Command line",
        agent=options["agent"],
        lifetime=options["expires"],
        actor=CLI,
        now=now,
    )[1]


def _service_secret(options: dict[str, Any], now: datetime) -> str:
    if options["agent"] or options["name"]:
        raise InvalidArgument("--agent and --name describe a person's token. Use them with --user.")
    name, permissions, lifetime = options["service"], options["permission"], options["expires"]
    check_name(name)
    project = get_project(CLI, options["project"]) if options["project"] else None
    service = ServicePrincipal.objects.filter(name=name).first()
    if service is None:
        return tokens.create_service_principal(
            name,
            project=project,
            permissions=permissions or SERVICE_PERMISSIONS,
            lifetime=lifetime,
            actor=CLI,
            now=now,
        )[1]
    if (project and project != service.project) or (
        permissions and set(permissions) != set(service.permissions)
    ):
        raise AlreadyExists(
            f"{name} already holds {', '.join(service.permissions)} in "
            f"{service.project or 'the organisation'}. Choose another name, "
            "or leave out --project and --permission to give it one more secret."
        )
    return tokens.create_secret(service, lifetime=lifetime, actor=CLI, now=now)[1]


def _lifetime(text: str) -> timedelta | None:
    if text == "never":
        return None
    if not re.fullmatch(r"[0-9]{1,7}[mhd]", text):
        raise ArgumentTypeError("write minutes, hours or days, such as 30m, 12h or 365d, or never")
    return int(text[:-1]) * _UNITS[text[-1]]


def _moment(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%dT%H:%MZ}" if moment else "never"
