import sys
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

from django.core.management.base import CommandParser

from console.commands import HeadraceCommand
from console.errors import FailedPrecondition, NotFound
from console.terminal import interrupt_on_signals, printable
from pipelines.cases import reports
from pipelines.cases.results import CaseResult, summary_of
from pipelines.management.compiling import compile_folder, folder_and_names
from pipelines.spec.case_plans import CasePlan
from pipelines.spec.plans import ProjectPlan
from pipelines.spec.suggestions import did_you_mean

_LOG_LINES = 20


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "words",
            nargs="*",
            metavar="[DIR] PIPELINE[/CASE]",
            help="default: every case of the current project",
        )
        parser.add_argument("--junit", metavar="FILE", help="also write the results as JUnit XML")
        parser.add_argument("--html", metavar="FILE", help="also write the results as one web page")

    def handle(self, *, words: list[str], **options: Any) -> None:
        folder, names = folder_and_names(words)
        project, cases = compile_folder(folder, self.stderr)
        chosen = _chosen(project, cases, names)
        from pipelines.cases.running import run_cases  # the engines are slow to import

        interrupt_on_signals()
        results = []
        for result in run_cases(project, chosen):
            self._show(result)
            results.append(result)
        self.say(f"\n{summary_of(results)}, in {sum(result.seconds for result in results):.1f} s.")
        for flag, render in (("junit", reports.as_junit), ("html", reports.as_html)):
            if options[flag]:
                _save(Path(options[flag]).expanduser(), render(folder.name, results))
        if any(result.verdict != "passed" for result in results):
            sys.exit(1)

    def _show(self, result: CaseResult) -> None:
        if result.verdict == "passed":
            self.say(f"passed  {result.case}")
            return
        log = [f"log: {line}" for line in result.log[-_LOG_LINES:]]
        details = indent("\n".join([result.explanation, *log]), "    ")
        self.say(printable(f"{result.verdict.upper():<7} {result.case}\n{details}"))


def _chosen(project: ProjectPlan, cases: Sequence[CasePlan], names: Sequence[str]) -> list[CasePlan]:
    def is_named(case: CasePlan, name: str) -> bool:
        return name.rstrip("/") in (case.pipeline, str(case))

    pipelines = [pipeline.name for pipeline in project.pipelines]
    for name in names:
        if name in pipelines and not any(is_named(case, name) for case in cases):
            raise NotFound(f"{name} has no test case. Add pipelines/{name}/tests/CASE.yaml.")
        if not any(is_named(case, name) for case in cases):
            hint = did_you_mean(name, [*pipelines, *map(str, cases)]) or "Write PIPELINE or PIPELINE/CASE."
            raise NotFound(f"There is no folder, pipeline or case {name}. {hint}".rstrip())
    if not cases:
        raise NotFound("The project has no test case. Add pipelines/PIPELINE/tests/CASE.yaml.")
    return [case for case in cases if not names or any(is_named(case, name) for name in names)]


def _save(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", errors="backslashreplace")
    except OSError as error:
        raise FailedPrecondition(f"Cannot write {file}: {error.strerror}. Choose another path.") from None
