import json
import sys
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser
from django.template.defaultfilters import pluralize

from console.commands import HeadraceCommand
from pipelines.folders import current_project_folder, project_folder, read_folder
from pipelines.management.targets import print_findings
from pipelines.validation import compile_tree


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", nargs="?", metavar="DIR", help="default: the current project")
        parser.add_argument("--json", action="store_true", help="print the findings as a JSON array")

    def handle(self, *, folder: str | None, **options: Any) -> None:
        compilation = compile_tree(read_folder(project_folder(folder or current_project_folder())))
        if options["json"]:
            self.stdout.write(json.dumps([asdict(finding) for finding in compilation.findings], indent=2))
        else:
            print_findings(compilation.findings, self.stdout)
        if compilation.plan is None:
            sys.exit(1)
        if not options["json"]:
            pipelines = compilation.plan.pipelines
            assets = sum(len(pipeline.assets) for pipeline in pipelines)
            self.stdout.write(
                f"No errors in {len(pipelines)} pipeline{pluralize(pipelines)} "
                f"with {assets} asset{pluralize(assets)}."
            )
