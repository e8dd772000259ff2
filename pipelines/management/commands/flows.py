import sys
from typing import Any

from django.core.management.base import CommandParser
from django.template.defaultfilters import pluralize

from console.commands import HeadraceCommand
from console.terminal import printable
from pipelines.folders import current_project_folder, project_folder
from pipelines.generating import survey_flows, write_model
from pipelines.management.targets import print_findings


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        generate = verbs.add_parser("generate", help="write each model that differs from its flow")
        generate.add_argument("folder", nargs="?", metavar="DIR", help="default: the current project")
        generate.add_argument("--check", action="store_true", help="write nothing; exit 1 if one differs")

    def handle(self, *, folder: str | None, check: bool, **options: Any) -> None:
        root = project_folder(folder or current_project_folder())
        survey = survey_flows(root)
        for model, sql in survey.stale.items():
            if check:
                self.say(printable(f"{model} differs from its flow. Run `headrace flows generate`."))
            else:
                write_model(root, model, sql)
                self.say(printable(f"Wrote {model}"))
        for flow in survey.unused:
            self.say(printable(f"Skipped {flow}: no asset has it as its flow and its model as its sqlFile."))
        print_findings(survey.report.findings, self.stdout)
        if survey.report.findings or (check and survey.stale):
            sys.exit(1)
        count = len(survey.current) + len(survey.stale)
        self.say(f"{count} generated model{pluralize(count, ' is,s are')} up to date.")
