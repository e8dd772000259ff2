from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from console.commands import HeadraceCommand
from console.errors import InvalidArgument
from pipelines.actions import slug_of
from pipelines.management.compiling import compile_folder, folder_and_names
from pipelines.spec.cron import SHORTHANDS, parse_cron
from pipelines.spec.schema.scalars import read_zone
from runs.orchestrators import definitions
from runs.orchestrators.outlines import Choices, outline


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "words",
            nargs="*",
            metavar="[DIR] PIPELINE",
            help="default: every pipeline of the current project",
        )
        parser.add_argument("--to", required=True, choices=definitions.ORCHESTRATORS)
        parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write one file to")
        parser.add_argument("--project", default="", metavar="SLUG", help="default: from the folder's name")
        parser.add_argument("--environment", default="", metavar="NAME", help="if the project has several")
        parser.add_argument(
            "--name", default="", help="of the file and its DAG or job; default: the project's"
        )
        parser.add_argument("--schedule", default="", metavar="CRON", help="default: started by hand")
        parser.add_argument("--timezone", default="", metavar="ZONE", help="of the schedule; default: UTC")
        parser.add_argument("--retries", type=int, default=0, metavar="N", help="of each task; default: 0")

    def handle(self, *, words: list[str], to: str, out: str, **options: Any) -> None:
        folder, names = folder_and_names(words)
        choices = _choices(folder, names, options)
        project, _ = compile_folder(folder, self.stderr)
        outlined, remarks = outline(project, choices)
        file = Path(out).expanduser() / f"{choices.name}.py"
        definitions.save(definitions.render(to, outlined), file)
        self.stdout.write(f"Wrote {file}, which runs {', '.join(outlined['pipelines'])}.")
        for remark in remarks:
            self.stderr.write(f"Note: {remark}", style_func=str)


def _choices(folder: Path, names: list[str], options: dict[str, Any]) -> Choices:
    for flag in ("project", "environment", "name"):
        if options[flag] and options[flag] != slug_of(options[flag]):
            raise InvalidArgument(f"--{flag} takes lower-case letters, digits, hyphens and underscores.")
    if options["retries"] < 0:
        raise InvalidArgument("--retries cannot be negative.")
    cron = " ".join(options["schedule"].split())
    if options["timezone"] and not cron:
        raise InvalidArgument("--timezone is the schedule's. Add --schedule.")
    try:
        if cron:
            parse_cron(cron)
        timezone = read_zone(options["timezone"])
    except ValueError as error:
        raise InvalidArgument(f"The schedule cannot be used. {error}") from None
    slug = options["project"] or slug_of(folder.name)
    name = options["name"] or "_".join(filter(None, (slug, options["environment"])))
    return Choices(
        name=f"headrace_{name.replace('-', '_')}",
        slug=slug,
        environment=options["environment"],
        pipelines=names,
        cron=SHORTHANDS.get(cron, cron),
        timezone=timezone,
        retries=options["retries"],
    )
